"""Muon: momentum, made orthogonal, for a network's weight matrices."""

import math
from collections import defaultdict
from collections.abc import Sequence

import torch
from torch import Tensor

_MOMENTUM = 0.9  # The usual 0.95 is about 1.5 BLEU behind after 300 steps.
_NEWTON_SCHULZ, _ITERATIONS = (3.4445, -4.7750, 2.0315), 5
_CPU_STACK = 1 << 19  # Weights at a time, which then stay in the cache through a whole step.


class Muon:
    """Unlike torch's, it stacks matrices of one shape, since each alone is too small to be fast.

    A matrix is made orthogonal in blocks of at most `rows` rows, at a cost in proportion to that
    number.
    """

    def __init__(self, weights: Sequence[Tensor], dtype: torch.dtype, rows: int) -> None:
        self._weights, self._dtype, self._rows = weights, dtype, rows
        by_shape: dict[torch.Size, list[int]] = defaultdict(list)
        for index, weight in enumerate(weights):
            by_shape[weight.shape].append(index)
        self._stacks: list[list[int]] = []
        for shape, alike in by_shape.items():
            size = len(alike) if weights[0].is_cuda else max(_CPU_STACK // shape.numel(), 1)
            self._stacks += [alike[start : start + size] for start in range(0, len(alike), size)]
        self.momenta = [torch.zeros_like(weight) for weight in weights]

    def step(
        self, gradients: Sequence[Tensor], excess: Tensor, rate: float, weight_decay: float
    ) -> None:
        """Follow `gradients / excess`. The gradients are overwritten."""
        for stack in self._stacks:
            lists = self._weights, self.momenta, gradients
            weights, momenta, ahead = ([each[index] for index in stack] for each in lists)
            height, width = weights[0].shape
            torch._foreach_div_(ahead, excess)
            torch._foreach_lerp_(momenta, ahead, 1 - _MOMENTUM)
            torch._foreach_lerp_(ahead, momenta, _MOMENTUM)
            update = weights[0].new_empty(len(stack), height, width, dtype=self._dtype)
            torch._foreach_copy_(update.unbind(), ahead)
            blocks = update.view(-1, math.gcd(min(self._rows, width), height), width)
            torch._foreach_copy_(ahead, _orthogonal(blocks).view_as(update).unbind())
            torch._foreach_mul_(weights, 1 - rate * weight_decay)
            # At this scale a step is about as large as AdamW's, so one rate serves both.
            torch._foreach_add_(weights, ahead, alpha=-rate * 0.2 * width**0.5)


def _orthogonal(x: Tensor) -> Tensor:
    """Bring every singular value of each block near to 1."""
    x = x * (torch.linalg.vector_norm(x, dim=(1, 2), keepdim=True) + 1e-12).reciprocal()
    a, b, c = _NEWTON_SCHULZ
    for _ in range(_ITERATIONS):
        gram = x @ x.mT
        factor = torch.baddbmm(gram, gram, gram, beta=b, alpha=c)
        factor.diagonal(dim1=1, dim2=2).add_(a)
        x = factor @ x
    return x
