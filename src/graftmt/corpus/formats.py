"""Which reader a corpus in one file needs, by the file's name."""

from collections.abc import Callable, Iterator
from pathlib import Path

from graftmt.corpus.po import read_po
from graftmt.corpus.tables import read_tsv
from graftmt.languages import Direction

# A reader yields (source, target) as the file spells them; `Corpus` does the folding.
READERS: dict[str, Callable[[Path, Direction], Iterator[tuple[str, str]]]] = {
    ".tsv": read_tsv,
    ".txt": read_tsv,  # What spreadsheets call their tab-separated exports.
    ".po": read_po,
}

_COMPRESSION_SUFFIXES = {".gz", ".bz2", ".xz", ".zst"}


def uncompressed(path: Path) -> Path:
    """The path without its compression suffix, if it has one."""
    return path.with_suffix("") if path.suffix.lower() in _COMPRESSION_SUFFIXES else path


def content_suffix(path: Path) -> str:
    """`.tsv` for `x.tsv` and `x.TSV.gz` alike."""
    return uncompressed(path).suffix.lower()
