import json
from pathlib import Path

import ctranslate2
import sentencepiece
import tokenizers


class Translator:
    def __init__(self, folder: str) -> None:
        self.folder = Path(folder)
        self.directions = json.loads((self.folder / "directions.json").read_bytes())
        self.controls = set(json.loads((self.folder / "controls.json").read_bytes()))
        self.model = ctranslate2.Translator(folder)

    def translate(self, sentences: list[str], direction: str, beam: int = 4) -> list[str]:
        how = self.directions[direction]
        files, prefix = self.folder / how["tokenizer"], how["opening"][1:]
        if (files / "source.spm").exists():
            segmenter = sentencepiece.SentencePieceProcessor(str(files / "source.spm"))
            known = json.loads((files / "vocab.json").read_bytes())
            cut = segmenter.encode(sentences, out_type=str)
            sources = [[piece if piece in known else "<unk>" for piece in each] for each in cut]
        else:
            tokenizer = tokenizers.Tokenizer.from_file(str(files / "tokenizer.json"))
            encodings = tokenizer.encode_batch(sentences, add_special_tokens=False)
            sources = [list(map(tokenizer.id_to_token, each.ids)) for each in encodings]
        results = self.model.translate_batch(
            [how["before"] + pieces + how["after"] for pieces in sources],
            target_prefix=[prefix] * len(sources),
            beam_size=beam,
            max_input_length=0,  # Never cut a sentence.
            min_decoding_length=0,
            max_decoding_length=3 * max(map(len, sources)) + 16,
        )
        found = (result.hypotheses[0] for result in results)
        texts = ["".join(p for p in pieces if p not in self.controls) for pieces in found]
        return [" ".join(filter(None, text.split("▁"))) for text in texts]
