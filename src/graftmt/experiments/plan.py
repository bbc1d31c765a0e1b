"""From a recipe to its trials, and to what is measured in each."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from graftmt.errors import GraftError
from graftmt.experiments.reading import read_recipe
from graftmt.experiments.recipe import Recipe, Row
from graftmt.experiments.stages import Data, Measure, Stage
from graftmt.experiments.staging import Stager
from graftmt.languages import Direction, language_tag
from graftmt.settings import Pivoting


@dataclass(frozen=True)
class Trial:
    """A row with one seed."""

    row: Row
    seed: int
    finals: list[Stage]  # One, or in a `single` row one for each task.
    histories: dict[Data, list[Measure]]  # Each test set's, ending with the final model's.
    unmasked: dict[Data, Measure]

    @property
    def stages(self) -> list[Stage]:
        return list(
            {stage.key: stage for last in self.finals for stage in last.with_inputs}.values()
        )

    @property
    def measures(self) -> list[Measure]:
        masked = [measure for history in self.histories.values() for measure in history]
        return [*masked, *self.unmasked.values()]


@dataclass(frozen=True)
class Plan:
    name: str
    recipe: Recipe
    tests: list[Data]  # The tasks' own.
    extras: dict[str, list[Data]]
    trials: list[Trial]


def make_plan(path: Path, data_dir: Path) -> Plan:
    try:
        return _Planner(read_recipe(path), data_dir).plan(path.stem)
    except GraftError as error:
        raise GraftError(f"{path}: {error}") from error


class _Planner:
    def __init__(self, recipe: Recipe, data_dir: Path) -> None:
        self._recipe, self._stager = recipe, Stager(recipe, data_dir)

    def plan(self, name: str) -> Plan:
        recipe, tuning = self._recipe, self._recipe.score_on == "dev"
        tests = [
            self._stager.data(direction, task.dev if tuning else task.test)
            for task in recipe.task
            for direction in task.parsed
        ]
        extras: dict[str, list[Data]] = {}
        for test in recipe.test:
            if path := test.dev if tuning else test.path:
                found = (
                    self._stager.data(direction, path, test.lines) for direction in test.parsed
                )
                extras.setdefault(test.name, []).extend(found)
        everything = [*tests, *(test for group in extras.values() for test in group)]
        trials = [
            self._trial(row, seed, everything)
            for row in recipe.row
            for seed in row.seeds or recipe.seeds
        ]
        return Plan(name, recipe, tests, extras, trials)

    def _trial(self, row: Row, seed: int, tests: Sequence[Data]) -> Trial:
        recipe, finals = self._recipe, self._stager.finals(row, seed)
        pivot = language_tag(recipe.pivot) if recipe.pivot and row.pivot else None
        pivoting, histories = Pivoting(**row.pivoting), {}
        own = None if pivoting == Pivoting() else pivoting
        for test in tests:
            via = None if pivot in test.direction else pivot
            for final in finals:
                if row.kind == "single" and not final.teaches(test.direction):
                    continue
                if recipe.leg:
                    histories[test] = [Measure(final, test, recipe.beam, pivoting=own)]
                elif stages := [each for each in final.lineage if _may_know(each, test.direction)]:
                    histories[test] = [Measure(each, test, recipe.beam, via) for each in stages]
        unmasked = {test: replace(each[-1], masked=False) for test, each in histories.items()}
        return Trial(row, seed, finals, histories, unmasked if recipe.unmasked else {})


def _may_know(stage: Stage, direction: Direction) -> bool:
    """Whether to try a direction. Only the model can tell which it has beside those taught."""
    lineage = stage.lineage
    languages = {tag for each in lineage for data in each.data for tag in data.direction}
    return lineage[0].command == "base" or languages.issuperset(direction)
