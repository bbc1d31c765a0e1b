"""The corpora and monolingual texts that a command is given."""

import hashlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from graftmt.corpus.aligned import read_aligned
from graftmt.corpus.folding import fold
from graftmt.corpus.formats import READERS, content_suffix
from graftmt.corpus.lines import read_records
from graftmt.corpus.paths import corpus_paths, existing_file
from graftmt.corpus.records import Record
from graftmt.errors import GraftError
from graftmt.languages import Direction, language_tag


@dataclass(frozen=True)
class Corpus:
    """Sentence pairs in one direction: one file with both sides, or two line-aligned files."""

    direction: Direction
    paths: tuple[Path, ...]
    backward: bool = False  # Whether `pairs` gives the target first.

    @classmethod
    def parse(cls, text: str) -> "Corpus":
        """Read `SOURCE:TARGET=PATH`, and find the files."""
        languages, path = _split_option(text, "SOURCE:TARGET=PATH, as in en:cs=corpus.tsv")
        direction = Direction.parse(languages)
        return cls(direction, corpus_paths(path, direction))

    def turned(self) -> "Corpus":
        return replace(self, backward=not self.backward)

    def __str__(self) -> str:
        return " and ".join(map(str, self.paths))

    def records(self) -> Iterator[Record]:
        """Stream every entry in order, folded.

        Some faults show only at the end, so go through a corpus once before any long work.
        """
        if len(self.paths) == 2:
            records = read_aligned(self.paths[0], self.paths[1], self.direction)
        else:
            records = READERS[content_suffix(self.paths[0])](self.paths[0], self.direction)
        for line, source, target, fault in records:
            if self.backward:
                source, target = target, source
            yield line, fold(source), fold(target), fault

    def pairs(self) -> Iterator[tuple[str, str]]:
        """Stream every finished (source, target), empty sides included."""
        usable = False
        for _, source, target, fault in self.records():
            if fault is None:
                usable = usable or bool(source and target)
                yield source, target
        if not usable:
            raise GraftError(
                f"No pair has text on both sides in {self}. "
                f"Give a corpus that holds finished {self.direction} translations."
            )


@dataclass(frozen=True)
class Text:
    """Sentences in one language, one to a line."""

    language: str
    path: Path

    @classmethod
    def parse(cls, text: str) -> "Text":
        """Read `LANGUAGE=PATH`."""
        language, path = _split_option(text, "LANGUAGE=PATH, as in en=news.txt")
        return cls(language_tag(language), existing_file(path))

    def sentences(self) -> Iterator[str]:
        """Stream the lines that are not empty, folded."""
        sentences = filter(None, map(fold, read_records(self.path, [self.language])))
        first = next(sentences, None)
        if first is None:
            raise GraftError(f"{self.path} holds no text. Give a file with one sentence to a line.")
        yield first
        yield from sentences


def fingerprint(paths: Iterable[Path]) -> str:
    """A short hash of the files' bytes, in order. Their names do not count."""
    digest = hashlib.sha256()
    for path in paths:
        try:
            with path.open("rb") as file:
                digest.update(hashlib.file_digest(file, "sha256").digest())
        except OSError as error:
            raise GraftError(
                f"Cannot read {path}: {error.strerror}. Give the path of a file that you may read."
            ) from error
    return digest.hexdigest()[:16]


def _split_option(text: str, form: str) -> tuple[str, str]:
    languages, _, path = text.partition("=")
    if not languages or not path:
        raise GraftError(f"'{text}' lacks a language or a path. Write {form}.")
    return languages, path
