"""Cascades' decoding times: python benchmarks/cascade_speed.py FILE PLAIN SOFT..."""

import argparse
import statistics
import time
from pathlib import Path

import graftmt
from graftmt.corpus.lines import read_lines

ROUNDS = 3


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path, help="source sentences")
    parser.add_argument("models", nargs="+", help="the others are compared with the first")
    arguments = parser.parse_args()
    lines = list(read_lines(arguments.file))
    translators = [graftmt.load(model) for model in arguments.models]

    def seconds(translator) -> float:
        began = time.perf_counter()
        translator.translate(lines)
        return time.perf_counter() - began

    # They take turns, so that a slow spell hits all alike. The first round warms them up.
    rounds = [list(map(seconds, translators)) for _ in range(ROUNDS + 1)][1:]
    medians = [statistics.median(each) for each in zip(*rounds, strict=True)]
    for model, median in zip(arguments.models, medians, strict=True):
        print(f"{model}: {median:.2f} s, {median / medians[0]:.2f}x")


if __name__ == "__main__":
    main()
