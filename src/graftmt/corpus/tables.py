"""Tables with a column for each language."""

from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path

from graftmt.corpus.lines import read_records
from graftmt.corpus.records import Record
from graftmt.errors import GraftError
from graftmt.languages import Direction, matching_tags, named_language

Row = tuple[int, list[str]]  # A line number and that line's cells.

_ROLE_HEADINGS = [
    ("source", "target"),
    ("src", "tgt"),
    ("src", "trg"),
    ("source", "translation"),
    ("source text", "target text"),
]


def read_tsv(path: Path, direction: Direction) -> Iterator[Record]:
    """Tab-separated text. Quotation marks are text: as syntax, a stray one would swallow rows."""
    rows = enumerate((line.split("\t") for line in read_records(path, direction)), start=1)
    return pairs_from_rows(rows, path, direction)


def pairs_from_rows(
    rows: Iterable[Row], path: Path | str, direction: Direction, ragged: bool = False
) -> Iterator[Record]:
    """The two columns that a header picks, or the only two of a table without one."""
    rows = (row for row in rows if "".join(row[1]).strip())
    # The header is the first row with two filled cells. Any row above it is a title.
    top: list[Row] = []
    columns = None
    for number, cells in rows:
        top.append((number, cells))
        if sum(bool(cell.strip()) for cell in cells) > 1:
            columns = header_columns(cells, direction, f"{path}, line {number}")
            break
    header = top[-1][1] if columns else None
    source, target = columns or (0, 1)
    fewest, most = max(source, target) + 1, len(header) if header else 2
    for number, cells in rows if header else chain(top, rows):
        if ragged:  # A workbook stores no empty cells at a row's end.
            cells += [""] * (fewest - len(cells))
        if len(cells) < fewest:
            raise GraftError(
                f"{path}, line {number}: found {len(cells)} of the {fewest} columns needed. "
                "Put each pair on one line, with the same separator between all cells."
            )
        if len(cells) > most and "".join(cells[most:]).strip():
            raise GraftError(
                f"{path}, line {number}: {len(cells)} columns where {most} were expected, so it "
                "is unclear which hold the pair. Remove the stray separator, or start with a "
                f"header that has {direction.source} and {direction.target} over their columns."
            )
        if cells != header:  # Tables joined with `cat` repeat it.
            yield number, cells[source], cells[target], None


def header_columns(cells: list[str], direction: Direction, place: str) -> tuple[int, int] | None:
    """The positions of the source and the target, or None if the row is an ordinary pair."""
    headings = [cell.strip().strip('"').casefold() for cell in cells]
    columns = _language_columns(headings, direction, place) or _role_columns(headings)
    if columns and cells[columns[0]].startswith('"'):
        raise GraftError(
            f"{place}: the cells are wrapped in quotation marks, which would be read as text. "
            "Export the table again without quoting."
        )
    return columns


def _role_columns(headings: list[str]) -> tuple[int, int] | None:
    for source, target in _ROLE_HEADINGS:
        if source in headings and target in headings:
            return headings.index(source), headings.index(target)
    return None


def _language_columns(
    headings: list[str], direction: Direction, place: str
) -> tuple[int, int] | None:
    tags = [named_language(heading.partition(" (")[0]) for heading in headings]  # "English (US)"
    named = {tag for tag in tags if tag}
    source, target = (
        [column for column, tag in enumerate(tags) if tag in matching_tags(language, named)]
        for language in direction
    )
    if len(source) == len(target) == 1 and source != target:
        return source[0], target[0]
    # Most three-letter words are some language's tag, and `id` is Indonesian's, so these do not
    # show that the row is a header.
    telling = {tag for tag in named - {"id"} if len(tag.partition("-")[0]) == 2}
    if len(telling) > 1 or (source and target and source != target):
        raise GraftError(
            f"{place}: the header ({', '.join(headings)}) does not name one column for "
            f"{direction.source} and one for {direction.target}. Correct it or the direction; "
            "if that row is a pair, put a header above it."
        )
    return None
