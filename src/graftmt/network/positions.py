"""Ways of telling a Transformer where a token stands."""

import math

import torch
from torch import Tensor


def sinusoids(positions: Tensor, width: int, marian: bool = False) -> Tensor:
    """The encoding [L, D] of positions [L]: sines, then cosines.

    M2M-100 counts from 2, and spreads its frequencies a little wider than Marian does.
    """
    half = width // 2
    first, steps = (0, half) if marian else (2, half - 1)
    frequencies = torch.arange(half, device=positions.device) * (-math.log(10_000) / steps)
    angles = (positions[:, None] + first) * frequencies.exp()
    return torch.cat([angles.sin(), angles.cos()], dim=1)


def relative_buckets(offsets: Tensor, buckets: int, distance: int, both_ways: bool) -> Tensor:
    """T5's bucket for each offset (key minus query): exact nearby, logarithmic up to `distance`."""
    if both_ways:
        buckets //= 2
        side, gaps = (offsets > 0) * buckets, offsets.abs()
    else:
        side, gaps = torch.zeros_like(offsets), (-offsets).clamp(min=0)
    exact = buckets // 2
    spread = torch.log(gaps.clamp(min=1) / exact) / math.log(distance / exact) * (buckets - exact)
    return side + torch.where(gaps < exact, gaps, (exact + spread.long()).clamp(max=buckets - 1))
