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
    "gelu-tanh": partial(functional.gelu, approximate="tanh"),
}


class Linear(nn.Module):
    """A linear map whose weight is left for the caller to fill.

    While an adapter trains, the map is `weight + up @ down`.
    """

    up: Tensor | None
    down: Tensor

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.empty(outputs, inputs))
        self.register_parameter("up", None)

    def forward(self, x: Tensor) -> Tensor:
        output = functional.linear(x, self.weight)
        if self.up is None:
            return output
        return torch.addmm(output, functional.linear(x, self.down), self.up.T)


def make_norm(shape: Architecture) -> nn.Module:
    return (nn.RMSNorm if shape.norm == "rms" else nn.LayerNorm)(shape.width, shape.norm_epsilon)


class SelfAttention(nn.Module):
    def __init__(self, shape: Architecture) -> None:
        super().__init__()
        self.norm = make_norm(shape)
        self.output = Linear(shape.inner_width, shape.width)
        self.query_key_value = Linear(shape.width, 3 * shape.inner_width)

    def forward(self, x: Tensor, mix: Mixer) -> Tensor:
        output: Tensor = self.output(mix(self.query_key_value(self.norm(x))))
        return output


class CrossAttention(nn.Module):
    """`key_value` reads the encoder's output, once for all of a sentence's steps."""

    def __init__(self, shape: Architecture) -> None:
        super().__init__()
        self.norm = make_norm(shape)
        self.output = Linear(shape.inner_width, shape.width)
        self.query = Linear(shape.width, shape.inner_width)
        self.key_value = Linear(shape.width, 2 * shape.inner_width)

    def forward(self, x: Tensor, mix: Mixer) -> Tensor:
        output: Tensor = self.output(mix(self.query(self.norm(x))))
        return output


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

    def forward(self, x: Tensor, mix: Mixer, dropout: Dropout) -> Tensor:
        x = dropout.add(x, self.self_attention(x, mix))
        return dropout.add(x, self.feed_forward(x))


class DecoderLayer(nn.Module):
    def __init__(self, shape: Architecture) -> None:
        super().__init__()
        self.self_attention = SelfAttention(shape)
        self.cross_attention = CrossAttention(shape)
        self.feed_forward = FeedForward(shape)

    def forward(self, x: Tensor, past: Mixer, source: Mixer, dropout: Dropout) -> Tensor:
        x = dropout.add(x, self.self_attention(x, past))
        x = dropout.add(x, self.cross_attention(x, source))
        return dropout.add(x, self.feed_forward(x))
