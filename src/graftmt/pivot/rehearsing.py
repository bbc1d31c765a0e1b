"""Holding the second leg to its old self, since a few thousand pairs are soon learned by heart."""

from dataclasses import dataclass
from itertools import repeat

import numpy as np
from torch import Tensor

from graftmt.decoding.batching import Indices
from graftmt.lifelong.disguises import stored_counts
from graftmt.lifelong.rehearsal import GREEDY
from graftmt.lifelong.replay import Replay, lesson_from
from graftmt.lifelong.teacher import Teacher
from graftmt.models.cascade import Leg
from graftmt.training.batches import Batch, Examples, seeded
from graftmt.training.loop import Lesson, Run
from graftmt.training.objectives import Distilled, Exercise, Student, Taker
from graftmt.vocabulary.table import Ids, Vocabulary

_VARIANTS = 3  # Of each pivot sentence.
_SWAPPED = 0.25  # The share of pieces.
_FLATTENING = 0.75  # A power of the counts. Rare pieces are those that the pairs lack.


def rehearsal(before: Leg, student: Vocabulary, examples: Examples, run: Run) -> list[Lesson]:
    """The old leg's distributions, on the pivots with some pieces swapped for others that it knew.

    An imported leg has no counts to draw those from, and more to gain from the pairs' domain.
    """
    direction, old = before.direction, before.model.vocabulary
    if before.model.pretrained:
        return []
    chances = (stored_counts(old, direction, len(student)) ** _FLATTENING).cumsum()
    teacher = Teacher(before.model, student, run)

    def sources(indices: Indices) -> list[Ids]:
        random, varied = seeded(run.seed, "variants", indices[0]), []
        for sentence in examples.sources.select(indices % len(examples)):
            luck, draws = random.random((2, len(sentence)))
            others = chances.searchsorted(draws * chances[-1]).astype(np.int32)
            varied.append(np.where(luck < _SWAPPED, others, sentence))
        return varied

    def targets(indices: Indices) -> list[Ids]:
        return teacher.translate(sources(indices), direction, GREEDY, loops=True)

    writable, count = old.routes[direction].writable, _VARIANTS * len(examples)
    replay = Replay(direction, writable, "variants", count, sources, [targets], teacher)
    stream = zip(replay.batches(examples.batch_tokens, run), repeat(_OfLastLeg()))
    return [lesson_from([stream], direction)]


@dataclass(frozen=True)
class _OfLastLeg:
    def __call__(self, batch: Batch, *students: Student) -> "_Alone":
        return _Alone(Distilled(1.0, noisy=True)(batch, students[-1]))


@dataclass(frozen=True)
class _Alone:
    exercise: Exercise

    def loss(self, *takers: Taker) -> Tensor:
        return self.exercise.loss(takers[-1])
