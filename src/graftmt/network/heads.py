"""Moving packed rows to the grid of heads that attention works on, and back."""

from typing import Any

import torch
from torch import Tensor

from graftmt.network.architecture import Architecture
from graftmt.network.layout import Layout


class Heads:
    """Each move is one gather, and so is its gradient. Scattering is several times slower."""

    def __init__(self, shape: Architecture, layout: Layout) -> None:
        self._count, self._width, self._layout = shape.heads, shape.head_width, layout
        self._orders: dict[int, tuple[Tensor, Tensor]] = {}

    def split(self, rows: Tensor) -> Tensor:
        """[N, parts * H * W] to [parts, B, H, L, W]. Padding holds copies, for a bias to hide."""
        (sentences, length), heads = self._layout.real.shape, (self._count, self._width)
        if self._layout.places is None:
            return rows.view(sentences, length, -1, *heads).permute(2, 0, 3, 1, 4)
        to_grid, to_rows = self._order(rows.shape[1] // (self._count * self._width))
        grid = _gather(rows.reshape(-1, self._width), to_grid, to_rows)
        return grid.view(-1, sentences, self._count, length, self._width)

    def merge(self, grid: Tensor) -> Tensor:
        """[B, H, L, W] to [N, H * W]."""
        if self._layout.places is None:
            return grid.transpose(1, 2).flatten(2).flatten(0, 1)
        to_grid, to_rows = self._order(1)
        real = self._layout.real[:, None].expand(grid.shape[:3]).to(grid.dtype).reshape(-1, 1)
        rows = _gather(grid.reshape(-1, self._width), to_rows, to_grid, real)
        return rows.view(-1, self._count * self._width)

    def _order(self, parts: int) -> tuple[Tensor, Tensor]:
        """Where each of the grid's heads is among the rows' heads, and the reverse."""
        if parts not in self._orders:
            real = self._layout.real
            places = torch.arange(parts * self._count * real.numel(), device=real.device)
            grid = places.view(parts, len(real), self._count, -1)
            to_rows = self._layout.rows(grid.permute(1, 3, 0, 2)).flatten()
            to_grid = torch.zeros_like(places).index_copy_(0, to_rows, places[: len(to_rows)])
            self._orders[parts] = to_grid, to_rows
        return self._orders[parts]


def _gather(x: Tensor, there: Tensor, back: Tensor, real: Tensor | None = None) -> Tensor:
    """`x[there]`, whose gradient is `upstream[back]`, times `real`."""
    gathered: Tensor = _Gather.apply(x, there, back, real)  # type: ignore[no-untyped-call]
    return gathered


class _Gather(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, there: Tensor, back: Tensor, real: Tensor | None) -> Tensor:
        ctx.back, ctx.real = back, real
        return x.index_select(0, there)

    @staticmethod
    def backward(ctx: Any, *upstream: Tensor) -> tuple[Tensor, None, None, None]:
        gradient = upstream[0].index_select(0, ctx.back)
        return gradient if ctx.real is None else gradient.mul_(ctx.real), None, None, None
