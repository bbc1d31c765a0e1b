"""The encoder-decoder that every model runs on, home-trained or imported."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.utils.checkpoint import checkpoint

from graftmt.network.architecture import Architecture
from graftmt.network.attention import Grid, Mixer, bias_dtype
from graftmt.network.dropout import NO_DROPOUT, Dropout
from graftmt.network.heads import Heads
from graftmt.network.layers import CrossAttention, DecoderLayer, EncoderLayer, Linear, make_norm
from graftmt.network.layout import Layout, Tokens
from graftmt.network.positions import relative_buckets, sinusoids

TABLES = ("embedding", "head", "output_bias")  # The weights that have one row for each piece.
FACTORS = (".up", ".down")  # How the names of an adapter's weights end.

_BIAS_COLUMNS = 16  # All but one are zero: matrix kernels want their sizes aligned.


@dataclass(frozen=True)
class Memory:
    """What the decoder needs of the source."""

    states: Tensor  # [N, D]
    layout: Layout
    bias: Tensor  # [B, 1, 1, S]


class Stack(nn.Module):
    """The encoder's or the decoder's layers, with their positions and closing norm."""

    def __init__(self, shape: Architecture, layers: Sequence[nn.Module], causal: bool) -> None:
        super().__init__()
        self.shape, self.causal = shape, causal
        self.layers = nn.ModuleList(layers)
        self.norm = nn.Identity() if shape.post_norm else make_norm(shape)
        self.embedding_norm = make_norm(shape) if shape.embedding_norm else nn.Identity()
        self.relative_bias = self.positions = None
        if shape.positions == "learned":
            self.positions = nn.Parameter(torch.empty(shape.longest, shape.width))
        if shape.positions == "relative":
            self.relative_bias = nn.Parameter(torch.empty(shape.relative_buckets, shape.heads))

    def add_positions(self, embedded: Tensor, layout: Layout, positions: Tensor) -> Tensor:
        """`positions` [L] are those of the grid's columns."""
        if self.shape.positions == "relative":
            return embedded
        table = self.position_table(positions).to(embedded.dtype)
        placed = embedded + table[layout.rows(layout.columns.expand_as(layout.real))]
        normed: Tensor = self.embedding_norm(placed)
        return normed

    def position_table(self, positions: Tensor) -> Tensor:
        if self.positions is None:
            return sinusoids(positions, self.shape.width, marian=self.shape.positions == "marian")
        return self.positions[positions.clamp(max=self.shape.longest - 1)]

    def position_bias(self, queries: Tensor, keys: Tensor, dtype: torch.dtype) -> Tensor:
        """The attention bias [1, H or 1, queries, keys] between two lists of positions."""
        offsets = keys - queries[:, None]
        if self.relative_bias is None:
            bias = offsets.new_zeros(1, *offsets.shape, dtype=dtype)
        else:
            count, distance = self.shape.relative_buckets, self.shape.relative_distance
            buckets = relative_buckets(offsets, count, distance, both_ways=not self.causal)
            bias = functional.embedding(buckets, self.relative_bias.to(dtype)).permute(2, 0, 1)
        bias = bias.contiguous()[None]
        return bias.masked_fill(offsets > 0, -math.inf) if self.causal else bias


