"""Tables with a column for each language."""

import re
from collections.abc import Iterable, Iterator
from contextlib import nullcontext, suppress
from itertools import chain
from pathlib import Path

from graftmt.corpus.lines import read_records
from graftmt.corpus.records import Record
from graftmt.errors import GraftError
from graftmt.languages import Direction, matching_tags, named_language

Row = tuple[int, list[str]]  # A line number and that line's cells.

_SOURCE_HEADINGS = ("source", "src", "source text")
_TARGET_HEADINGS = ("target", "tgt", "trg", "translation", "target text")
_VARIETIES = {
    "uk": "GB",
    "brazil": "BR",
    "portugal": "PT",
    "simplified": "Hans",
    "traditional": "Hant",
}
_TOP_ROWS = 5  # A title may have two cells too.
_QUOTED_BY_EXCEL = re.compile(r'"[^"]*(?:""[^"]*)+"')


def read_tsv(path: Path, direction: Direction) -> Iterator[Record]:
    """Tab-separated text. Quotation marks are text: as syntax, a stray one would swallow rows.

    Only a cell that is wrapped in them, and has each one inside it doubled, is unwrapped.
    """

    def cells(line: str) -> list[str]:
        found = line.split("\t")
        if '""' not in line:
            return found
        return [x[1:-1].replace('""', '"') if _QUOTED_BY_EXCEL.fullmatch(x) else x for x in found]

    return pairs_from_rows(enumerate(map(cells, read_records(path, direction)), 1), path, direction)


def find_header(
    rows: Iterator[Row], path: Path | str, direction: Direction
) -> tuple[list[Row], tuple[int, int] | None]:
    """The rows that it read, of which the last is the header if it found the columns."""
    top: list[Row] = []
    tried = 0
    for number, cells in rows:
        top.append((number, cells))
        if sum(bool(cell.strip()) for cell in cells) < 2:
            continue
        with suppress(GraftError) if tried else nullcontext():  # Later ones are most likely pairs.
            if columns := header_columns(cells, direction, f"{path}, line {number}"):
                return top, columns
        if (tried := tried + 1) == _TOP_ROWS:
            break
    return top, None


def pairs_from_rows(
    rows: Iterable[Row], path: Path | str, direction: Direction, ragged: bool = False
) -> Iterator[Record]:
    """The two columns that a header picks, or the only two of a table without one."""
    rows = (row for row in rows if "".join(row[1]).strip())
    top, columns = find_header(rows, path, direction)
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
    source, target = (
        [column for column, each in enumerate(headings) if each.partition(" (")[0] in names]
        for names in (_SOURCE_HEADINGS, _TARGET_HEADINGS)
    )
    return (source[0], target[0]) if source and target else None


def _language(heading: str) -> str | None:
    """Of a heading such as "de", "English (US)" or "Source (English)"."""
    name, _, note = heading.removesuffix(")").partition(" (")
    if (tag := named_language(name)) is None or name in _SOURCE_HEADINGS + _TARGET_HEADINGS:
        return named_language(note)
    variety = _VARIETIES.get(note, note if len(note) == 2 and note != tag else "")
    return (variety and named_language(f"{tag}-{variety}")) or tag


def _language_columns(
    headings: list[str], direction: Direction, place: str
) -> tuple[int, int] | None:
    tags = list(map(_language, headings))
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
