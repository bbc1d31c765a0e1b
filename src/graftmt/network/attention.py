"""Attention itself, between a layer's projections. It has no weights."""

import warnings
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional
from torch.nn.attention import SDPBackend, sdpa_kernel

from graftmt.network.architecture import Architecture
from graftmt.network.heads import Heads
from graftmt.network.layout import FEWEST_COLUMNS, Layout

# From a layer's projections, queries first, [N, parts * H * W], to the mixed values [N, H * W].
Mixer = Callable[[Tensor], Tensor]

# Not cuDNN's, which plans anew for each shape, and sentences come in all of them.
_GPU_KERNELS = [SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]

warnings.filterwarnings("ignore", "Sparse (CSR tensor support|invariant checks)", module=__name__)


def bias_dtype(like: Tensor) -> torch.dtype:
    """A CPU's softmax over short rows is three times as fast in float32."""
    return like.dtype if like.is_cuda else torch.float32


class Grid:
    """Attention from every place of a padded grid [B, L] to all of its sentence's keys.

    `bias` is added to the scores [B, H, L, keys]; minus infinity hides a key.
    """

    def __init__(self, shape: Architecture, layout: Layout, bias: Tensor) -> None:
        self.heads, self._scale, self._bias = Heads(shape, layout), shape.attention_scale, bias

    def within(self, projected: Tensor) -> Tensor:
        """The mixer of self-attention."""
        return self.mix(*self.heads.split(projected).unbind())

    def across(self, keys_values: Tensor) -> Mixer:
        """The mixer that reads other keys and values [2, B, H, S, W]."""
        keys, values = keys_values.unbind()
        return lambda rows: self.mix(self.heads.split(rows).squeeze(0), keys, values)

    def mix(self, queries: Tensor, keys: Tensor, values: Tensor) -> Tensor:
        if queries.is_cuda:
            with sdpa_kernel(_GPU_KERNELS):
                mixed = functional.scaled_dot_product_attention(
                    queries, keys, values, self._bias, scale=self._scale
                )
        else:  # The CPU's fused kernel is slower at the length of a sentence.
            scores = _Scores.apply(queries, keys)  # type: ignore[no-untyped-call]
            weights = torch.add(self._bias, scores, alpha=self._scale).softmax(-1)
            mixed = weights.to(values.dtype) @ values
        return self.heads.merge(mixed)


class Lists:
    """Attention from each row to its own list of places [N, L] in a table [2, H, size, W].

    For a lone query, a CPU's sparse kernels are three times as fast as its batched products.
    `bias` is added to the scores [N, H, L].
    """

    def __init__(self, shape: Architecture, places: Tensor, size: int, bias: Tensor) -> None:
        self._shape, (rows, self._length) = shape, places.shape
        columns = places[:, None] + torch.arange(0, shape.heads * size, size)[:, None]
        self._columns = columns.flatten()
        starts = torch.arange(0, len(self._columns) + 1, self._length)
        self._starts = starts[:-1]
        self._scores = torch.sparse_csr_tensor(
            starts,
            self._columns,
            bias.expand_as(columns).reshape(-1).contiguous(),
            (rows * shape.heads, shape.heads * size),
            check_invariants=False,
        )

    def mix(self, table: Tensor, queries: Tensor) -> Tensor:
        keys, values = table.flatten(1, 2)
        scores = torch.sparse.sampled_addmm(
            self._scores,
            queries.to(table.dtype).reshape(-1, self._shape.head_width),
            keys.T,
            alpha=self._shape.attention_scale,
        )
        weights = scores.values().view(-1, self._length)
        if self._length < FEWEST_COLUMNS:
            weights = functional.pad(weights, (0, FEWEST_COLUMNS - self._length), value=-torch.inf)
        weights = weights.softmax(1)[:, : self._length].flatten()
        mixed = functional.embedding_bag(
            self._columns, values, self._starts, mode="sum", per_sample_weights=weights
        )
        return mixed.view(queries.shape).to(queries.dtype)


class _Scores(torch.autograd.Function):
    """`queries @ keys.mT`. Autograd's own would give the keys' gradient transposed in memory."""

    @staticmethod
    def forward(ctx: Any, queries: Tensor, keys: Tensor) -> Tensor:
        ctx.save_for_backward(queries, keys)
        return queries @ keys.mT

    @staticmethod
    def backward(ctx: Any, *upstream: Tensor) -> tuple[Tensor, Tensor]:
        queries, keys = ctx.saved_tensors
        return upstream[0] @ keys, upstream[0].mT @ queries
