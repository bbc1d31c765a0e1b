"""The layers of the Transformer. They take and give packed rows [N, D]."""

from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.attention import SDPBackend, sdpa_kernel

from graftmt.network.architecture import Architecture
from graftmt.network.dropout import Dropout
from graftmt.network.layout import Layout

KeysValues = Tensor  # [2, B, H, L, head width]
Cache = Callable[[KeysValues], KeysValues]  # Stores a step's, and gives all so far.

# Not cuDNN's, which plans anew for each shape, and sentences come in all of them.
_GPU_KERNELS = [SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]
_ACTIVATIONS: dict[str, Callable[[Tensor], Tensor]] = {
    "relu": torch.relu_,
    "gelu-tanh": partial(functional.gelu, approximate="tanh"),
}


class Linear(nn.Module):
    """A linear map whose weight is left for the caller to fill."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.empty(outputs, inputs))

    def forward(self, x: Tensor) -> Tensor:
        return functional.linear(x, self.weight)


def make_norm(shape: Architecture) -> nn.Module:
    return (nn.RMSNorm if shape.norm == "rms" else nn.LayerNorm)(shape.width, shape.norm_epsilon)


def attention_dtype(like: Tensor) -> torch.dtype:
    """A CPU multiplies attention's many small matrices fastest in float32."""
    return like.dtype if like.is_cuda else torch.float32


class Attention(nn.Module):
    """What self-attention and cross-attention share."""

    def __init__(self, shape: Architecture) -> None:
        super().__init__()
        self.head_shape = (shape.heads, shape.head_width)
        self.inner_width = shape.heads * shape.head_width
        self.scale = shape.attention_scale
        self.norm = make_norm(shape)
        self.output = Linear(self.inner_width, shape.width)

    def split_heads(self, rows: Tensor, layout: Layout) -> Tensor:
        """[N, parts * H * head width] to [parts, B, H, L, head width]."""
        heads = torch.unflatten(layout.grid(rows), 2, (-1, *self.head_shape)).permute(2, 0, 3, 1, 4)
        if rows.is_cuda:
            return heads
        return heads.to(torch.float32, memory_format=torch.contiguous_format, copy=True)

    def attend(
        self, queries: Tensor, keys_values: KeysValues, bias: Tensor, layout: Layout, like: Tensor
    ) -> Tensor:
        """`bias` is added to the scores [B, H, queries, keys]; minus infinity hides a key."""
        keys, values = keys_values.unbind()
        if queries.is_cuda:
            with sdpa_kernel(_GPU_KERNELS):
                mixed = functional.scaled_dot_product_attention(
                    queries, keys, values, bias, scale=self.scale
                ).transpose(1, 2)
        else:  # The CPU's fused kernel is slower at the length of a sentence.
            weights = torch.add(bias, queries @ keys.mT, alpha=self.scale).softmax(-1)
            mixed = (weights @ values).transpose(1, 2)
            mixed = mixed.to(like.dtype, memory_format=torch.contiguous_format)
        output: Tensor = self.output(layout.rows(mixed.flatten(2)))
        return output


class SelfAttention(Attention):
    def __init__(self, shape: Architecture) -> None:
        super().__init__(shape)
        self.query_key_value = Linear(shape.width, 3 * self.inner_width)

    def forward(self, x: Tensor, layout: Layout, bias: Tensor, cache: Cache | None) -> Tensor:
        heads = self.split_heads(self.query_key_value(self.norm(x)), layout)
        queries, keys_values = heads.split([1, 2])
        if cache:
            keys_values = cache(keys_values)
        return self.attend(queries.squeeze(0), keys_values, bias, layout, x)


class CrossAttention(Attention):
    def __init__(self, shape: Architecture) -> None:
        super().__init__(shape)
        self.query = Linear(shape.width, self.inner_width)
        self.key_value = Linear(shape.width, 2 * self.inner_width)

    def remember(self, encoded: Tensor, layout: Layout) -> KeysValues:
        return self.split_heads(self.key_value(encoded), layout)

    def forward(self, x: Tensor, layout: Layout, memory: KeysValues, bias: Tensor) -> Tensor:
        queries = self.split_heads(self.query(self.norm(x)), layout).squeeze(0)
        return self.attend(queries, memory, bias, layout, x)


class FeedForward(nn.Module):
    def __init__(self, shape: Architecture) -> None:
        super().__init__()
        self.activation = _ACTIVATIONS[shape.activation]
        self.norm = make_norm(shape)
        self.expand = Linear(shape.width, shape.feed_forward)
        self.gate = Linear(shape.width, shape.feed_forward) if shape.gated else None
        self.output = Linear(shape.feed_forward, shape.width)

    def forward(self, x: Tensor) -> Tensor:
        x = self.norm(x)
        hidden = self.activation(self.expand(x))
        output: Tensor = self.output(hidden if self.gate is None else hidden * self.gate(x))
        return output


class EncoderLayer(nn.Module):
    def __init__(self, shape: Architecture) -> None:
        super().__init__()
        self.self_attention = SelfAttention(shape)
        self.feed_forward = FeedForward(shape)

    def forward(self, x: Tensor, layout: Layout, bias: Tensor, dropout: Dropout) -> Tensor:
        x = dropout.add(x, self.self_attention(x, layout, bias, None))
        return dropout.add(x, self.feed_forward(x))


class DecoderLayer(nn.Module):
    def __init__(self, shape: Architecture) -> None:
        super().__init__()
        self.self_attention = SelfAttention(shape)
        self.cross_attention = CrossAttention(shape)
        self.feed_forward = FeedForward(shape)

    def forward(
        self,
        x: Tensor,
        layout: Layout,
        bias: Tensor,
        memory: KeysValues,
        memory_bias: Tensor,
        cache: Cache | None,
        dropout: Dropout,
    ) -> Tensor:
        x = dropout.add(x, self.self_attention(x, layout, bias, cache))
        x = dropout.add(x, self.cross_attention(x, layout, memory, memory_bias))
        return dropout.add(x, self.feed_forward(x))