class Transformer(nn.Module):
    """Build one with `random` or `from_weights`. Dropout is an argument, not a mode."""

    def __init__(self, shape: Architecture, rows: int) -> None:
        super().__init__()
        self.shape = shape
        self.recomputes = False  # Whether layers run again in the backward pass, to save memory.
        self.embedding = nn.Parameter(torch.empty(rows, shape.width))
        self.head = None if shape.tied_output else nn.Parameter(torch.empty(rows, shape.width))
        self.output_bias = nn.Parameter(torch.empty(rows, 1)) if shape.output_bias else None
        encoder_layers = [EncoderLayer(shape) for _ in range(shape.encoder_layers)]
        decoder_layers = [DecoderLayer(shape) for _ in range(shape.decoder_layers)]
        self.encoder = Stack(shape, encoder_layers, causal=False)
        self.decoder = Stack(shape, decoder_layers, causal=True)

    @classmethod
    def random(cls, shape: Architecture, rows: int, seed: int) -> "Transformer":
        network = cls(shape, rows)
        generator = torch.Generator().manual_seed(seed)
        for name, weight in network.named_parameters():
            if weight.ndim == 2:
                gain = 1.0 if name in TABLES else 0.5
                nn.init.normal_(weight, std=gain * weight.shape[1] ** -0.5, generator=generator)
        return network

    @classmethod
    def from_weights(cls, shape: Architecture, weights: Mapping[str, Tensor]) -> "Transformer":
        """A network on these very tensors, not on copies."""
        network = cls(shape, len(weights["embedding"]))
        for name, weight in weights.items():
            if name.endswith(FACTORS):
                linear, _, factor = name.rpartition(".")
                setattr(network.get_submodule(linear), factor, nn.Parameter(weight))
        network.load_state_dict(weights, assign=True)
        return network

    def converted(
        self, device: torch.device, dtype: torch.dtype, copy: bool = False
    ) -> "Transformer":
        """A second network. Without `copy`, it shares the weights that need no conversion."""
        weights = {
            name: weight.to(device, dtype, copy=copy) for name, weight in self.state_dict().items()
        }
        return self.from_weights(self.shape, weights)

    @property
    def device(self) -> torch.device:
        return self.embedding.device

    @property
    def output_table(self) -> Tensor:
        return self.embedding if self.head is None else self.head

    def output_rows(self, rows: Tensor) -> Tensor:
        """Their product with the decoder's states gives the logits. A bias is one more column."""
        found = look_up(self.output_table, rows)
        if self.output_bias is None:
            return found
        bias = look_up(self.output_bias, rows)
        for part in filter(lambda each: each.requires_grad, (found, bias)):
            part.register_hook(Tensor.contiguous)  # A CPU adds no other sparse bfloat16 tensors.
        return torch.cat([found, functional.pad(bias, (0, _BIAS_COLUMNS - 1))], 1)

    @property
    def linears(self) -> dict[str, Linear]:
        return {name: part for name, part in self.named_modules() if isinstance(part, Linear)}

    @property
    def adapting(self) -> bool:
        """Whether it holds the factors of an adapter in training."""
        return any(linear.up is not None for linear in self.linears.values())

    def matrices(self) -> list[nn.Parameter]:
        return [w for linear in self.linears.values() for w in linear.parameters() if w.ndim == 2]

    def embed(self, ids: Tensor) -> Tensor:
        return look_up(self.embedding, ids) * self.shape.embedding_scale

    def encode(self, embedded: Tensor, layout: Layout, dropout: Dropout = NO_DROPOUT) -> Memory:
        """Read a source's embeddings [N, D], which need not be those of single pieces."""
        positions, dtype = layout.columns, bias_dtype(embedded)
        padding = torch.where(layout.real, 0.0, -math.inf).to(dtype)[:, None, None]
        bias = self.encoder.position_bias(positions, positions, dtype) + padding
        mix = Grid(self.shape, layout, bias).within
        x = dropout(self.encoder.add_positions(embedded, layout, positions))
        for index, layer in enumerate(self.encoder.layers):
            x = self._run(layer, ("encoder", index), dropout, x, mix)
        return Memory(self.encoder.norm(x), layout, padding)

    def keys_values(self, memory: Memory) -> Iterator[Tensor]:
        """The source as each decoder layer reads it [N, 2 * H * W], one layer at a time."""
        readers = (part for part in self.decoder.modules() if isinstance(part, CrossAttention))
        return (reader.key_value(memory.states) for reader in readers)

    def decode(
        self,
        inputs: Tokens,
        positions: Tensor,
        mixers: Iterable[tuple[Mixer, Mixer]],
        dropout: Dropout = NO_DROPOUT,
    ) -> Tensor:
        """The states [N, D] that predict each input's successor.

        Each layer has two `mixers`, which read the target so far and the source.
        """
        x = dropout(self.decoder.add_positions(self.embed(inputs.ids), inputs.layout, positions))
        for index, (layer, both) in enumerate(zip(self.decoder.layers, mixers, strict=True)):
            x = self._run(layer, ("decoder", index), dropout, x, *both)
        states: Tensor = self.decoder.norm(x) * self.shape.output_scale
        if self.output_bias is not None:
            return functional.pad(states, (0, _BIAS_COLUMNS), value=1.0)
        return states

    def forward(
        self,
        source: Tokens,
        inputs: Tokens,
        dropout: Dropout = NO_DROPOUT,
        embedded: Tensor | None = None,
    ) -> Tensor:
        """Teacher forcing: the states [N, D] for whole decoder inputs.

        `embedded` [N, D] stands in for the embeddings of the source's pieces.
        """
        embedded = self.embed(source.ids) if embedded is None else embedded
        memory = self.encode(embedded, source.layout, dropout)
        shape, layout, positions = self.shape, inputs.layout, inputs.layout.columns
        causal = self.decoder.position_bias(positions, positions, memory.bias.dtype)
        past, across = Grid(shape, layout, causal).within, Grid(shape, layout, memory.bias).across
        sources = map(Heads(shape, memory.layout).split, self.keys_values(memory))
        return self.decode(inputs, positions, ((past, across(each)) for each in sources), dropout)

    def _run(self, layer: nn.Module, name: object, dropout: Dropout, *inputs: object) -> Tensor:
        def run() -> Tensor:
            output: Tensor = layer(*inputs, dropout.fork(name))
            return output

        if self.recomputes and torch.is_grad_enabled():
            # The first input tells `checkpoint` which device's random state to restore.
            output: Tensor = checkpoint(lambda _: run(), inputs[0], use_reentrant=False)
            return output
        return run()


def look_up(table: Tensor, rows: Tensor) -> Tensor:
    """Rows of a table. Its gradient is sparse, since a batch touches a sliver of a large one."""
    return functional.embedding(rows, table, sparse=True)
