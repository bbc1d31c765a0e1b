"""The settings in which one Transformer differs from another."""

from dataclasses import dataclass
from typing import Literal

from graftmt.settings import Size

Activation = Literal["relu", "gelu", "gelu-tanh", "swish"]


@dataclass(frozen=True)
class Architecture:
    """An encoder-decoder. The defaults are those of graftmt's own models."""

    width: int
    heads: int
    head_width: int
    feed_forward: int
    encoder_layers: int
    decoder_layers: int
    embedding_scale: float
    attention_scale: float
    output_scale: float = 1.0
    norm: Literal["layer", "rms"] = "layer"
    norm_epsilon: float = 1e-5
    post_norm: bool = False  # After each residual sum, and then with no norm to close a stack.
    embedding_norm: bool = False
    biases: bool = False  # In the linear layers.
    activation: Activation = "relu"
    gated: bool = False
    positions: Literal["sinusoid", "marian", "learned", "relative"] = "sinusoid"
    longest: int = 1024  # The positions that are learned, or that other runtimes make room for.
    relative_buckets: int = 32
    relative_distance: int = 128
    tied_output: bool = True
    output_bias: bool = False

    @property
    def inner_width(self) -> int:
        return self.heads * self.head_width


@dataclass(frozen=True)
class Preset:
    architecture: Architecture
    most_pieces: int  # In all of a new model's languages together.


def stock_architecture(width: int, heads: int, feed_forward: int, layers: int) -> Architecture:
    """M2M-100's architecture with zero biases, which transformers and CTranslate2 both run."""
    return Architecture(
        width=width,
        heads=heads,
        head_width=width // heads,
        feed_forward=feed_forward,
        encoder_layers=layers,
        decoder_layers=layers,
        embedding_scale=width**0.5,
        attention_scale=(width // heads) ** -0.5,
    )


PRESETS: dict[Size, Preset] = {
    "tiny": Preset(stock_architecture(128, 4, 512, 4), 8_000),
    "small": Preset(stock_architecture(256, 4, 1024, 4), 16_000),
    "base": Preset(stock_architecture(512, 8, 2048, 6), 60_000),
    "big": Preset(stock_architecture(1024, 16, 4096, 6), 64_000),
}
