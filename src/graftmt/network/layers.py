"""The layers of the Transformer. They take and give packed rows [N, D]."""

from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor, nn
from torch.nn import functional

from graftmt.network.architecture import Architecture
from graftmt.network.attention import Mixer
from graftmt.network.dropout import Dropout

_ACTIVATIONS: dict[str, Callable[[Tensor], Tensor]] = {
    "relu": torch.relu_,
    "swish": functional.silu,
    "gelu": functional.gelu,
    "gelu-tanh": partial(functional.gelu, approximate="tanh"),
}


class Linear(nn.Module):
    """A linear map whose weight is left for the caller to fill.

    While an adapter trains, the map is `weight + up @ down`.
    """

    up: Tensor | None
    down: Tensor

    def __init__(self, inputs: int, outputs: int, biased: bool) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.empty(outputs, inputs))
        self.bias = nn.Parameter(torch.zeros(outputs)) if biased else None
        self.register_parameter("up", None)

    def forward(self, x: Tensor) -> Tensor:
        output = functional.linear(x, self.weight, self.bias)
        if self.up is None:
            return output
        return torch.addmm(output, functional.linear(x, self.down), self.up.T)


def make_norm(shape: Architecture) -> nn.Module:
    return (nn.RMSNorm if shape.norm == "rms" else nn.LayerNorm)(shape.width, shape.norm_epsilon)


class Block(nn.Module):
    """A residual branch with its norm."""

    def __init__(self, shape: Architecture) -> None:
        super().__init__()
        self.norm, self._post_norm = make_norm(shape), shape.post_norm

    def around(self, x: Tensor, branch: Callable[[Tensor], Tensor], dropout: Dropout) -> Tensor:
        if not self._post_norm:
            return dropout.add(x, branch(self.norm(x)))
        output: Tensor = self.norm(dropout.add(x, branch(x)))
        return output


class SelfAttention(Block):
    def __init__(self, shape: Architecture) -> None:
        super().__init__(shape)
        self.output = Linear(shape.inner_width, shape.width, shape.biases)
        self.query_key_value = Linear(shape.width, 3 * shape.inner_width, shape.biases)

    def forward(self, x: Tensor, mix: Mixer, dropout: Dropout) -> Tensor:
        return self.around(x, lambda x: self.output(mix(self.query_key_value(x))), dropout)


class CrossAttention(Block):
    """`key_value` reads the encoder's output, once for all of a sentence's steps."""

    def __init__(self, shape: Architecture) -> None:
        super().__init__(shape)
        self.output = Linear(shape.inner_width, shape.width, shape.biases)
        self.query = Linear(shape.width, shape.inner_width, shape.biases)
        self.key_value = Linear(shape.width, 2 * shape.inner_width, shape.biases)

    def forward(self, x: Tensor, mix: Mixer, dropout: Dropout) -> Tensor:
        return self.around(x, lambda x: self.output(mix(self.query(x))), dropout)


class FeedForward(Block):
    def __init__(self, shape: Architecture) -> None:
        super().__init__(shape)
        self.activation = _ACTIVATIONS[shape.activation]
        self.expand = Linear(shape.width, shape.feed_forward, shape.biases)
        self.gate = Linear(shape.width, shape.feed_forward, shape.biases) if shape.gated else None
        self.output = Linear(shape.feed_forward, shape.width, shape.biases)

    def forward(self, x: Tensor, dropout: Dropout) -> Tensor:
        return self.around(x, self._branch, dropout)

    def _branch(self, x: Tensor) -> Tensor:
        hidden = self.activation(self.expand(x))
        output: Tensor = self.output(hidden if self.gate is None else hidden * self.gate(x))
        return output


class EncoderLayer(nn.Module):
    def __init__(self, shape: Architecture) -> None:
        super().__init__()
        self.self_attention = SelfAttention(shape)
        self.feed_forward = FeedForward(shape)

    def forward(self, x: Tensor, mix: Mixer, dropout: Dropout) -> Tensor:
        output: Tensor = self.feed_forward(self.self_attention(x, mix, dropout), dropout)
        return output


class DecoderLayer(nn.Module):
    def __init__(self, shape: Architecture) -> None:
        super().__init__()
        self.self_attention = SelfAttention(shape)
        self.cross_attention = CrossAttention(shape)
        self.feed_forward = FeedForward(shape)

    def forward(self, x: Tensor, past: Mixer, source: Mixer, dropout: Dropout) -> Tensor:
        x = self.cross_attention(self.self_attention(x, past, dropout), source, dropout)
        output: Tensor = self.feed_forward(x, dropout)
        return output
