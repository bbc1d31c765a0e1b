"""A recipe, as its TOML file gives it. docs/experiments.md describes each key."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass, field, fields
from typing import Any, Literal

from graftmt.api import joining, teaching
from graftmt.errors import GraftError
from graftmt.languages import Direction
from graftmt.pivot.end_to_end import Coupling
from graftmt.settings import CascadeMethod, MethodName, Search

Options = dict[str, Any]  # Keyword arguments of a command.

COUPLING_OPTIONS = {each.name for each in fields(Coupling)}  # Which only a soft cascade takes.

_SET_BY_RUNNER = {
    "model", "first", "second", "teacher", "vocabulary", "via", "pair",
    "data", "out", "dev", "method", "seed", "device", "watch", "dry_run",
}  # fmt: skip


@dataclass(frozen=True)
class _Named:
    name: str
    directions: str | list[str]

    @property
    def parsed(self) -> list[Direction]:
        listed = [self.directions] if isinstance(self.directions, str) else self.directions
        if not listed:
            raise GraftError(f"'{self.name}' has no directions. Give one, as in \"en:de\".")
        return [Direction.parse(text) for text in listed]


@dataclass(frozen=True)
class Task(_Named):
    train: str
    dev: str | None = None  # Only a leg can do without, and then holds some out of `train`.
    test: str | None = None
    steps: int | None = None
    minutes: float | None = None


@dataclass(frozen=True)
class ExtraTest(_Named):
    """Those with the same name share a table."""

    path: str
    dev: str | None = None  # Stands in for `path` in tuning.
    lines: int | None = None


@dataclass(frozen=True)
class Row:
    name: str
    kind: Literal[
        "single", "joint", "sequential", "initial", "cascade", "transfer", "distilled"
    ] = "sequential"
    method: MethodName | CascadeMethod | None = None
    initial: int | None = None  # How many tasks the first stage learns together.
    options: Options = field(default_factory=dict)
    first: Options = field(default_factory=dict)
    seeds: list[int] | None = None
    pivot: bool = False
    pivoting: Options = field(default_factory=dict)  # How a cascade searches.
    own_vocabularies: bool = False  # Whether each leg learns the pivot's pieces for itself.
    second: str | None = None  # A model that stands in for the second leg.
    teacher: str | None = None  # The name of the row whose cascade is distilled.
    paper: float | str | None = None

    @property
    def role(self) -> str:
        """Other rows are compared with the first that is `single`, `joint` or `pivot`."""
        return str(self.method) if self.kind == "cascade" else self.kind

    @property
    def command(self) -> str:
        """That of its last stage, in a recipe with legs."""
        if self.kind == "cascade":
            return "cascade"
        return "add" if self.method or self.kind == "transfer" else "train"


@dataclass(frozen=True)
class Recipe:
    title: str
    task: list[Task]
    row: list[Row]
    leg: list[Task] = field(default_factory=list)  # Into the pivot, and out of it.
    test: list[ExtraTest] = field(default_factory=list)
    options: Options = field(default_factory=dict)
    base: str | None = None
    pivot: str | None = None
    seeds: list[int] = field(default_factory=lambda: [1])
    beam: int = Search.beam
    score_on: Literal["test", "dev"] = "test"
    curves: bool = False
    unmasked: bool = True


def function_of(command: str) -> Callable[..., object]:
    function: Callable[..., object] = getattr(
        joining if command == "cascade" else teaching, command
    )
    return function


def option_parameters(command: str) -> dict[str, inspect.Parameter]:
    """The parameters of a command that a recipe's options may set."""
    parameters = inspect.signature(function_of(command)).parameters
    return {name: each for name, each in parameters.items() if name not in _SET_BY_RUNNER}
