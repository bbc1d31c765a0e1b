"""The decoder, one token at a time."""

import math
from functools import partial

import torch
from torch import Tensor

from graftmt.network.layers import KeysValues
from graftmt.network.layout import Layout, Tokens
from graftmt.network.transformer import Memory, Transformer


class IncrementalDecoder:
    """Decodes K hypotheses for each of B sentences.

    A sentence's hypotheses share one cache, with K places for each step, and each sees only its
    ancestors' places. So reordering a beam moves a small mask, and never the keys and values.
    `step` and `reorder` work in place, which lets a CUDA graph replay them.
    """

    def __init__(self, network: Transformer, memory: Memory, beam: int) -> None:
        self.network, self.memory, self.beam = network, memory, beam
        sentences, device = len(memory.bias), network.device
        self.position = torch.zeros(1, dtype=torch.long, device=device)
        self._hypotheses = torch.arange(beam, device=device)
        self._caches = [keys_values[:, :, :, :0] for keys_values in memory.keys_values]
        self._ancestry = memory.bias.new_zeros(sentences, beam, 0)  # 0 shows, -inf hides.

    def resize(self, sentences: Tensor, steps: int) -> None:
        """Keep only these sentences, and make room for `steps` steps in all."""
        used, places = int(self.position) * self.beam, steps * self.beam
        if len(sentences) < len(self.memory.bias):
            kept = [both.index_select(1, sentences) for both in self.memory.keys_values]
            self.memory = Memory(kept, self.memory.bias[sentences])
        for index, old in enumerate(self._caches):
            # A GPU reads the whole cache at each step, so it must hold no stray NaN.
            allocate = old.new_zeros if old.is_cuda else old.new_empty
            new = allocate((2, len(sentences), old.shape[2], places, old.shape[4]))
            torch.index_select(old[:, :, :, :used], 1, sentences, out=new[:, :, :, :used])
            self._caches[index] = new
        ancestry = self._ancestry.new_full((len(sentences), self.beam, places), -math.inf)
        ancestry[:, :, :used] = self._ancestry[sentences, :, :used]
        self._ancestry = ancestry

    def step(self, tokens: Tensor, layout: Layout) -> Tensor:
        """Feed each hypothesis its last token [B, K], and give the states [N, D] of live ones."""
        places = self.position * self.beam + self._hypotheses
        self._ancestry.scatter_(2, places[:, None].expand(len(tokens), -1, -1), 0.0)
        span = self._ancestry.shape[2] if tokens.is_cuda else int(places[-1]) + 1
        key_positions = torch.arange(span, device=tokens.device) // self.beam
        bias = self._ancestry[:, None, :, :span] + self.network.decoder.position_bias(
            self.position, key_positions, self._ancestry.dtype
        )
        states = self.network.decode(
            Tokens(layout.rows(tokens), layout),
            self.position.expand(self.beam),
            bias,
            self.memory,
            caches=[partial(_extend, cache, places, span) for cache in self._caches],
        )
        self.position += 1
        return states

    def reorder(self, parents: Tensor) -> None:
        """Let each hypothesis continue the one that `parents` [B, K] names."""
        ancestry = self._ancestry
        ancestry.copy_(ancestry.gather(1, parents[:, :, None].expand_as(ancestry)))


def _extend(cache: KeysValues, places: Tensor, span: int, new: KeysValues) -> KeysValues:
    if cache.is_cuda:
        return cache.index_copy_(3, places, new)
    cache[:, :, :, span - len(places) : span] = new
    return cache[:, :, :, :span]
