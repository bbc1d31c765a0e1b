"""What the methods of `add` have to work with, and the columns that they make replay from."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from graftmt.languages import Direction
from graftmt.lifelong.replay import Column, Replay
from graftmt.lifelong.teacher import Teacher
from graftmt.lifelong.texts import CORPUS, Material
from graftmt.settings import Search
from graftmt.training.batches import Examples, seeded
from graftmt.training.loop import Run
from graftmt.training.recipe import is_seasoned
from graftmt.training.sequences import Sequences
from graftmt.vocabulary.table import Ids, Vocabulary

Disguise = Callable[[Ids, np.random.Generator], Ids]  # Swaps a sentence's pieces for others.

GREEDY = Search(beam=1)


@dataclass(frozen=True)
class Rehearsal:
    teacher: Teacher
    reverse_teacher: Teacher | None
    vocabulary: Vocabulary  # The student's.
    new: Sequence[Examples]
    bridges: Mapping[Direction, str]  # New directions that have no data, with their pivots.
    material: Sequence[Material]
    search: Search  # The user's choice, for the methods that take one.
    run: Run

    @property
    def old(self) -> list[Direction]:
        """The teacher's directions that get no new data."""
        taught = {each.direction for each in self.new}
        return [old for old in self.teacher.model.directions if old not in taught]

    @property
    def new_tokens(self) -> int:
        """In each update."""
        return sum(each.batch_tokens for each in self.new)

    @cached_property
    def seasoned(self) -> bool:
        return is_seasoned(self.teacher.model, self.vocabulary, self.new)

    def teacher_of(self, direction: Direction) -> Teacher | None:
        teachers = filter(None, (self.teacher, self.reverse_teacher))
        return next((t for t in teachers if direction in t.model.vocabulary.routes), None)

    def corpus_sides(self, language: str) -> list[Sequences]:
        return [m.rehearsal for m in self.material if (m.kind, m.language) == (CORPUS, language)]

    def texts_for(self, old: Direction) -> list[Material]:
        """Of each kind, the texts in its source language, or else those translatable into it."""
        # A direction that gets new pairs is to translate their like as they say, not as before.
        adapted = any(each.direction == old for each in self.new)
        usable = [text for text in self.material if not (adapted and text.kind == CORPUS)]
        direct = [text for text in usable if text.language == old.source]
        kinds = {text.kind for text in direct}
        return direct + [
            text
            for text in usable
            if text.kind not in kinds and self.teacher_of(Direction(text.language, old.source))
        ]

    def translated(
        self,
        column: Column,
        direction: Direction,
        search: Search,
        rank: int = 0,
        loops: bool = False,
    ) -> Column:
        """See `Teacher.translate`. Within one language, it is the column itself."""
        if direction.source == direction.target:
            return column
        teacher = self.teacher_of(direction)
        assert teacher is not None
        return lambda indices: teacher.translate(column(indices), direction, search, rank, loops)

    def disguised(self, text: Sequences, disguise: Disguise) -> Column:
        def column(indices: np.ndarray) -> list[Ids]:
            random = seeded(self.run.seed, "disguise", indices[0])
            return [disguise(sentence, random) for sentence in text.select(indices)]

        return column

    def replay(
        self,
        direction: Direction,
        name: object,
        text: Sequences,
        sources: Column,
        *targets: Column,
        guided: bool = False,
    ) -> Replay:
        """A `guided` replay has the teacher's distributions."""
        guide = self.teacher if guided else None
        route = (guide.model.vocabulary if guide else self.vocabulary).routes[direction]

        def readable(indices: np.ndarray) -> list[Ids]:
            spelt = map(self.vocabulary.spelling, sources(indices))
            return self.vocabulary.look_up(spelt, route.readable)

        return Replay(direction, route.writable, str(name), len(text), readable, targets, guide)
