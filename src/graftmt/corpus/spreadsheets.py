"""CSV and xlsx, as spreadsheets save them."""

import csv
import warnings
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import closing
from itertools import chain, islice
from pathlib import Path
from typing import Any

from graftmt.corpus.lines import read_records
from graftmt.corpus.records import Record
from graftmt.corpus.tables import Row, find_header, pairs_from_rows
from graftmt.errors import GraftError
from graftmt.languages import Direction

_SEPARATORS = "\t;|,"  # Of equally good ones, the rarest in text wins.
_TRIAL_LINES = 200


def read_csv(path: Path, direction: Direction) -> Iterator[Record]:
    lines = (f"{line.replace(chr(13), ' ')}\n" for line in read_records(path, direction))
    top = list(islice(lines, _TRIAL_LINES))
    if top and top[0].lower().startswith("sep=") and top[0][4] in _SEPARATORS:  # Excel's hint.
        separator, top[0] = top[0][4], "\n"
    else:
        separator = max(_SEPARATORS, key=lambda each: _evenness(top, each))
    return pairs_from_rows(_rows(chain(top, lines), separator, path), path, direction)


def read_xlsx(path: Path, direction: Direction) -> Iterator[Record]:
    """Every sheet that has a header for the direction, or else the only sheet."""
    from openpyxl import load_workbook

    try:
        with warnings.catch_warnings(action="ignore"):  # Of styles and the like.
            book = load_workbook(path, read_only=True, data_only=True)
        with closing(book):
            for sheet in _sheets(book, path, direction):
                place = f"{path}, sheet '{sheet.title}'"
                yield from pairs_from_rows(_cells(sheet), place, direction, ragged=True)
    except GraftError:
        raise
    except Exception as error:  # The zip, XML and workbook layers each have their own.
        raise GraftError(
            f"{path} is not a readable xlsx workbook ({error}). Save it again, with no password."
        ) from error


def _sheets(book: Any, path: Path, direction: Direction) -> list[Any]:
    sheets = [each for each in book.worksheets if any(any(row) for _, row in _cells(each))]
    headed = [each for each in sheets if len(sheets) == 1 or _has_header(each, direction)]
    if sheets and not headed:
        raise GraftError(
            f"{path} has several sheets, and none with {direction.source} and "
            f"{direction.target} over two columns. Put that header on those to be read."
        )
    return headed


def _rows(lines: Iterable[str], separator: str, path: Path) -> Iterator[Row]:
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    start = 1
    try:
        for cells in reader:
            yield start, cells
            start = reader.line_num + 1
    except csv.Error as error:
        raise GraftError(
            f"{path}, line {start}: a quoted cell does not end where it should ({error}). Double "
            "each quotation mark inside a cell, or save the table as TSV or xlsx."
        ) from error


def _evenness(lines: list[str], separator: str) -> int:
    """How many rows it cuts into one and the same number of cells."""
    widths: Counter[int] = Counter()
    try:
        for cells in csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True):
            widths[len(cells)] += len(cells) > 1
    except csv.Error:
        pass  # The rows up to there still count.
    return max(widths.values(), default=0)


def _cells(sheet: Any) -> Iterator[Row]:
    from openpyxl.utils.escape import unescape

    sheet.reset_dimensions()  # Some writers state them wrongly, which would lose rows.
    for number, values in enumerate(sheet.iter_rows(values_only=True), 1):
        yield number, ["" if value is None else unescape(str(value)) for value in values]


def _has_header(sheet: Any, direction: Direction) -> bool:
    try:
        return find_header(_cells(sheet), "", direction)[1] is not None
    except GraftError:  # A sheet for other languages.
        return False
