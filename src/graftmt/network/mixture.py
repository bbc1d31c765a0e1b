"""Soft embeddings: one network's distributions over pieces, as another network's input.

Like the loss, they never hold all the probabilities at once.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from graftmt.network.loss import chunks_of
from graftmt.network.transformer import Transformer
from graftmt.settings import Correction

_ADDED = {"add-1": 1.0, "add-0.5": 0.5}


class Vectors(NamedTuple):
    """For each candidate, its row of the writer's output layer, and the reader's embedding."""

    outputs: Tensor  # [C, D]
    meanings: Tensor  # [C, D']


@dataclass(frozen=True)
class Candidates:
    """Pieces that the writer may write, each with the rows that spell it for the reader."""

    rows: Tensor  # [C]
    spellings: Tensor  # One after another.
    starts: Tensor  # [C], in `spellings`.

    def vectors(self, writer: Transformer, reader: Transformer) -> Vectors:
        means = functional.embedding_bag(self.spellings, reader.embedding, self.starts, sparse=True)
        return Vectors(writer.output_rows(self.rows), means)


@dataclass(frozen=True)
class Seam:
    """The places in a batch at which the two networks cut the pivot text into the same piece."""

    written: Tensor  # [M], among the writer's decoder states.
    read: Tensor  # [M], among the reader's encoder inputs.
    chosen: Tensor  # [M]: that piece's place among the candidates.
    alpha: float
    correction: Correction

    def softened(self, embedded: Tensor, scale: float, states: Tensor, *blocks: Vectors) -> Tensor:
        """The reader's embeddings [N, D'], with a mixture at each of these places.

        The candidates come in blocks, of which only the first gets a gradient.
        """
        rest = (tensor for block in blocks[1:] for tensor in block)
        mixed = _Mixture.apply(self, states.index_select(0, self.written), *blocks[0], *rest)  # type: ignore[no-untyped-call]
        return embedded.index_copy(0, self.read, mixed * scale)

    def distributions(self, states: Tensor, outputs: Tensor) -> Iterator[tuple[slice, Tensor]]:
        for chunk in chunks_of(states, len(outputs)):
            logits = states[chunk] @ outputs.T
            yield chunk, sharpened(logits, self.chosen[chunk], self.alpha, self.correction)


def sharpened(logits: Tensor, chosen: Tensor, alpha: float, correction: Correction) -> Tensor:
    """Probabilities [M, C] to the power `alpha`, normalised. It may overwrite the logits.

    Where the `chosen` piece is not the likeliest, a correction first makes it so.
    """
    if correction != "none":
        logits, chosen = logits.log_softmax(1), chosen[:, None]
        own, top = logits.gather(1, chosen), logits.amax(1, keepdim=True)
        if correction == "exc":
            raised = top
            logits.scatter_(1, logits.argmax(1, keepdim=True), own)
        elif correction == "eq-1":
            raised = torch.zeros_like(own)
        else:
            raised = (own.exp() + _ADDED[correction]).log()
        logits.scatter_(1, chosen, torch.where(own < top, raised, own))
    return (logits if alpha == 1 else logits.mul_(alpha)).softmax(1)


class _Mixture(torch.autograd.Function):
    """Works each chunk's distributions out again for the gradient, rather than keep them.

    To the gradient, a correction is a constant that was added to a logit.
    """

    @staticmethod
    def forward(ctx: Any, seam: Seam, states: Tensor, *blocks: Tensor) -> Tensor:
        outputs, meanings = (
            torch.cat(parts) if len(parts) > 1 else parts[0]
            for parts in (blocks[::2], blocks[1::2])
        )
        mixed = meanings.new_empty(len(states), meanings.shape[1])
        for chunk, chances in seam.distributions(states, outputs):
            torch.mm(chances, meanings, out=mixed[chunk])
        ctx.seam, ctx.trained, ctx.frozen_tensors = seam, len(blocks[0]), len(blocks) - 2
        ctx.save_for_backward(states, outputs, meanings, mixed)
        return mixed

    @staticmethod
    def backward(ctx: Any, *upstream: Tensor) -> tuple[Tensor | None, ...]:
        (states, outputs, meanings, mixed), trained = ctx.saved_tensors, ctx.trained
        by_states = torch.empty_like(states)
        by_outputs, by_meanings = (torch.zeros_like(each[:trained]) for each in (outputs, meanings))
        for chunk, chances in ctx.seam.distributions(states, outputs):
            by_mixed = upstream[0][chunk]
            by_meanings.addmm_(chances[:, :trained].T, by_mixed)
            average = (by_mixed * mixed[chunk]).sum(1, keepdim=True)
            by_logits = (by_mixed @ meanings.T).sub_(average).mul_(chances)
            torch.mm(by_logits, outputs, out=by_states[chunk])
            by_outputs.addmm_(by_logits[:, :trained].T, states[chunk])
        alpha, frozen = ctx.seam.alpha, [None] * ctx.frozen_tensors
        return None, by_states.mul_(alpha), by_outputs.mul_(alpha), by_meanings, *frozen
