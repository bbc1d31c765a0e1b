"""Examples, and the seeded order in which training meets them."""

import math
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import count

import numpy as np

from graftmt.decoding.batching import Indices, batches_by_length
from graftmt.decoding.engine import Predictions
from graftmt.languages import Direction
from graftmt.training.sequences import Sequences
from graftmt.vocabulary.table import Ids

_BATCHES_SORTED_TOGETHER = 32


@dataclass(frozen=True)
class Examples:
    """Sentence pairs in one direction, with a teacher's predictions where it made them."""

    direction: Direction
    sources: Sequences
    targets: Sequences
    teacher: Predictions | None = None

    def __len__(self) -> int:
        return len(self.sources)

    @cached_property
    def sizes(self) -> Ids:
        """What each pair counts for in a batch: the mean of its sides, with the end mark."""
        return (self.sources.lengths + self.targets.lengths) // 2 + 1

    @property
    def batch_tokens(self) -> int:
        """The size of batch that suits so much data: a small corpus needs many small updates."""
        return min(max(round(3 * math.sqrt(self.sizes.sum())), 256), 25_000)


@dataclass(frozen=True)
class Batch:
    """Some of the examples. It is only a list of indices, so a resumed run skips it for free."""

    examples: Examples
    indices: Indices

    @property
    def target_tokens(self) -> int:
        return int(self.examples.targets.lengths[self.indices].sum()) + len(self.indices)

    @property
    def lengths(self) -> Ids:
        """Of each pair's longer side, with the end mark."""
        sources, targets = self.examples.sources.lengths, self.examples.targets.lengths
        return np.maximum(sources[self.indices], targets[self.indices]) + 1

    def parts(self, tokens: int) -> list["Batch"]:
        """Micro-batches that hold at most `tokens` on either side, once padded."""
        places = batches_by_length(self.lengths, tokens)
        return [Batch(self.examples, self.indices[each]) for each in places]

    def share(self, number: int, shares: int) -> "Batch":
        return Batch(self.examples, self.indices[number::shares])

    def teacher(self) -> Predictions:
        whole, targets = self.examples.teacher, self.examples.targets
        assert whole is not None
        # Each earlier sentence has one prediction more than it has pieces: its end mark's.
        places = np.concatenate(
            [targets.starts[i] + i + np.arange(targets.lengths[i] + 1) for i in self.indices]
        )
        return Predictions(whole.rows[places], whole.probabilities[places])


def seeded(seed: int, *purpose: object) -> np.random.Generator:
    """A generator of its own for each purpose, so that no draw depends on an earlier one."""
    return np.random.default_rng(zlib.crc32(" ".join(map(str, (seed, *purpose))).encode()))


def one_pass(
    examples: Examples, indices: Indices, tokens: int, random: np.random.Generator
) -> Iterator[Batch]:
    """Each of `indices` once, in shuffled batches of about `tokens` and of similar lengths."""
    order = random.permutation(indices)
    pools = math.ceil(examples.sizes[order].sum() / (tokens * _BATCHES_SORTED_TOGETHER))
    for pool in np.array_split(order, min(max(pools, 1), max(len(order), 1))):
        pool = pool[examples.sizes[pool].argsort(kind="stable")]
        ends = examples.sizes[pool].cumsum()
        total = int(ends[-1]) if len(pool) else 0
        cuts = np.linspace(0, total, max(round(total / tokens), 1) + 1)[1:-1]
        batches = [batch for batch in np.split(pool, ends.searchsorted(cuts)) if len(batch)]
        for index in random.permutation(len(batches)):
            yield Batch(examples, batches[index])


def epochs(examples: Examples, seed: int) -> Iterator[Batch]:
    """Pass after pass, without end."""
    for epoch in count():
        random = seeded(seed, "epoch", examples.direction, epoch)
        yield from one_pass(examples, np.arange(len(examples)), examples.batch_tokens, random)
