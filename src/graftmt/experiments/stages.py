"""The units of work. Each is named by a hash of all that decides it, so equal work is done once."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import astuple, dataclass, field
from functools import cached_property
from itertools import islice
from typing import Any, Literal

from graftmt.corpus.sources import Corpus
from graftmt.languages import Direction
from graftmt.settings import Pivoting

Command = Literal["base", "train", "add", "cascade"]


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
    """One call of `train`, `add` or `cascade`, or the base model as it came."""

    command: Command
    identity: Mapping[str, Any]  # What decides the model, with no path and no device.
    arguments: Mapping[str, Any]  # The call's options. For a base, its "model".
    parent: "Stage | None" = None
    data: tuple[Data, ...] = ()
    dev: tuple[Data, ...] = ()
    models: Mapping[str, "Stage"] = field(default_factory=dict)  # Options that name a model.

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

    @property
    def inputs(self) -> list["Stage"]:
        return [*filter(None, [self.parent]), *self.models.values()]

    @property
    def with_inputs(self) -> list["Stage"]:
        """Itself, after all that it needs. One may come more than once."""
        return [*(stage for each in self.inputs for stage in each.with_inputs), self]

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
    pivoting: Pivoting | None = None

    @property
    def key(self) -> str:
        identity = [self.test.fingerprint, self.test.lines, self.beam, self.via, self.masked]
        identity += astuple(self.pivoting) if self.pivoting else ()
        return "-".join([*self.test.direction, _hashed(identity)])


def _hashed(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:12]
