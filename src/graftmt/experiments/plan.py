"""From a recipe to its stages, and to what is measured after each."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

from graftmt.api import teaching
from graftmt.api.inputs import listed
from graftmt.corpus.sources import Corpus, Text, fingerprint
from graftmt.errors import GraftError
from graftmt.experiments.recipe import Options, Recipe, Row, Task, option_parameters, read_recipe
from graftmt.experiments.stages import Data, Measure, Stage
from graftmt.languages import Direction, language_tag
from graftmt.models.loading import open_model
from graftmt.settings import Budget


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
        return list({stage.key: stage for last in self.finals for stage in last.lineage}.values())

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
        self._recipe, self._data_dir = recipe, data_dir
        self._data = cache(self._find_data)
        self._base = None if recipe.base is None else _base_stage(recipe.base, data_dir)

    def plan(self, name: str) -> Plan:
        recipe, tuning = self._recipe, self._recipe.score_on == "dev"
        tests = [
            self._data(direction, task.dev if tuning else task.test)
            for task in recipe.task
            for direction in task.parsed
        ]
        extras: dict[str, list[Data]] = {}
        for test in recipe.test:
            if path := test.dev if tuning else test.path:
                found = (self._data(direction, path, test.lines) for direction in test.parsed)
                extras.setdefault(test.name, []).extend(found)
        everything = [*tests, *(test for group in extras.values() for test in group)]
        trials = [
            self._trial(row, seed, everything)
            for row in recipe.row
            for seed in row.seeds or recipe.seeds
        ]
        return Plan(name, recipe, tests, extras, trials)

    def _find_data(self, direction: Direction, path: str, lines: int | None = None) -> Data:
        place = str(self._data_dir / path)
        corpus = Corpus.parse(f"{direction}={place}")
        for _ in corpus.pairs():  # Its faults should show now, not hours into the run.
            pass
        return Data(direction, place, fingerprint(corpus.paths), lines)

    def _trial(self, row: Row, seed: int, tests: Sequence[Data]) -> Trial:
        recipe, finals = self._recipe, self._finals(row, seed)
        pivot = language_tag(recipe.pivot) if recipe.pivot and row.pivot else None
        histories = {}
        for test in tests:
            via = None if pivot in test.direction else pivot
            for final in finals:
                if row.kind == "single" and not final.teaches(test.direction):
                    continue
                if stages := [each for each in final.lineage if _may_know(each, test.direction)]:
                    histories[test] = [Measure(each, test, recipe.beam, via) for each in stages]
        unmasked = {test: replace(each[-1], masked=False) for test, each in histories.items()}
        return Trial(row, seed, finals, histories, unmasked if recipe.unmasked else {})

    def _finals(self, row: Row, seed: int) -> list[Stage]:
        tasks, base = self._recipe.task, self._base
        if row.kind == "single":
            return [self._stage(base, [task], row, row.options, seed) for task in tasks]
        if row.kind == "joint":
            return [self._stage(base, tasks, row, row.options, seed)]
        count = row.initial or 1
        if row.kind == "initial":
            if base and not row.initial:
                return [base]
            return [self._stage(base, tasks[:count], row, row.options, seed)]
        first = row.options | row.first if base else row.first
        stage = self._stage(base, tasks[:count], row, first, seed)
        for task in tasks[count:]:
            stage = self._stage(stage, [task], row, row.options, seed)
        return [stage]

    def _stage(
        self, parent: Stage | None, tasks: Sequence[Task], row: Row, own: Options, seed: int
    ) -> Stage:
        parameters = option_parameters(teaching.add if parent else teaching.train)
        given = self._recipe.options | _summed_budget(tasks, self._recipe.options) | own
        Budget(given.get("minutes"), given.get("steps"))
        # A default that is spelled out, or 2.0 written as 2, must not make another stage.
        arguments = {
            name: value
            for name, value in given.items()
            if name in parameters and value != parameters[name].default
        }
        arguments |= {"seed": seed} | ({"method": row.method} if parent and row.method else {})
        identity = {name: _plain(value) for name, value in arguments.items()}
        if "text" in arguments:
            arguments["text"], identity["text"] = self._texts(listed(arguments["text"]))
        data = tuple(self._data(each, task.train) for task in tasks for each in task.parsed)
        dev = tuple(self._data(each, task.dev) for task in tasks for each in task.parsed)
        for name, corpora in ("data", data), ("dev", dev):
            identity[name] = {str(each.direction): each.fingerprint for each in corpora}
        identity["parent"] = parent and parent.key
        return Stage("add" if parent else "train", identity, arguments, parent, data, dev)

    def _texts(self, specs: Sequence[str]) -> tuple[list[str], list[str]]:
        """The texts with their places, and with their fingerprints."""
        texts = [Text.parse(spec.replace("=", f"={self._data_dir}/", 1)) for spec in specs]
        return (
            [f"{text.language}={text.path}" for text in texts],
            [f"{text.language}={fingerprint([text.path])}" for text in texts],
        )


def _base_stage(name: str, data_dir: Path) -> Stage:
    """A hub model goes by its name, so that tables can be made where it cannot be fetched."""
    if (folder := data_dir / Path(name).expanduser()).exists():
        return Stage("base", {"weights": open_model(folder).fingerprint()}, {"model": str(folder)})
    return Stage("base", {"model": name}, {"model": name})


def _summed_budget(tasks: Sequence[Task], shared: Options) -> Options:
    """Tasks that are learned together get what they would get one by one."""
    budgets = {
        name: [getattr(task, name) or shared.get(name) for task in tasks]
        for name in ("steps", "minutes")
    }
    return {name: None if None in each else sum(each) for name, each in budgets.items()}


def _plain(value: object) -> object:
    return int(value) if isinstance(value, float) and value.is_integer() else value


def _may_know(stage: Stage, direction: Direction) -> bool:
    """Whether to try a direction. Only the model can tell which it has beside those taught."""
    lineage = stage.lineage
    languages = {tag for each in lineage for data in each.data for tag in data.direction}
    return lineage[0].command == "base" or languages.issuperset(direction)
