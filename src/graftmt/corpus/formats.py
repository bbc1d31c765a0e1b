"""Which reader a corpus in one file needs, by the file's name."""

from collections.abc import Callable, Iterator
from pathlib import Path

from graftmt.corpus.jsonl import read_jsonl
from graftmt.corpus.po import read_po
from graftmt.corpus.records import Record
from graftmt.corpus.spreadsheets import read_csv, read_xlsx
from graftmt.corpus.tables import read_tsv
from graftmt.corpus.tmx import read_tmx
from graftmt.corpus.xliff import read_xliff
from graftmt.languages import Direction

XLIFF_SUFFIXES = (".xlf", ".xliff", ".sdlxliff", ".mqxliff")
FILLABLE = (".po", ".pot", *XLIFF_SUFFIXES)

# A reader yields text as the file spells them; `Corpus` does the folding.
READERS: dict[str, Callable[[Path, Direction], Iterator[Record]]] = {
    ".tsv": read_tsv,
    ".txt": read_tsv,  # What spreadsheets call their tab-separated exports.
    ".csv": read_csv,
    ".xlsx": read_xlsx,
    ".jsonl": read_jsonl,
    ".tmx": read_tmx,
    ".po": read_po,
    **dict.fromkeys(XLIFF_SUFFIXES, read_xliff),
}

_COMPRESSION_SUFFIXES = {".gz", ".bz2", ".xz", ".zst"}


def uncompressed(path: Path) -> Path:
    """The path without its compression suffix, if it has one."""
    return path.with_suffix("") if path.suffix.lower() in _COMPRESSION_SUFFIXES else path


def content_suffix(path: Path) -> str:
    """`.tsv` for `x.tsv` and `x.TSV.gz` alike."""
    return uncompressed(path).suffix.lower()
