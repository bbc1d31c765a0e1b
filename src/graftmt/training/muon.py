"""Muon: momentum, made orthogonal, for a network's weight matrices."""

from collections import defaultdict
from collections.abc import Sequence

import torch
from torch import Tensor

_MOMENTUM = 0.95
_NEWTON_SCHULZ = (3.4445, -4.7750, 2.0315)  # Jordan et al.'s quintic, run five times.


class Muon:
    """Unlike torch's, it stacks matrices of one shape, since each alone is too small to be fast.

    A matrix is made orthogonal in blocks of at most `rows` along its shorter side, at a cost in
    proportion to that number.
    """

    def __init__(self, weights: Sequence[Tensor], dtype: torch.dtype, rows: int) -> None:
        self._dtype, self._rows = dtype, rows
        self._groups: dict[torch.Size, list[int]] = defaultdict(list)
        for index, weight in enumerate(weights):
            self._groups[weight.shape].append(index)
        self._weights = weights
        self.momenta = [
            weights[0].new_zeros(len(group), *shape) for shape, group in self._groups.items()
        ]

    def step(self, gradients: Sequence[Tensor], rate: float, weight_decay: float) -> None:
        for (shape, group), momentum in zip(self._groups.items(), self.momenta, strict=True):
            gradient = torch.stack([gradients[index] for index in group])
            momentum.lerp_(gradient, 1 - _MOMENTUM)
            update = _orthogonal(gradient.lerp_(momentum, _MOMENTUM).to(self._dtype), self._rows)
            weights = [self._weights[index] for index in group]
            torch._foreach_mul_(weights, 1 - rate * weight_decay)
            # At this scale a step is about as large as AdamW's, so one rate serves both.
            steps = update.to(torch.float32, memory_format=torch.contiguous_format).unbind()
            torch._foreach_add_(weights, steps, alpha=-rate * 0.2 * max(shape) ** 0.5)


def _orthogonal(matrices: Tensor, rows: int) -> Tensor:
    """Bring every singular value of each block near to 1."""
    if matrices.shape[1] > matrices.shape[2]:
        return _orthogonal(matrices.mT.contiguous(), rows).mT
    a, b, c = _NEWTON_SCHULZ
    x = matrices.view(-1, min(rows, matrices.shape[1]), matrices.shape[2])
    x = x / (torch.linalg.vector_norm(x, dim=(1, 2), keepdim=True) + 1e-12)
    for _ in range(5):
        gram = x @ x.mT
        x = torch.baddbmm(x, torch.baddbmm(gram, gram, gram, beta=b, alpha=c), x, beta=a)
    return x.view_as(matrices)
