"""Tokens as packed rows, so that only attention pays for padding."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from graftmt.network.devices import send

Ids = NDArray[np.int32]

FEWEST_COLUMNS = 16  # On fewer than fill a vector register, a CPU's softmax is 8 times slower.


@dataclass(frozen=True)
class Layout:
    """Maps packed rows [N, ...] to their places in a padded grid [B, L, ...] and back.

    The real rows come first, in reading order. A few padding places follow as filler,
    because the CPU's matrix library compiles a kernel for each new number of rows.
    """

    real: Tensor  # [B, L], false at padding.
    places: Tensor | None = None  # [N], into the flattened grid. None: every place is a row.

    @classmethod
    def packed(cls, real: Tensor, rows: int | None = None) -> "Layout":
        places = real.flatten().logical_not().argsort(stable=True)
        return cls(real, places[: rows or _rounded_up(int(real.sum()), bits=6)])

    @classmethod
    def dense(cls, real: Tensor) -> "Layout":
        """Computes on padding too, and so keeps its shape whichever places are real."""
        return cls(real)

    @property
    def columns(self) -> Tensor:
        return torch.arange(self.real.shape[1], device=self.real.device)

    def rows(self, grid: Tensor) -> Tensor:
        flat = grid.flatten(0, 1)
        return flat if self.places is None else flat.index_select(0, self.places)

    def grid(self, rows: Tensor) -> Tensor:
        if self.places is not None:
            blank = rows.new_zeros(self.real.numel(), *rows.shape[1:])
            rows = blank.index_copy_(0, self.places, rows)
        return torch.unflatten(rows, 0, self.real.shape)


@dataclass(frozen=True)
class Room:
    """A batch's sizes, rounded up so that many batches share them.

    Spare sentences have one token each. It is real to attention, and comes after the others' rows.
    """

    sentences: int
    length: int
    rows: int

    @classmethod
    def snug(cls, side: Sequence[Ids]) -> "Room":
        """For a CPU, where each shape of attention in bfloat16 costs a millisecond and 1 MB."""
        sentences, tokens = _rounded_up(len(side), bits=3), sum(map(len, side))
        length = _rounded_up(max(FEWEST_COLUMNS, *map(len, side)), bits=4)
        return cls(sentences, length, _rounded_up(tokens + sentences - len(side), bits=6))

    @classmethod
    def ample(cls, *sides: Sequence[Ids]) -> "Room":
        """For a GPU, where each shape costs a CUDA graph."""
        sentences = _rounded_up(len(sides[0]), bits=1)
        length = _rounded_up(max(FEWEST_COLUMNS, *(max(map(len, side)) for side in sides)), bits=1)
        tokens = max(sum(map(len, side)) for side in sides) + sentences - len(sides[0])
        return cls(sentences, length, _rounded_up(tokens, bits=3))


@dataclass(frozen=True)
class Tokens:
    """A batch of sentences."""

    ids: Tensor  # [N]
    layout: Layout

    @classmethod
    def of(
        cls, sentences: Sequence[Ids], device: torch.device, room: Room | None = None
    ) -> "Tokens":
        if room:
            sentences = [*sentences, *np.zeros((room.sentences - len(sentences), 1), np.int32)]
        lengths = np.array([len(sentence) for sentence in sentences])
        longest = room.length if room else max(lengths.max(), FEWEST_COLUMNS)
        real = np.arange(longest) < lengths[:, None]
        grid = np.zeros(real.shape, np.int64)
        grid[real] = np.concatenate(sentences)
        layout = Layout.packed(torch.from_numpy(real), room.rows if room else None)
        return send(cls(layout.rows(torch.from_numpy(grid)), layout), device)


def _rounded_up(count: int, bits: int) -> int:
    """To a multiple of 4 with at most so many significant bits."""
    step = 1 << max(count.bit_length() - bits, 2)
    return -(-count // step) * step
