"""t5-small here and in transformers: python benchmarks/t5_parity.py en:de=PATH

Prints each one's beam-4 BLEU and speed on the corpus.
"""

import sys
import time
from collections.abc import Callable
from functools import partial

import sacrebleu
from transformers import AutoTokenizer, T5ForConditionalGeneration

import graftmt
from graftmt.corpus.sources import Corpus

NAME, BATCH = "google-t5/t5-small", 32


def with_transformers(target: str) -> Callable[[list[str]], list[str]]:
    tokenizer = AutoTokenizer.from_pretrained(NAME)
    model = T5ForConditionalGeneration.from_pretrained(NAME)
    prefix = model.config.task_specific_params[f"translation_en_to_{target}"]["prefix"]

    def translate(lines: list[str]) -> list[str]:
        translations = []
        for start in range(0, len(lines), BATCH):
            prompts = [prefix + line for line in lines[start : start + BATCH]]
            inputs = tokenizer(prompts, return_tensors="pt", padding=True)
            output = model.generate(**inputs, num_beams=4, max_new_tokens=256)
            translations += tokenizer.batch_decode(output, skip_special_tokens=True)
        return translations

    return translate


def main() -> None:
    corpus = Corpus.parse(sys.argv[1])
    pairs = sorted(corpus.pairs(), key=lambda pair: len(pair[0]))
    sources, references = map(list, zip(*pairs, strict=True))
    systems = {
        name: partial(graftmt.load(NAME, exact=exact).translate, pair=corpus.direction)
        for name, exact in (("graftmt", False), ("graftmt --exact", True))
    }
    print("| System | BLEU | Sentences/s |\n|---|---|---|")
    for name, translate in {
        **systems,
        "transformers": with_transformers(corpus.direction.target),
    }.items():
        began = time.perf_counter()
        translations = translate(sources)
        rate = len(sources) / (time.perf_counter() - began)
        bleu = sacrebleu.corpus_bleu(translations, [references]).score
        print(f"| {name} | {bleu:.2f} | {rate:.1f} |", flush=True)


if __name__ == "__main__":
    main()
