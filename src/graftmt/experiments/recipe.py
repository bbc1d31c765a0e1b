"""A recipe, as its TOML file gives it. docs/experiments.md describes each key."""

import inspect
import tomllib
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from graftmt.api import teaching
from graftmt.errors import GraftError
from graftmt.experiments.schema import check_distinct, check_values, read_table
from graftmt.languages import Direction, language_tag
from graftmt.settings import Budget, MethodName, Search

Options = dict[str, Any]  # Keyword arguments of `train` or `add`.

_SET_BY_RUNNER = {"model", "data", "out", "dev", "method", "seed", "device", "watch"}
_NEEDED_FIRST = {"ewc": "fisher", "reverse-teacher": "reverse"}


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
    dev: str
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
    kind: Literal["single", "joint", "sequential", "initial"] = "sequential"
    method: MethodName | None = None
    initial: int | None = None  # How many tasks the first stage learns together.
    options: Options = field(default_factory=dict)
    first: Options = field(default_factory=dict)
    seeds: list[int] | None = None
    pivot: bool = False
    paper: float | str | None = None


@dataclass(frozen=True)
class Recipe:
    title: str
    task: list[Task]
    row: list[Row]
    test: list[ExtraTest] = field(default_factory=list)
    options: Options = field(default_factory=dict)
    base: str | None = None
    pivot: str | None = None
    seeds: list[int] = field(default_factory=lambda: [1])
    beam: int = Search.beam
    score_on: Literal["test", "dev"] = "test"
    curves: bool = False
    unmasked: bool = True


def option_parameters(function: Callable[..., object]) -> dict[str, inspect.Parameter]:
    """The parameters of `train` or `add` that a recipe's options may set."""
    parameters = inspect.signature(function).parameters
    return {name: each for name, each in parameters.items() if name not in _SET_BY_RUNNER}


def read_recipe(path: Path) -> Recipe:
    try:
        table = tomllib.loads(path.read_text("utf-8-sig"))
    except OSError as error:
        raise GraftError(f"Cannot read it: {error.strerror}. Name a recipe's file.") from error
    except ValueError as error:
        raise GraftError(f"It is not TOML in UTF-8: {error}. Mend the file.") from error
    recipe = read_table(Recipe, table, "The recipe")
    _check_recipe(recipe)
    for row in recipe.row:
        _check_row(row, recipe)
        _check_row_options(row, recipe)
    return recipe


def _check_recipe(recipe: Recipe) -> None:
    if not (recipe.task and recipe.row and recipe.seeds):
        raise GraftError("There is nothing to run. Give at least one task, one row and one seed.")
    Search(recipe.beam)
    if recipe.pivot is not None:
        language_tag(recipe.pivot)
    check_distinct([row.name for row in recipe.row], "row")
    check_distinct([task.name for task in recipe.task], "task")
    check_distinct([each for task in recipe.task for each in task.parsed], "tasks' direction")
    check_distinct([f"{test.name} {each}" for test in recipe.test for each in test.parsed], "test")
    for task in recipe.task:
        Budget(task.minutes, task.steps)
        if recipe.score_on == "test" and task.test is None:
            raise GraftError(
                f"Task '{task.name}' has no test. Give one, or set score_on = \"dev\"."
            )
    for test in recipe.test:
        if test.lines is not None and test.lines < 1:
            raise GraftError(f"Test '{test.name}' has {test.lines} lines. Give 1 or more.")
    of_train = {} if recipe.base else option_parameters(teaching.train)
    check_values(recipe.options, of_train | option_parameters(teaching.add), "[options]")


def _check_row(row: Row, recipe: Recipe) -> None:
    place, sequential = f"Row '{row.name}'", row.kind == "sequential"
    check_distinct(row.seeds or recipe.seeds, "seed")
    if sequential and row.method is None:
        raise GraftError(f"{place} has no method. Give one, or a kind: single, joint or initial.")
    if row.method and not (sequential or recipe.base):
        raise GraftError(f"{place} adds to no model, so it has no use for a method. Remove it.")
    if row.first and not sequential:
        raise GraftError(f"{place} has no later stages. Move what 'first' holds to 'options'.")
    if row.initial is not None:
        least, most = 0 if recipe.base else 1, len(recipe.task) - sequential
        if row.kind in ("single", "joint"):
            raise GraftError(f"{place} is {row.kind}, so it has no use for 'initial'. Remove it.")
        if not least <= row.initial <= most:
            raise GraftError(f"{place} has initial = {row.initial}. Give {least} to {most} tasks.")
    if row.pivot and row.kind == "single":
        raise GraftError(f"{place} has no one model to pivot with. Remove its 'pivot'.")
    if row.pivot and recipe.pivot is None:
        raise GraftError(f'{place} pivots, but through no language. Set pivot = "en" at the top.')


def _check_row_options(row: Row, recipe: Recipe) -> None:
    place = f"Row '{row.name}'"
    first = teaching.add if recipe.base else teaching.train
    later = teaching.add if row.kind == "sequential" else first
    check_values(row.first, option_parameters(first), f"{place}, in 'first',")
    check_values(row.options, option_parameters(later), f"{place}, in 'options',")
    if recipe.base:
        return
    opening = recipe.options | (row.first if row.kind == "sequential" else row.options)
    if "size" not in opening:  # The default depends on the device, which a stage's key must not.
        raise GraftError(f'{place} has no model size. Set one in [options], as in size = "tiny".')
    if (needed := _NEEDED_FIRST.get(row.method or "")) and not opening.get(needed):
        raise GraftError(
            f"{place} uses {row.method}, which the first stage must prepare for. "
            f"Give the row first = {{ {needed} = true }}."
        )
