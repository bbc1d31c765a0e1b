"""Replay: batches of the teacher's translations, made in shards as training asks for them."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from itertools import count

import numpy as np

from graftmt.errors import GraftError
from graftmt.languages import Direction
from graftmt.lifelong.teacher import Teacher
from graftmt.settings import Search
from graftmt.training.batches import Batch, one_pass, seeded
from graftmt.training.sequences import Sequences

_BATCHES_IN_A_SHARD = 8
_FEWEST_SENTENCES_IN_A_SHARD = 128


@dataclass(frozen=True)
class Replay:
    """How a method replays."""

    search: Search
    distributions: bool  # Whether the teacher's top pieces are kept beside its translations.
    visits: int  # Training on a shard for each one that is made, while any text is left.

    def batches(
        self,
        teacher: Teacher,
        direction: Direction,
        name: str,
        sentences: Sequences,
        tokens: int,
        seed: int,
    ) -> Iterator[Batch]:
        """Batches of about `tokens` without end. Of an n-best list, each visit draws one."""
        order = seeded(seed, "replay", direction, name).permutation(len(sentences))
        size = _BATCHES_IN_A_SHARD * tokens / (sentences.lengths.mean() + 1)
        parts = np.array_split(
            order, math.ceil(len(order) / max(size, _FEWEST_SENTENCES_IN_A_SHARD))
        )
        empty = set()
        for visit, number in enumerate(_shard_order(len(parts), self.visits)):
            sources = partial(sentences.select, parts[number])
            shard = teacher.shard(
                f"{name} {number}", sources, direction, self.search, self.distributions
            )
            if not len(shard.choices):
                empty.add(number)
                if len(empty) == len(parts):
                    raise GraftError(
                        f"The model ends none of its {direction} translations, so they cannot "
                        "be replayed. Train it for longer, or use --method distill."
                    )
                continue
            random = seeded(seed, "replay", direction, name, visit)
            drawn = shard.choices.cumsum() - 1 - random.integers(shard.choices)
            yield from one_pass(shard.examples, drawn, tokens, random)


def _shard_order(shards: int, visits: int) -> Iterator[int]:
    """A new shard, then `visits - 1` older ones, and so on; once all are made, all in turn."""
    for newest in range(shards):
        yield newest
        # Each shard comes back when the run is twice, three times... as old as when it was made.
        yield from (newest // visit for visit in range(2, visits + 1) if newest)
    for visit in count():
        yield visit % shards
