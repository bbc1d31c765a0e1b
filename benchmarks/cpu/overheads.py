"""What surrounds the arithmetic: starting up, and preparing large corpora."""

import random
import sys
from functools import partial
from pathlib import Path

from harness import Bench, table
from training import PAIR, TRAIN, quick_model


def start_up(bench: Bench) -> None:
    line, graftmt = bench.work / "line.txt", Path(sys.executable).with_name("graftmt")
    line.write_text("A dog runs across a field.\n")
    commands = {
        'python -c "import torch"': [sys.executable, "-c", "import torch"],
        "graftmt --help": [graftmt, "--help"],
        "graftmt translate TINY LINE": [graftmt, "translate", quick_model(bench), line],
    }
    found = bench.in_turn({name: lambda _, c=c: bench.spawn(c) for name, c in commands.items()})
    unit = next(iter(found.values()))["seconds"]
    rows = (
        f"`{name}` | {x['seconds']:.2f} | {x['seconds'] / unit:.2f}x" for name, x in found.items()
    )
    table("Command | Seconds | Ratio", rows)


def scale(bench: Bench) -> None:
    """One run of each size: preparation and two updates, with the tiny model."""

    def row(copies: int) -> str:
        folder = bench.made(f"copies-{copies}", partial(write_copies, bench, copies))
        job = {"data": f"{PAIR}={folder}/corpus.tsv", "size": "tiny", "steps": 2}
        result = bench.run("graftmt", "call", function="train", **job)
        pairs = copies * len(bench.pairs(PAIR, TRAIN))
        return f"{pairs:,} | {result['seconds']:.0f} | {result['memory']:.2f}"

    table("Pairs | Seconds | Peak GB", map(row, (1, 10, 100)))


def write_copies(bench: Bench, copies: int, folder: Path) -> None:
    """Each copy of a caption has a word moved and a number added, so that none repeats."""
    draws, pairs = random.Random(0), bench.pairs(PAIR, TRAIN)

    def perturbed(sentence: str, number: int) -> str:
        words = sentence.split()
        words.insert(draws.randrange(len(words)), words.pop())
        return f"{' '.join(words)} {number}"

    with (folder / "corpus.tsv").open("w", encoding="utf-8") as file:
        for copy in range(copies):
            file.writelines(f"{perturbed(a, copy)}\t{perturbed(b, copy)}\n" for a, b in pairs)
