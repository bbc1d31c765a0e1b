"""Dropout that is cheap on a CPU, where drawing fresh masks costs more than the layers."""

import random
import zlib
from functools import lru_cache

import torch
from torch import Tensor
from torch.nn import functional

_POOL_SIZE = 1 << 20


class Dropout:
    """One forward pass's dropout. A CPU cuts its masks from a fixed pool, at seeded offsets."""

    def __init__(self, rate: float, seed: int = 0) -> None:
        self._rate, self._seed, self._draws = rate, seed, 0

    def fork(self, name: object) -> "Dropout":
        """A dropout whose masks depend on `name` alone, so that a layer can be run again."""
        return (
            Dropout(self._rate, zlib.crc32(f"{self._seed} {name}".encode())) if self._rate else self
        )

    def __call__(self, x: Tensor) -> Tensor:
        if not self._rate or x.is_cuda:
            return functional.dropout(x, self._rate) if self._rate else x
        return x * self._mask(x)

    def add(self, residual: Tensor, branch: Tensor) -> Tensor:
        """`residual + dropout(branch)`, in one pass over memory where that is possible."""
        if not self._rate or branch.is_cuda:
            return residual + self(branch)
        return torch.addcmul(residual, branch, self._mask(branch))

    def _mask(self, like: Tensor) -> Tensor:
        pool = _mask_pool(self._rate, like.dtype, like.numel() // _POOL_SIZE + 2)
        self._draws += 1
        offset = random.Random(self._seed * 64 + self._draws).randrange(_POOL_SIZE)
        return pool[offset : offset + like.numel()].view(like.shape)


NO_DROPOUT = Dropout(0.0)


@lru_cache(maxsize=8)
def _mask_pool(rate: float, dtype: torch.dtype, blocks: int) -> Tensor:
    uniform = torch.rand(blocks * _POOL_SIZE, generator=torch.Generator().manual_seed(0))
    return ((uniform >= rate) / (1 - rate)).to(dtype)
