"""Two files in which line N of one translates line N of the other."""

from collections.abc import Iterator
from itertools import repeat, zip_longest
from pathlib import Path

from graftmt.corpus.lines import read_records
from graftmt.errors import GraftError


def read_aligned(source_path: Path, target_path: Path) -> Iterator[tuple[str, str]]:
    """Every pair of lines, but for the blank ones with which the files end."""
    rows = zip_longest(read_records(source_path), read_records(target_path))
    held_blanks = 0
    for source, target in rows:
        if not (source or "").strip() and not (target or "").strip():
            held_blanks += 1
            continue
        if source is None or target is None:
            raise GraftError(
                f"{source_path} has {_count_lines(source_path):,} lines, but {target_path} has "
                f"{_count_lines(target_path):,}. Line N of one must translate line N of the "
                "other: find where they drift apart, and add or remove lines there."
            )
        if held_blanks:
            yield from repeat(("", ""), held_blanks)
            held_blanks = 0
        yield source, target


def _count_lines(path: Path) -> int:
    return sum(1 for _ in read_records(path))
