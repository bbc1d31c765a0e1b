"""The decoder, one token at a time, for K hypotheses of each of B sentences.

Keys and values stay where they were written, and each hypothesis knows its ancestors' places. So
reordering a beam moves that small record, and never the cache.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator
from functools import partial

import torch
from torch import Tensor

from graftmt.network.attention import Grid, Lists, Mixer
from graftmt.network.heads import Heads
from graftmt.network.layout import Layout, Tokens
from graftmt.network.transformer import Memory, Transformer


class IncrementalDecoder(ABC):
    def __init__(self, network: Transformer, memory: Memory, beam: int) -> None:
        self.network, self.beam = network, beam
        self.position = torch.zeros(1, dtype=torch.long, device=network.device)
        self._ancestry = memory.bias.new_zeros(len(memory.bias), beam, 0)  # [B, K, places]

    @abstractmethod
    def prepare(self, sentences: Tensor, steps: int) -> None:
        """Keep only these sentences, for at most `steps` more steps before the next call."""

    def step(self, tokens: Tensor, layout: Layout) -> Tensor:
        """Feed each hypothesis its last token [B, K], and give the states [N, D] of its rows."""
        inputs, positions = Tokens(layout.rows(tokens), layout), self.position.expand(self.beam)
        states = self.network.decode(inputs, positions, self._mixers(layout))
        self.position += 1
        return states

    def reorder(self, parents: Tensor) -> None:
        """Let each hypothesis continue the one that `parents` [B, K] names."""
        ancestry = self._ancestry
        ancestry.copy_(ancestry.gather(1, parents[:, :, None].expand_as(ancestry)))

    @abstractmethod
    def _mixers(self, layout: Layout) -> Iterator[tuple[Mixer, Mixer]]:
        """Give this step's tokens their places, and each layer its attention."""


class ListDecoder(IncrementalDecoder):
    """For a CPU. Only live hypotheses cost anything, and each reads a list of its ancestors."""

    def __init__(self, network: Transformer, memory: Memory, beam: int) -> None:
        super().__init__(network, memory, beam)
        self._ancestry, real = self._ancestry.long(), memory.layout.real
        self._sources = [
            self._by_head(rows).to(torch.float32, memory_format=torch.contiguous_format, copy=True)
            for rows in network.keys_values(memory)
        ]
        self._source_places = memory.layout.grid(torch.arange(len(memory.states)))
        self._source_lengths, self._source_bias = real.sum(1), memory.bias[:, 0]
        self._caches, self._used = [each[:, :, :0] for each in self._sources], 0
        self._growth = len(memory.states) * min(beam, 2)  # About what a search needs.

    def prepare(self, sentences: Tensor, steps: int) -> None:
        self._ancestry = self._ancestry[sentences]
        self._source_lengths = self._source_lengths[sentences]
        longest = int(self._source_lengths.max())
        self._source_places = self._source_places[sentences, :longest]
        self._source_bias = self._source_bias[sentences, :, :longest]

    def _mixers(self, layout: Layout) -> Iterator[tuple[Mixer, Mixer]]:
        shape, (count, _, length) = self.network.shape, self._ancestry.shape
        sentences = layout.rows(torch.arange(count)[:, None].expand(-1, self.beam))
        new = layout.grid(self._allot(len(sentences)))
        self._ancestry = torch.cat([self._ancestry, new[:, :, None]], 2)
        positions = torch.arange(length + 1)
        bias = self.network.decoder.position_bias(self.position, positions, torch.float32)
        past = Lists(shape, layout.rows(self._ancestry), self._caches[0].shape[2], bias[:, :, 0])
        places, padding = self._source_places[sentences], self._source_bias[sentences]
        source = Lists(shape, places, self._sources[0].shape[2], padding)

        def remember(cache: Tensor, projected: Tensor) -> Tensor:
            queries, keys_values = projected.tensor_split([shape.inner_width], 1)
            cache[:, :, self._used - len(projected) : self._used] = self._by_head(keys_values)
            return past.mix(cache, queries)

        for cache, table in zip(self._caches, self._sources, strict=True):
            yield partial(remember, cache), partial(source.mix, table)

    def _allot(self, count: int) -> Tensor:
        """The next free places in the caches."""
        used, self._used = self._used, self._used + count
        if self._used > self._caches[0].shape[2]:
            size = self._used + max(self._growth, used // 2)
            for index, old in enumerate(self._caches):
                self._caches[index] = old.new_empty(2, old.shape[1], size, old.shape[3])
                self._caches[index][:, :, :used] = old[:, :, :used]
        return torch.arange(used, self._used)

    def _by_head(self, keys_values: Tensor) -> Tensor:
        """[N, 2 * H * W] to [2, H, N, W]."""
        heads = torch.unflatten(keys_values, 1, (2, self.network.shape.heads, -1))
        return heads.permute(1, 2, 0, 3)


class MaskDecoder(IncrementalDecoder):
    """For a GPU. A sentence's cache has K places for each step, of which a mask shows ancestors.

    Between calls of `prepare`, shapes are fixed and all work is in place, so that a CUDA graph can
    replay it.
    """

    def __init__(self, network: Transformer, memory: Memory, beam: int) -> None:
        super().__init__(network, memory, beam)
        self._sources = list(
            map(Heads(network.shape, memory.layout).split, network.keys_values(memory))
        )
        self._source_bias = memory.bias
        self._caches = [each[:, :, :, :0] for each in self._sources]

    def prepare(self, sentences: Tensor, steps: int) -> None:
        self._sources = [each[:, sentences] for each in self._sources]
        self._source_bias = self._source_bias[sentences]
        pad, more = torch.nn.functional.pad, steps * self.beam
        used = int(self.position) * self.beam
        for index, old in enumerate(self._caches):
            self._caches[index] = pad(old[:, sentences, :, :used], (0, 0, 0, more))
        self._ancestry = pad(self._ancestry[sentences, :, :used], (0, more), value=-math.inf)

    def _mixers(self, layout: Layout) -> Iterator[tuple[Mixer, Mixer]]:
        shape, ancestry = self.network.shape, self._ancestry
        every = torch.arange(ancestry.shape[2], device=ancestry.device)
        places = self.position * self.beam + every[: self.beam]
        ancestry.scatter_(2, places[:, None].expand(len(ancestry), -1, -1), 0.0)
        bias = self.network.decoder.position_bias(self.position, every // self.beam, ancestry.dtype)
        past = Grid(shape, layout, ancestry[:, None] + bias)
        source = Grid(shape, layout, self._source_bias)

        def remember(cache: Tensor, projected: Tensor) -> Tensor:
            heads = past.heads.split(projected)
            keys, values = cache.index_copy_(3, places, heads[1:])
            return past.mix(heads[0], keys, values)

        for cache, table in zip(self._caches, self._sources, strict=True):
            yield partial(remember, cache), source.across(table)


def start_decoding(network: Transformer, memory: Memory, beam: int) -> IncrementalDecoder:
    return (ListDecoder if network.device.type == "cpu" else MaskDecoder)(network, memory, beam)
