"""A request to add directions, and what can be told from it before any work."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from graftmt.corpus.sources import Text
from graftmt.languages import Direction
from graftmt.lifelong.texts import Excerpt, excerpts
from graftmt.models.model import Model
from graftmt.training.tasks import Task


@dataclass(frozen=True)
class Request:
    base: Model
    tasks: Sequence[Task]
    texts: Sequence[Text] = ()

    @property
    def taught(self) -> list[Direction]:
        return [task.direction for task in self.tasks]

    @cached_property
    def old(self) -> list[Direction]:
        """The directions to keep."""
        return [old for old in self.base.directions if old not in self.taught]

    @property
    def adapted(self) -> list[Direction]:
        """The directions that the model has already, and that get new pairs."""
        return [direction for direction in self.taught if direction in self.base.directions]

    @property
    def teachers(self) -> list[Model]:
        return [self.base, *filter(None, [self.base.reverse])]

    @cached_property
    def teachable(self) -> set[Direction]:
        """The directions that the model or its reverse can translate."""
        return {direction for teacher in self.teachers for direction in teacher.directions}

    @cached_property
    def excerpts(self) -> list[Excerpt]:
        return list(excerpts(self.base.vocabulary.languages, self.tasks, self.texts))

    def in_corpus(self, language: str) -> bool:
        return any(language in direction for direction in self.taught)

    def serves(self, language: str, old: Direction) -> bool:
        """Whether text in a language is input for a direction, or can be translated into some."""
        return language == old.source or Direction(language, old.source) in self.teachable

    def texts_for(self, old: Direction) -> list[Excerpt]:
        return [excerpt for excerpt in self.excerpts if self.serves(excerpt.language, old)]

    def can_gloss(self, old: Direction) -> bool:
        counted = self.base.vocabulary.languages[old.source].counts
        return self.in_corpus(old.target) and bool(counted)

    def turned(self) -> "Request | None":
        """The same request to the reverse model, if there is one. The two teach each other."""
        if self.base.reverse is None:
            return None
        reverse = replace(self.base.reverse, reverse=replace(self.base, reverse=None))
        return Request(reverse, [task.turned() for task in self.tasks], self.texts)
