"""t5-small on a CPU, beside its peers: python benchmarks/translation.py en:de=PATH

It needs the `bench` extra. Each system is given text and gives text, after a warm-up. The systems
take turns in each round, and the table shows medians.
"""

import argparse
import os
import statistics
import tempfile
import time
from collections.abc import Callable
from functools import cache, partial

import sacrebleu

import graftmt
from graftmt.corpus.sources import Corpus

NAME, CORES = "google-t5/t5-small", os.cpu_count() or 1
LONGEST_OUTPUT = 256

System = Callable[[list[str]], list[str]]


def with_graftmt(target: str, beam: int, exact: bool = False) -> System:
    translator = graftmt.load(NAME, device="cpu", exact=exact)
    return partial(translator.translate, pair=f"en:{target}", beam=beam)


def stock(target: str):
    """The stock tokenizer, and the prefix that asks for the target."""
    from transformers import AutoConfig, AutoTokenizer

    tasks = AutoConfig.from_pretrained(NAME).task_specific_params
    return AutoTokenizer.from_pretrained(NAME), tasks[f"translation_en_to_{target}"]["prefix"]


def with_transformers(target: str, beam: int, batch: int = 32) -> System:
    from transformers import T5ForConditionalGeneration

    (tokenizer, prefix), model = stock(target), T5ForConditionalGeneration.from_pretrained(NAME)

    def translate(lines: list[str]) -> list[str]:
        translations = []
        for start in range(0, len(lines), batch):
            prompts = [prefix + line for line in lines[start : start + batch]]
            inputs = tokenizer(prompts, return_tensors="pt", padding=True)
            output = model.generate(**inputs, num_beams=beam, max_new_tokens=LONGEST_OUTPUT)
            translations += tokenizer.batch_decode(output, skip_special_tokens=True)
        return translations

    return translate


@cache
def converted() -> tempfile.TemporaryDirectory[str]:
    from ctranslate2.converters import TransformersConverter

    folder = tempfile.TemporaryDirectory()
    TransformersConverter(NAME).convert(folder.name, quantization="int8", force=True)
    return folder


def with_ctranslate2(target: str, beam: int, workers: int, batch: int) -> System:
    from ctranslate2 import Translator

    tokenizer, prefix = stock(target)
    threads = {"inter_threads": workers, "intra_threads": CORES // workers}
    engine = Translator(converted().name, compute_type="int8", **threads)

    def translate(lines: list[str]) -> list[str]:
        pieces = [each.tokens for each in tokenizer([prefix + line for line in lines]).encodings]
        results = engine.translate_batch(
            pieces, beam_size=beam, max_batch_size=batch, max_decoding_length=LONGEST_OUTPUT
        )
        rows = [tokenizer.convert_tokens_to_ids(result.hypotheses[0]) for result in results]
        return tokenizer.batch_decode(rows, skip_special_tokens=True)

    return translate


SYSTEMS: dict[str, Callable[[str, int], System]] = {
    "graftmt": with_graftmt,
    "graftmt-exact": partial(with_graftmt, exact=True),
    "transformers": with_transformers,
    "ctranslate2": partial(with_ctranslate2, workers=CORES, batch=32),
    "ctranslate2-batch-64": partial(with_ctranslate2, workers=CORES, batch=64),
    "ctranslate2-one-worker": partial(with_ctranslate2, workers=1, batch=64),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Corpus.parse, metavar="en:TGT=PATH")
    parser.add_argument("--systems", nargs="+", choices=SYSTEMS, default=list(SYSTEMS))
    parser.add_argument("--beam", type=int, default=4)
    parser.add_argument("--lines", type=int, default=1000)
    parser.add_argument("--rounds", type=int, default=3)
    arguments = parser.parse_args()
    # Sorted, for the sake of transformers, which batches lines as they come.
    pairs = sorted(list(arguments.corpus.pairs())[: arguments.lines], key=lambda pair: len(pair[0]))
    sources, references = map(list, zip(*pairs, strict=True))
    target = arguments.corpus.direction.target
    systems = {name: SYSTEMS[name](target, arguments.beam) for name in arguments.systems}
    rates, bleu = {name: [] for name in systems}, {}
    for translate in systems.values():
        translate(sources[::20])
    for _ in range(arguments.rounds):
        for name, translate in systems.items():
            began = time.perf_counter()
            translations = translate(sources)
            rates[name].append(len(sources) / (time.perf_counter() - began))
            bleu[name] = sacrebleu.corpus_bleu(translations, [references]).score
    print("| System | BLEU | Sentences/s |\n|---|---|---|")
    for name in systems:
        print(f"| {name} | {bleu[name]:.2f} | {statistics.median(rates[name]):.1f} |")


if __name__ == "__main__":
    main()
