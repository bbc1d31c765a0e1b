"""Two files in which line N of one translates line N of the other."""

from collections.abc import Iterator
from functools import partial
from itertools import zip_longest
from pathlib import Path

from graftmt.corpus.lines import read_records
from graftmt.corpus.records import Record
from graftmt.errors import GraftError
from graftmt.languages import Direction


def read_aligned(source_path: Path, target_path: Path, direction: Direction) -> Iterator[Record]:
    """Every pair of lines, but for the blank ones with which the files end."""
    # English says nothing of the machine that it was saved on.
    sides = [direction if language.startswith("en") else [language] for language in direction]
    files = (
        partial(read_records, source_path, sides[0]),
        partial(read_records, target_path, sides[1]),
    )
    held_blanks = 0
    for number, (source, target) in enumerate(zip_longest(files[0](), files[1]()), 1):
        if not (source or "").strip() and not (target or "").strip():
            held_blanks += 1
            continue
        if source is None or target is None:
            counts = [sum(1 for _ in file()) for file in files]
            raise GraftError(
                f"{source_path} has {counts[0]:,} lines, but {target_path} has "
                f"{counts[1]:,}. Line N of one must translate line N of the "
                "other: find where they drift apart, and add or remove lines there."
            )
        if held_blanks:
            yield from ((line, "", "", None) for line in range(number - held_blanks, number))
            held_blanks = 0
        yield number, source, target, None
