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

    The `count` real rows come first, in reading order. A few padding places follow as filler,
    because the CPU's matrix library compiles a kernel for each new number of rows.
    """

    real: Tensor  # [B, L], false at padding.
    count: int
    places: Tensor | None = None  # [N], into the flattened grid. None: every place is a row.

    @classmethod
    def packed(cls, real: Tensor) -> "Layout":
        count = int(real.sum())
        step = 1 << max(count.bit_length() - 6, 2)
        places = real.flatten().logical_not().argsort(stable=True)
        return cls(real, count, places[: -(-count // step) * step])

    @classmethod
    def dense(cls, real: Tensor) -> "Layout":
        """Computes on padding too, and so keeps its shape whichever places are real."""
        return cls(real, real.numel())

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

    def to(self, device: torch.device) -> "Layout":
        places = None if self.places is None else send(self.places, device)
        return Layout(send(self.real, device), self.count, places)


@dataclass(frozen=True)
class Tokens:
    """A batch of sentences."""

    ids: Tensor  # [N]
    layout: Layout

    @classmethod
    def of(cls, sentences: Sequence[Ids], device: torch.device) -> "Tokens":
        lengths = np.array([len(sentence) for sentence in sentences])
        real = np.arange(max(lengths.max(), FEWEST_COLUMNS)) < lengths[:, None]
        grid = np.zeros(real.shape, np.int64)
        grid[real] = np.concatenate(sentences)
        layout = Layout.packed(torch.from_numpy(real))
        return cls(send(layout.rows(torch.from_numpy(grid)), device), layout.to(device))
