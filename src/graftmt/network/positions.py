"""The two ways of telling a Transformer where a token stands."""

import math

import torch
from torch import Tensor


def sinusoids(positions: Tensor, width: int) -> Tensor:
    """M2M-100's encoding [L, D] of positions [L]: sines, then cosines, counted from 2."""
    half = width // 2
    frequencies = torch.arange(half, device=positions.device) * (-math.log(10_000) / (half - 1))
    angles = (positions[:, None] + 2) * frequencies.exp()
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
