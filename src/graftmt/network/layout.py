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
    def packed(cls, real: Tensor, lead: int = 0) -> "Layout":
        """The first `lead` columns are read but predict nothing, so they go with the filler."""
        order = real.logical_not().to(torch.int8) * 2
        order[:, :lead] += 1
        places = order.flatten().argsort(stable=True)
        return cls(real, places[: _rounded_up(int(real.sum()), bits=6)])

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
class Tokens:
    """A batch of sentences."""

    ids: Tensor  # [N]
    layout: Layout

    @classmethod
    def of(
        cls, sentences: Sequence[Ids], device: torch.device, roomy: bool = False, lead: int = 0
    ) -> "Tokens":
        """A `roomy` grid has one of few shapes. On a CPU, each new one costs bfloat16 attention
        a millisecond and a megabyte. Its spare sentences have one token each, and come last.
        """
        longest = max(FEWEST_COLUMNS, *map(len, sentences))
        if roomy:
            spare = _rounded_up(len(sentences), bits=3) - len(sentences)
            sentences = [*sentences, *np.zeros((spare, 1), np.int32)]
            longest = _rounded_up(longest, bits=4)
        real = np.arange(longest) < np.array([len(sentence) for sentence in sentences])[:, None]
        grid = np.zeros(real.shape, np.int64)
        grid[real] = np.concatenate(sentences)
        layout = Layout.packed(torch.from_numpy(real), lead)
        return send(cls(layout.rows(torch.from_numpy(grid)), layout), device)

    @classmethod
    def joined(cls, batches: Sequence["Tokens"]) -> "Tokens":
        """One grid for several packed batches. Each one's rows, filler too, follow the last's."""
        longest = max(batch.layout.real.shape[1] for batch in batches)
        grids: list[Tensor] = []
        places = []
        for batch in batches:
            real, start = batch.layout.real, longest * sum(map(len, grids))
            wide = torch.arange(len(real) * longest).view(-1, longest)[:, : real.shape[1]]
            places.append(start + batch.layout.rows(wide))
            grids.append(torch.nn.functional.pad(real, (0, longest - real.shape[1])))
        ids = torch.cat([batch.ids for batch in batches])
        return cls(ids, Layout(torch.cat(grids), torch.cat(places)))


def _rounded_up(count: int, bits: int) -> int:
    """To a multiple of 4 with at most so many significant bits."""
    step = 1 << max(count.bit_length() - bits, 2)
    return -(-count // step) * step
