"""Cutting a list of sentences into batches of similar length."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

Indices = NDArray[np.int64]


def batches_by_length(lengths: NDArray[np.integer], tokens: int) -> Iterator[Indices]:
    """Indices of batches that hold at most `tokens` once padded, or else a single sentence."""
    order = np.argsort(-lengths, kind="stable")
    start = 0
    while start < len(order):
        size = max(tokens // max(int(lengths[order[start]]), 1), 1)
        yield order[start : start + size]
        start += size
