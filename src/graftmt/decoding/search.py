"""Beam search over a batch. A sentence's result does not depend on its batch mates."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from graftmt.decoding.head import Head
from graftmt.network.graphs import run_and_record
from graftmt.network.incremental import IncrementalDecoder
from graftmt.network.layout import Layout
from graftmt.settings import Search
from graftmt.vocabulary.table import Ids

_STEPS_AHEAD = 32  # The least for which the decoder is prepared at a time.
_GPU_STEPS_BETWEEN_LOOKS = 4  # Asking whether the search is over makes the host wait.
_FREE_TOKENS = 4  # A length penalty lets a hypothesis catch up by adding near-certain tokens.
# Of the margin, for a hypothesis whose last piece is a better one's too. They will go on alike.
_REJOINED_SHARE = 0.3
_WORTH_DROPPING = 0.3  # The share of finished sentences at which a CPU drops them from the batch.


@dataclass(frozen=True)
class Hypothesis:
    ids: Ids  # Without the end mark.
    score: float  # Log-probability over length to the power of the length penalty.
    cut: bool  # It reached its length limit before it ended.
    pivot: str | None = None  # The text that a cascade went through.


class BeamSearch:
    """Each step keeps the K best continuations; those that end leave the beam for the n-best list.

    A sentence is done when no live hypothesis would enter that list even with a few free tokens.
    With a `margin`, hypotheses that trail their step's best by more nats than that are dropped.
    """

    def __init__(
        self,
        decoder: IncrementalDecoder,
        head: Head,
        opening: Sequence[int],
        end: int,
        limits: Tensor,
        settings: Search,
        margin: float = math.inf,
    ) -> None:
        self._decoder, self._head, self._end = decoder, head, end
        self._opening, self._lead = opening, len(opening) - 1
        self._settings, self._margin = settings, margin
        count, longest, device = len(limits), int(limits.max()), decoder.network.device
        self._sentences = torch.arange(count, device=device)
        self._limits = limits.to(device)  # The most tokens for each sentence, end mark included.
        self._scores = torch.full((count, settings.beam), -math.inf, device=device)
        self._scores[:, 0] = 0.0
        self._last = torch.full((count, settings.beam), opening[-1], device=device)
        self._tokens = torch.full((count, settings.beam, longest), -1, device=device)
        self._best_scores = torch.full((count, settings.n_best), -math.inf, device=device)
        self._best_tokens = torch.full((count, settings.n_best, longest), -1, device=device)

    def run(self) -> list[list[Hypothesis]]:
        """Each sentence's hypotheses, best first."""
        results: list[list[Hypothesis]] = [[] for _ in self._sentences]
        for row in self._opening[:-1]:
            self._decoder.prepare(self._sentences, 1)
            self._decoder.step(torch.full_like(self._last, row), self._layout())
        while len(alive := self._retire(results)):
            done = int(self._decoder.position) - self._lead
            steps = min(max(_STEPS_AHEAD, done), self._tokens.shape[2] - done)
            self._decoder.prepare(alive, steps)
            (self._advance_on_gpu if alive.is_cuda else self._advance_on_cpu)(steps)
        return results

    def _advance_on_cpu(self, steps: int) -> None:
        for _ in range(steps):
            self._step(self._layout())
            if int(self._alive().sum()) <= (1 - _WORTH_DROPPING) * len(self._scores):
                return

    def _advance_on_gpu(self, steps: int) -> None:
        layout = self._layout()
        with torch.cuda.device(self._scores.device):  # Graphs belong to the current device.
            replay = run_and_record(lambda: self._step(layout))
            for step in range(1, steps):
                if step % _GPU_STEPS_BETWEEN_LOOKS == 0 and not self._alive().any():
                    return
                replay()

    def _layout(self) -> Layout:
        """A GPU works on dead hypotheses too, so that its shapes stay fixed."""
        if self._scores.is_cuda:
            return Layout.dense(torch.ones_like(self._scores, dtype=torch.bool))
        return Layout.packed(self._scores > -math.inf)

    def _step(self, layout: Layout) -> None:
        """Lengthen every live hypothesis by one token. In place, with no wait for the device."""
        beam = self._settings.beam
        gains, pieces = self._head.best(self._decoder.step(self._last, layout), beam)
        length = self._decoder.position - self._lead
        totals = self._scores[:, :, None] + layout.grid(gains)
        scores, chosen = totals.flatten(1).topk(beam)
        last, parents = layout.grid(pieces).flatten(1).gather(1, chosen), chosen // beam
        tokens = _select(self._tokens, parents).index_copy_(2, length - 1, last[:, :, None])

        ranks = scores / length**self._settings.length_penalty
        ended = (last == self._end) | (length >= self._limits[:, None])
        candidates = torch.cat([self._best_scores, ranks.masked_fill(~ended, -math.inf)], 1)
        best_scores, best = candidates.topk(self._settings.n_best)
        self._best_tokens.copy_(_select(torch.cat([self._best_tokens, tokens], 1), best))
        self._best_scores.copy_(best_scores)

        hopes = scores / (length + _FREE_TOKENS) ** self._settings.length_penalty
        promising = (~ended & (hopes > best_scores[:, -1:])).any(1, keepdim=True)
        rejoined = (last[:, :, None] == last[:, None]).tril(-1).any(2)
        margins = torch.where(rejoined, _REJOINED_SHARE * self._margin, self._margin)
        dropped = ended | ~promising | (scores < scores[:, :1] - margins)
        self._scores.copy_(scores.masked_fill(dropped, -math.inf))
        self._tokens.copy_(tokens)
        self._last.copy_(last)
        self._decoder.reorder(parents)

    def _alive(self) -> Tensor:
        return (self._scores > -math.inf).any(1)

    def _retire(self, results: list[list[Hypothesis]]) -> Tensor:
        """Move finished sentences into `results`, and give the others' places in the batch."""
        alive = self._alive()
        finished = zip(
            self._sentences[~alive].tolist(),
            self._best_scores[~alive].tolist(),
            self._best_tokens[~alive].int().cpu().numpy(),
            strict=True,
        )
        for sentence, scores, rows in finished:
            results[sentence] = [
                Hypothesis(
                    row[(row >= 0) & (row != self._end)], score, not np.any(row == self._end)
                )
                for score, row in zip(scores, rows, strict=True)
                if score > -math.inf
            ]
        kept = alive.nonzero().squeeze(1)
        self._sentences, self._limits = self._sentences[kept], self._limits[kept]
        self._scores, self._last = self._scores[kept], self._last[kept]
        self._tokens = self._tokens[kept]
        self._best_scores, self._best_tokens = self._best_scores[kept], self._best_tokens[kept]
        return kept


def _select(tokens: Tensor, hypotheses: Tensor) -> Tensor:
    return tokens.gather(1, hypotheses[:, :, None].expand(-1, -1, tokens.shape[2]))
