"""The append-only table of pieces, and how each direction reads and writes it."""

import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from graftmt.languages import Direction
from graftmt.vocabulary.segmenters import WORD_START, Segmenter

Ids = NDArray[np.int32]


@dataclass(frozen=True)
class Markup:
    """The rows that frame a sentence."""

    start: int  # The decoder's first input.
    end: int
    unknown: int
    prompt: tuple[str, ...]  # Pieces before the source; "{source}" and "{target}" mean tags.
    closing: tuple[str, ...] = ()  # The same, after the source's end mark,
    opening: tuple[str, ...] = ()  # and after the decoder's first input.


@dataclass(frozen=True)
class Language:
    segmenter: str
    tag: tuple[int, ...]  # The rows that name it in a prompt.
    counts: Mapping[int, int] = field(default_factory=dict)  # Of its rows, in training text.


@dataclass(frozen=True)
class Route:
    """A direction's view of the table, fixed when it is added, so later rows cannot change it."""

    readable: int  # Rows from here on are unknown to it.
    writable: Ids  # Ascending.
    length_ratio: float  # Target pieces for each source piece.
    segmenter: str | None = None  # The source's, if the language has since taken another.


@dataclass(frozen=True)
class Vocabulary:
    pieces: tuple[str, ...]
    controls: frozenset[int]  # Rows that stand for no text.
    markup: Markup
    segmenters: Mapping[str, Segmenter] = field(default_factory=dict)
    languages: Mapping[str, Language] = field(default_factory=dict)
    routes: Mapping[Direction, Route] = field(default_factory=dict)
    imported: int = 0  # How many rows came with a checkpoint.

    def __len__(self) -> int:
        return len(self.pieces)

    @cached_property
    def rows(self) -> dict[str, int]:
        return {piece: row for row, piece in enumerate(self.pieces)}

    @cached_property
    def barred(self) -> list[int]:
        """The rows that no direction writes."""
        written = {id(route.writable): route.writable for route in self.routes.values()}
        return sorted(set(range(len(self))).difference(*(x.tolist() for x in written.values())))

    def segmenter(self, language: str) -> Segmenter:
        return self.segmenters[self.languages[language].segmenter]

    def source_segmenter(self, direction: Direction) -> str:
        return self.routes[direction].segmenter or self.languages[direction.source].segmenter

    def encode(self, texts: Sequence[str], language: str) -> list[Ids]:
        """Each text's rows, with no framing."""
        return self.look_up(self.segmenter(language).split(texts))

    def look_up(self, sentences: Iterable[list[str]], readable: int | None = None) -> list[Ids]:
        """The same, for sentences that are in pieces. Rows from `readable` on count as unknown."""
        limit = len(self) if readable is None else readable
        stock = (
            readable == self.imported
        )  # A checkpoint's own directions read as its tokenizer does.
        row_of = (self.rows if stock else self._rows_of_text).get
        encoded = []
        for pieces in sentences:
            rows = [row_of(piece, limit) for piece in pieces]
            if rows and max(rows) >= limit:
                marked = [row if row < limit else self.markup.unknown for row in rows]
                rows = marked if stock else self._spell(pieces, limit)
            encoded.append(np.array(rows, np.int32))
        return encoded

    def encode_sources(self, texts: Sequence[str], direction: Direction) -> list[Ids]:
        pieces = self.segmenters[self.source_segmenter(direction)].split(texts)
        return self.look_up(pieces, self.routes[direction].readable)

    def spelling(self, rows: Ids) -> list[str]:
        return [self.pieces[row] for row in rows.tolist()]

    def decode(self, rows: Iterable[int]) -> str:
        text = "".join(self.pieces[row] for row in rows if row not in self.controls)
        return " ".join(filter(None, text.split(WORD_START)))

    def frame(self, direction: Direction) -> tuple[list[int], list[int]]:
        """The rows before a source, and those after it."""
        closing = self._filled(self.markup.closing, direction)
        return self._filled(self.markup.prompt, direction), [self.markup.end, *closing]

    def opening(self, direction: Direction) -> list[int]:
        """The rows that the decoder is given before it writes."""
        return [self.markup.start, *self._filled(self.markup.opening, direction)]

    def encoder_inputs(self, sources: Iterable[Ids], direction: Direction) -> list[Ids]:
        return _framed(sources, *self.frame(direction))

    def decoder_inputs(self, targets: Iterable[Ids], direction: Direction) -> list[Ids]:
        return _framed(targets, self.opening(direction), [])

    def labels(self, targets: Iterable[Ids]) -> Ids:
        """What the decoder should write for `decoder_inputs`, sentence after sentence."""
        return np.concatenate(_framed(targets, [], [self.markup.end]))

    @cached_property
    def _rows_of_text(self) -> dict[str, int]:
        """Text that looks like an end mark or a tag is still text."""
        marks = self.controls - {self.markup.unknown}
        return {piece: row for piece, row in self.rows.items() if row not in marks}

    def _filled(self, template: Sequence[str], direction: Direction) -> list[int]:
        source, target = (self.languages[language].tag for language in direction)
        tags = {"{source}": source, "{target}": target}
        return [
            row for part in template for row in (tags[part] if part in tags else [self.rows[part]])
        ]

    def _spell(self, pieces: list[str], limit: int) -> list[int]:
        """Spell unknown pieces by their characters. A run of unknown characters is one row."""
        unknown = self.markup.unknown
        rows: list[int] = []
        for piece in pieces:
            for part in [piece] if self._rows_of_text.get(piece, limit) < limit else piece:
                if (row := self.rows.get(part, limit)) < limit:
                    rows.append(row)
                elif rows[-1:] != [unknown]:
                    rows.append(unknown)
        return rows


def blank_vocabulary() -> Vocabulary:
    """A home-trained model's table before its first language. The controls are M2M-100's."""
    markup = Markup(start=2, end=2, unknown=3, prompt=("{target}",))
    return Vocabulary(("<s>", "<pad>", "</s>", "<unk>"), frozenset(range(4)), markup)


def spelt(piece: str, known: Mapping[str, int]) -> list[int]:
    """Rows that spell a piece, longest first. An unknown letter gives way to its base: ž, z."""
    rest = "".join(c if c in known else unicodedata.normalize("NFD", c)[0] for c in piece)
    rows = []
    while rest:
        length = next((n for n in range(len(rest), 0, -1) if rest[:n] in known), 0)
        if length:
            rows.append(known[rest[:length]])
        rest = rest[max(length, 1) :]
    return rows


def _framed(sentences: Iterable[Ids], before: list[int], after: list[int]) -> list[Ids]:
    head, tail = np.array(before, np.int32), np.array(after, np.int32)
    return [np.concatenate([head, sentence, tail]) for sentence in sentences]
