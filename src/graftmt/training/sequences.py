"""Tokenised sentences, in one flat array that can stay on disk."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from graftmt.vocabulary.table import Ids


@dataclass(frozen=True)
class Sequences:
    ids: Ids
    lengths: Ids

    @classmethod
    def of(cls, sentences: Sequence[Ids]) -> "Sequences":
        lengths = np.array([len(sentence) for sentence in sentences], np.int32)
        return cls(np.concatenate([np.empty(0, np.int32), *sentences]), lengths)

    @classmethod
    def open(cls, stem: Path) -> "Sequences":
        """Map what `append_to` wrote."""
        ids = np.asarray(np.memmap(f"{stem}.ids", np.int32, "r"))
        return cls(ids, np.fromfile(f"{stem}.lengths", np.int32))

    def append_to(self, stem: Path) -> None:
        for suffix, array in (("ids", self.ids), ("lengths", self.lengths)):
            with Path(f"{stem}.{suffix}").open("ab") as file:
                file.write(array.data)

    @cached_property
    def starts(self) -> NDArray[np.int64]:
        return np.concatenate([[0], self.lengths.cumsum(dtype=np.int64)])

    def __len__(self) -> int:
        return len(self.lengths)

    def equals(self, other: "Sequences") -> bool:
        return np.array_equal(self.lengths, other.lengths) and np.array_equal(self.ids, other.ids)

    def select(self, indices: Iterable[int]) -> list[Ids]:
        return [self.ids[self.starts[i] : self.starts[i] + self.lengths[i]] for i in indices]

    def counts(self, rows: int) -> NDArray[np.int64]:
        """How often each row occurs. In parts, since `bincount` copies its input to 64 bits."""
        parts = np.array_split(self.ids, len(self.ids) // (1 << 22) + 1)
        return sum((np.bincount(part, minlength=rows) for part in parts), np.zeros(rows, np.int64))
