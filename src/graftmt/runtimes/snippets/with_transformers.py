import json
from pathlib import Path

import torch
from transformers import AutoModelForSeq2SeqLM, AutoTokenizer


class Translator:
    def __init__(self, folder: str) -> None:
        self.folder = Path(folder)
        self.directions = json.loads((self.folder / "directions.json").read_bytes())
        self.controls = set(json.loads((self.folder / "controls.json").read_bytes()))
        self.model = AutoModelForSeq2SeqLM.from_pretrained(folder)

    def translate(self, sentences: list[str], direction: str, beam: int = 4) -> list[str]:
        how = self.directions[direction]
        tokenizer = AutoTokenizer.from_pretrained(self.folder / how["tokenizer"])
        table = tokenizer.get_vocab()
        before, after, opening = (
            [table[piece] for piece in how[part]] for part in ("before", "after", "opening")
        )
        sources = tokenizer(sentences, add_special_tokens=False).input_ids
        inputs = tokenizer.pad(
            {"input_ids": [before + ids + after for ids in sources]}, return_tensors="pt"
        )
        outputs = self.model.generate(
            **inputs,
            decoder_input_ids=torch.tensor([opening] * len(sources)),
            num_beams=beam,
            max_new_tokens=3 * inputs.input_ids.shape[1] + 16,
        )
        found = (tokenizer.convert_ids_to_tokens(ids) for ids in outputs.tolist())
        texts = ["".join(p for p in pieces if p.strip() not in self.controls) for pieces in found]
        return [" ".join(filter(None, text.split("▁"))) for text in texts]
