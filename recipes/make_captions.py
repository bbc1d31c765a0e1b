"""Make the captions data that the recipes in recipes/captions read.

    python recipes/make_captions.py DATA [--raw dataset/data/task1/raw]

The text is Multi30k (Elliott, Frank, Sima'an and Specia 2016; Elliott et al. 2017; Barrault et al.
2018), which is for research use. Without --raw it is downloaded from github.com/multi30k/dataset.
"""

import argparse
import gzip
import random
import sys
from pathlib import Path
from urllib.request import urlopen

URL = "https://raw.githubusercontent.com/multi30k/dataset/a3d2e0d/data/task1/raw"
LANGUAGES = ("en", "de", "fr", "cs")
WHOLE = {"train": "train", "dev": "val", "test": "test_2016_flickr"}  # Our names, and theirs.
# Languages, and a range of the shuffled rows. The tasks share no English sentence, so replaying one
# cannot rebuild another. The same goes for a cascade's two legs and its direct data.
CUTS = {
    "task-de": (("en", "de"), 0, 9_600),
    "task-fr": (("en", "fr"), 9_600, 19_200),
    "task-cs": (("en", "cs"), 19_200, 28_800),
    "first": (("fr", "en"), 0, 13_400),
    "second": (("en", "de"), 13_400, 26_800),
    "direct": (("fr", "de"), 26_800, 28_800),
}


def read(raw: Path | None, name: str) -> list[str]:
    if raw:
        packed = (raw / f"{name}.gz").read_bytes()
    else:
        with urlopen(f"{URL}/{name}.gz", timeout=60) as response:
            packed = response.read()
    # `splitlines` would also break at characters that are no line ends here.
    return gzip.decompress(packed).decode().rstrip("\n").split("\n")


def shuffled_rows(english: list[str]) -> list[int]:
    """The first row of each distinct sentence."""
    firsts: dict[str, int] = {}
    for row, sentence in enumerate(english):
        firsts.setdefault(sentence, row)
    rows = list(firsts.values())
    random.Random(1).shuffle(rows)
    return rows


def make_files(raw: Path | None) -> dict[str, list[str]]:
    files = {}
    for ours, theirs in WHOLE.items():
        sides = {f"{ours}.{tag}": read(raw, f"{theirs}.{tag}") for tag in LANGUAGES}
        if len(set(map(len, sides.values()))) > 1:
            raise ValueError(f"the {theirs} files differ in length")
        files |= sides
    rows = shuffled_rows(files["train.en"])
    for name, (languages, start, stop) in CUTS.items():
        if len(rows) < stop:
            raise ValueError(f"train.en has only {len(rows):,} different sentences")
        for tag in languages:
            files[f"{name}.{tag}"] = [files[f"train.{tag}"][row] for row in rows[start:stop]]
    return files


def main() -> None:
    parser = argparse.ArgumentParser(description="Make the captions data from Multi30k.")
    parser.add_argument("data", type=Path, help="the folder to make captions/ in")
    parser.add_argument("--raw", type=Path, help="data/task1/raw in a clone of multi30k/dataset")
    arguments = parser.parse_args()
    try:
        files = make_files(arguments.raw)
    except (OSError, EOFError, ValueError) as error:
        parser.error(
            f"Cannot read Multi30k: {error}. Clone https://github.com/multi30k/dataset, "
            "and give --raw its data/task1/raw."
        )
    folder = arguments.data / "captions"
    folder.mkdir(parents=True, exist_ok=True)
    for name, lines in files.items():
        text = "".join(f"{line}\n" for line in lines)
        # With no date in it, a file has the same hash each time, and so have the stages.
        (folder / f"{name}.gz").write_bytes(gzip.compress(text.encode(), 6, mtime=0))
    print(f"The captions are in {folder}.", file=sys.stderr)


if __name__ == "__main__":
    main()
