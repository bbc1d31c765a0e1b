"""Replay: pairs that stand in for old data, made in shards as training asks for them."""

import math
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache, partial
from itertools import count

import numpy as np

from graftmt.decoding.batching import Indices
from graftmt.decoding.engine import Predictions
from graftmt.errors import GraftError
from graftmt.evaluation.forced import LONGEST_EXAMPLE
from graftmt.languages import Direction
from graftmt.lifelong.teacher import Arrays, Teacher, stored
from graftmt.training.batches import Batch, Examples, one_pass, seeded
from graftmt.training.loop import Lesson, Run
from graftmt.training.sequences import Sequences
from graftmt.vocabulary.table import Ids

# One side of the pairs, for some of a text's sentences. An empty sentence drops its pair.
Column = Callable[[Indices], list[Ids]]

_CPU_SHARD, _GPU_SHARD = 256, 2_048  # Sentences: enough for the teacher's search to be fast.


@dataclass(frozen=True)
class Shard:
    examples: Examples
    choices: Ids  # For each sentence that gave any, how many consecutive examples it gave.


@dataclass(frozen=True)
class Replay:
    """One direction's pairs, one for each sentence of some text."""

    direction: Direction
    writable: Ids  # Other rows, such as a character that is new, are left out of the targets.
    name: str  # Tells it from the direction's other replays.
    sentences: int
    sources: Column
    targets: Sequence[Column]  # Each visit to a sentence draws one of these.
    guide: Teacher | None = None  # Notes its distributions along the targets.

    def shard(self, indices: Indices, name: str, run: Run) -> Shard:
        """The pairs of some sentences, made unless a shard of this name exists."""
        name = " ".join((*self.direction, self.name, name))
        arrays = stored(run.workspace, name, partial(self._make, indices))
        examples = Examples(
            self.direction,
            Sequences(arrays["source_ids"], arrays["source_lengths"]),
            Sequences(arrays["target_ids"], arrays["target_lengths"]),
            Predictions(arrays["rows"], arrays["probabilities"]) if self.guide else None,
        )
        return Shard(examples, arrays["choices"])

    def batches(self, tokens: int, run: Run, visits: int = 1) -> Iterator[Batch]:
        """Batches of about `tokens` without end, unless no sentence gives a pair.

        While any text is left, `visits` shards are trained on for each one that is made.
        """
        size = _CPU_SHARD if run.device.type == "cpu" else _GPU_SHARD
        parts = _cut_up(self.sentences, size, run.seed)
        empty = set()
        for visit, number in enumerate(_shard_order(len(parts), visits)):
            began = time.monotonic()
            shard = self.shard(parts[number], f"{number} of {len(parts)}", run)
            if not visit:
                served = visits * max(shard.examples.sizes.sum() / tokens, 1)
                run.laps["replayed batch"].append((time.monotonic() - began) / served)
            if not len(shard.choices):
                empty.add(number)
                if len(empty) == len(parts):
                    return
                continue
            random = seeded(run.seed, "replay", self.direction, self.name, visit)
            drawn = shard.choices.cumsum() - 1 - random.integers(shard.choices)
            yield from one_pass(shard.examples, drawn, tokens, random)

    def _make(self, indices: Indices) -> Arrays:
        writable = np.zeros(self.writable[-1] + 2, bool)
        writable[self.writable] = True
        sources, targets, choices = [], [], []
        columns = (column(indices) for column in (self.sources, *self.targets))
        for source, *candidates in zip(*columns, strict=True):
            kept = list(filter(_fits, (ids[writable.take(ids, mode="clip")] for ids in candidates)))
            if kept and _fits(source):
                sources += [source] * len(kept)
                targets += kept
                choices.append(len(kept))
        arrays: Arrays = {"choices": np.array(choices, np.int32)}
        for side, sequences in ("source", Sequences.of(sources)), ("target", Sequences.of(targets)):
            arrays |= {f"{side}_ids": sequences.ids, f"{side}_lengths": sequences.lengths}
        if self.guide:
            arrays |= vars(self.guide.predict(sources, targets, self.direction))
        return arrays


def in_turn(lessons: Iterable[Lesson]) -> Lesson:
    """A batch from each, again and again. One that ends drops out."""
    queue = deque(lessons)
    while queue:
        lesson = queue.popleft()
        if (batch := next(lesson, None)) is not None:
            yield batch
            queue.append(lesson)


def lesson_from(streams: Iterable[Lesson], direction: Direction) -> Lesson:
    """A direction's streams in turn, of which at least one must last."""
    yield from in_turn(streams)
    raise GraftError(
        f"The model ends none of the translations that {direction} would be taught from. "
        "Train it for longer, or use --method adapter."
    )


@lru_cache(maxsize=8)
def _cut_up(sentences: int, size: int, seed: int) -> list[Indices]:
    """Texts of one length are cut alike, so that all directions share the teacher's passes."""
    return np.array_split(
        seeded(seed, "replay").permutation(sentences), math.ceil(sentences / size)
    )


def _fits(sentence: Ids) -> bool:
    return 0 < len(sentence) <= LONGEST_EXAMPLE


def _shard_order(shards: int, visits: int) -> Iterator[int]:
    """A new shard, then `visits - 1` older ones, and so on; once all are made, all in turn."""
    for newest in range(shards):
        yield newest
        # Each shard comes back when the run is twice, three times... as old as when it was made.
        yield from (newest // visit for visit in range(2, visits + 1) if newest)
    for visit in count():
        yield visit % shards
