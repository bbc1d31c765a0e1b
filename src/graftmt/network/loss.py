"""Losses over the output layer, which never hold all the logits at once.

Losses are in nats. The output layer's first `intruders` columns are pieces that
the direction may not write: they take part in the softmax, and their target is zero.
"""

from dataclasses import dataclass
from typing import Any, Protocol

import torch
from torch import Tensor

_CPU_CHUNK, _GPU_CHUNK = 1 << 22, 1 << 28  # Logits at a time: a CPU's should stay in its cache.
_TINY = 1e-30


class Target(Protocol):
    def loss_and_gradient(self, logits: Tensor, tokens: slice) -> tuple[Tensor, Tensor]:
        """Some tokens' losses, and their gradient by the logits [tokens, columns]."""


@dataclass(frozen=True)
class Labels:
    """Cross-entropy with label smoothing."""

    columns: Tensor  # [tokens]
    smoothing: float
    intruders: int

    def loss_and_gradient(self, logits: Tensor, tokens: slice) -> tuple[Tensor, Tensor]:
        right = self.columns[tokens, None]
        gradient = logits.softmax(1)
        chances = gradient.gather(1, right).float()
        writable = logits[:, self.intruders :]  # Not its `mean`, which copies it to float32.
        lead = logits.gather(1, right) - writable.sum(1, keepdim=True) / writable.shape[1]
        loss = (self.smoothing * lead.float() - (chances + _TINY).log()).squeeze(1)
        _put(gradient, right, chances - (1 - self.smoothing))
        gradient[:, self.intruders :].sub_(self.smoothing / writable.shape[1])
        return loss, gradient


@dataclass(frozen=True)
class Distributions:
    """KL divergence from a teacher's top pieces, with all its other pieces as one more outcome.

    Renormalising the top pieces instead would push down the tail even of a student that equals
    its teacher, and rare words live in the tail.
    """

    columns: Tensor  # [tokens, k]
    probabilities: Tensor  # [tokens, k]
    intruders: int

    def loss_and_gradient(self, logits: Tensor, tokens: slice) -> tuple[Tensor, Tensor]:
        top, wanted = self.columns[tokens], self.probabilities[tokens]
        wanted_tail = (1 - wanted.sum(1, keepdim=True)).clamp(min=0)
        gradient = logits.softmax(1)
        given = gradient.gather(1, top).float()
        _put(gradient, top, torch.zeros_like(given))
        tail = gradient[:, self.intruders :]
        given_tail = tail.sum(1, keepdim=True).float()
        tail *= (1 - wanted_tail / (given_tail + _TINY)).to(tail.dtype)
        _put(gradient, top, given - wanted)
        return _divergence(wanted, given) + _divergence(wanted_tail, given_tail), gradient


def output_loss(
    states: Tensor, trained: Tensor, frozen: Tensor, target: Target, weights: Tensor
) -> Tensor:
    """The weighted loss of states [N, D] under the output rows `trained`, then `frozen`."""
    loss: Tensor = _ChunkedLoss.apply(states, trained, frozen, target, weights)  # type: ignore[no-untyped-call]
    return loss


def chunks_of(states: Tensor, columns: int) -> list[slice]:
    """The states [N, D] whose logits are worked out together."""
    size = max((_GPU_CHUNK if states.is_cuda else _CPU_CHUNK) // columns // 64, 2) * 64
    if states.dtype == torch.float32:  # Its product repacks the whole table for each chunk.
        size = max(size, states.shape[1])
    return [slice(start, start + size) for start in range(0, len(states), size)]


class _ChunkedLoss(torch.autograd.Function):
    """Takes each chunk's gradient while its logits are at hand, and keeps only that."""

    @staticmethod
    def forward(
        ctx: Any, states: Tensor, trained: Tensor, frozen: Tensor, target: Target, weights: Tensor
    ) -> Tensor:
        rows = torch.cat([trained, frozen]) if len(frozen) else trained
        total = states.new_zeros((), dtype=torch.float32)
        by_states, by_rows = torch.empty_like(states), torch.zeros_like(trained)
        weighted = (states * weights[:, None]).to(states.dtype)
        for chunk in chunks_of(states, len(rows)):
            losses, gradient = target.loss_and_gradient(states[chunk] @ rows.T, chunk)
            total += losses @ weights[chunk]
            torch.mm(gradient, rows, out=by_states[chunk])
            by_rows.addmm_(gradient[:, : len(trained)].T, weighted[chunk])
        ctx.save_for_backward(by_states.mul_(weights[:, None]), by_rows)
        return total

    @staticmethod
    def backward(ctx: Any, *upstream: Tensor) -> tuple[Tensor, Tensor, None, None, None]:
        by_states, by_rows = ctx.saved_tensors
        return by_states * upstream[0], by_rows * upstream[0], None, None, None


def _put(table: Tensor, columns: Tensor, values: Tensor) -> None:
    """`scatter_` along rows, which on a CPU would copy a bfloat16 table to float32 and back."""
    rows = torch.arange(len(table), device=table.device)[:, None]
    table[rows, columns] = values.to(table.dtype)


def _divergence(wanted: Tensor, given: Tensor) -> Tensor:
    return (torch.xlogy(wanted, wanted) - wanted * (given + _TINY).log()).sum(1)
