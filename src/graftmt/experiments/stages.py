"""The units of work. Each is named by a hash of all that decides it, so equal work is done once."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from typing import Any, Literal

from graftmt.corpus.sources import Corpus
from graftmt.languages import Direction


@dataclass(frozen=True)
class Data:
    """A corpus, or its first lines."""

    direction: Direction
    path: str
    fingerprint: str
    lines: int | None = None

    @property
    def spec(self) -> str:
        return f"{self.direction}={self.path}"

    def sides(self) -> tuple[list[str], list[str]]:
        pairs = list(islice(Corpus.parse(self.spec).pairs(), self.lines))
        return [source for source, _ in pairs], [target for _, target in pairs]


@dataclass(frozen=True, eq=False)
class Stage:
    """One call of `train` or `add`, or the base model as it came."""

    command: Literal["base", "train", "add"]
    identity: Mapping[str, Any]  # What decides the model, with no path and no device.
    arguments: Mapping[str, Any]  # The call's options. For a base, its "model".
    parent: "Stage | None" = None
    data: tuple[Data, ...] = ()
    dev: tuple[Data, ...] = ()

    @cached_property
    def key(self) -> str:
        """It names folders, so it begins with words that a person can find it by."""
        languages = dict.fromkeys(language for each in self.data for language in each.direction)
        words = [self.arguments.get("method", self.command), *languages]
        return "-".join([*words, _hashed(self.identity)])

    @property
    def lineage(self) -> list["Stage"]:
        """Its ancestors, oldest first, and itself."""
        return [*(self.parent.lineage if self.parent else []), self]

    def teaches(self, direction: Direction) -> bool:
        return any(each.direction == direction for each in self.data)


@dataclass(frozen=True)
class Measure:
    """A stage's translation of a test set."""

    stage: Stage
    test: Data
    beam: int
    via: str | None = None  # The language that it pivots through.
    masked: bool = True

    @property
    def key(self) -> str:
        identity = [self.test.fingerprint, self.test.lines, self.beam, self.via, self.masked]
        return "-".join([*self.test.direction, _hashed(identity)])


def _hashed(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:12]
