"""Attention itself, between a layer's projections. It has no weights."""

import warnings
from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn import functional
from torch.nn.attention import SDPBackend, sdpa_kernel

from graftmt.network.architecture import Architecture
from graftmt.network.layout import FEWEST_COLUMNS, Layout

# From a layer's projections, queries first, [N, parts * H * W], to the mixed values [N, H * W].
Mixer = Callable[[Tensor], Tensor]

# Not cuDNN's, which plans anew for each shape, and sentences come in all of them.
_GPU_KERNELS = [SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]

warnings.filterwarnings("ignore", "Sparse CSR tensor support is in beta", module=__name__)


def attention_dtype(like: Tensor) -> torch.dtype:
    """A CPU multiplies attention's many small matrices fastest in float32."""
    return like.dtype if like.is_cuda else torch.float32


class Grid:
    """Attention from every place of a padded grid [B, L] to all of its sentence's keys.

    `bias` is added to the scores [B, H, L, keys]; minus infinity hides a key.
    """

    def __init__(self, shape: Architecture, layout: Layout, bias: Tensor) -> None:
        self._shape, self._layout, self._bias = shape, layout, bias

    def heads(self, rows: Tensor) -> Tensor:
        return split_heads(self._shape, rows, self._layout)

    def within(self, projected: Tensor) -> Tensor:
        """The mixer of self-attention."""
        queries, keys, values = self.heads(projected).unbind()
        return self.mix(queries, keys, values, projected.dtype)

    def across(self, keys_values: Tensor) -> Mixer:
        """The mixer that reads other keys and values [2, B, H, S, W]."""
        keys, values = keys_values.unbind()
        return lambda rows: self.mix(self.heads(rows).squeeze(0), keys, values, rows.dtype)

    def mix(self, queries: Tensor, keys: Tensor, values: Tensor, dtype: torch.dtype) -> Tensor:
        scale = self._shape.attention_scale
        if queries.is_cuda:
            with sdpa_kernel(_GPU_KERNELS):
                mixed = functional.scaled_dot_product_attention(
                    queries, keys, values, self._bias, scale=scale
                ).transpose(1, 2)
        else:  # The CPU's fused kernel is slower at the length of a sentence.
            weights = torch.add(self._bias, queries @ keys.mT, alpha=scale).softmax(-1)
            mixed = (weights @ values).transpose(1, 2)
            mixed = mixed.to(dtype, memory_format=torch.contiguous_format)
        return self._layout.rows(mixed.flatten(2))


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


def split_heads(shape: Architecture, rows: Tensor, layout: Layout) -> Tensor:
    """[N, parts * H * W] to [parts, B, H, L, W]."""
    heads = torch.unflatten(layout.grid(rows), 2, (-1, shape.heads, shape.head_width))
    heads = heads.permute(2, 0, 3, 1, 4)
    if rows.is_cuda:
        return heads
    return heads.to(torch.float32, memory_format=torch.contiguous_format, copy=True)
