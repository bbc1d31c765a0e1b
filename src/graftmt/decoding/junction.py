"""Where two vocabularies meet: the pivot text as one leg writes it, and as the other reads it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain

import numpy as np
import torch

from graftmt.languages import Direction
from graftmt.network.mixture import Candidates, Seam
from graftmt.settings import Correction
from graftmt.vocabulary.segmenters import WORD_START
from graftmt.vocabulary.table import Ids, Vocabulary, spelt


@dataclass(frozen=True)
class Junction:
    writer: Vocabulary
    reader: Vocabulary
    onward: Direction  # The reader's.
    rows: Ids  # The candidates: all that the writer may write, in any order.

    def candidates(self, part: slice = slice(None)) -> Candidates:
        """A piece that the reader does not have stands for the mean of those that spell it."""
        rows, spellings = self.rows[part], []
        for row in rows.tolist():
            piece, own = self.writer.pieces[row], self.reader.markup
            if row == self.writer.markup.end:
                spellings.append([own.end])
            elif row in self.writer.controls:
                spellings.append([own.unknown])
            else:
                spellings.append(spelt(piece, self._known) or [own.unknown])
        starts = np.cumsum([0, *map(len, spellings)])[:-1]
        parts = rows, list(chain(*spellings)), starts
        return Candidates(*(torch.tensor(each, dtype=torch.long) for each in parts))

    def seam(
        self, written: Sequence[Ids], read: Sequence[Ids], alpha: float, correction: Correction
    ) -> Seam:
        """For a batch of pivot sentences, each in the writer's rows and in the reader's."""
        before, after = map(len, self.reader.frame(self.onward))
        places, states, inputs = [], 0, before
        for ours, theirs in zip(written, read, strict=True):
            opposite = dict(_located(self.reader.spelling(theirs)))
            for key, place in _located(self.writer.spelling(ours)):
                if key in opposite:
                    places.append((states + place, inputs + opposite[key], ours[place]))
            states, inputs = states + len(ours) + 1, inputs + len(theirs) + after + before
        at_writer, at_reader, rows = np.array(places, np.int64).reshape(-1, 3).T.copy()
        tensors = map(torch.from_numpy, (at_writer, at_reader, self._columns[rows]))
        return Seam(next(tensors), next(tensors), next(tensors), alpha, correction)

    @cached_property
    def _known(self) -> dict[str, int]:
        """What the reader meets in the pivot language. Its other pieces would mean nothing."""
        own = set(self.reader.segmenter(self.onward.source).pieces())
        readable = self.reader.pieces[: self.reader.routes[self.onward].readable]
        return {piece: row for row, piece in enumerate(readable) if piece in own or len(piece) == 1}

    @cached_property
    def _columns(self) -> np.ndarray:
        columns = np.zeros(len(self.writer), np.int64)
        columns[self.rows] = np.arange(len(self.rows))
        return columns


def _located(pieces: Sequence[str]) -> Iterator[tuple[tuple[int, int, str], int]]:
    """Each piece with its word's number and its offset in the word, and then its place.

    Counting by words keeps a character that one side normalises or drops from shifting the rest.
    """
    word = offset = 0
    for place, piece in enumerate(pieces):
        if offset and piece.startswith(WORD_START):
            word, offset = word + 1, 0
        yield (word, offset, piece), place
        offset += len(piece.lstrip(WORD_START))
