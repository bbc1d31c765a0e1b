"""From a row of a recipe to the stages that make its models."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path

from graftmt.api.inputs import listed
from graftmt.corpus.sources import Corpus, Text, fingerprint
from graftmt.experiments.recipe import (
    COUPLING_OPTIONS,
    Options,
    Recipe,
    Row,
    Task,
    option_parameters,
)
from graftmt.experiments.stages import Command, Data, Stage
from graftmt.languages import Direction
from graftmt.models.loading import open_model
from graftmt.settings import Budget

_SEED_OF_LEGS = 1  # Seeds vary only what comes after them.


class Stager:
    def __init__(self, recipe: Recipe, data_dir: Path) -> None:
        self._recipe, self._data_dir = recipe, data_dir
        self.data = cache(self._find_data)
        self._base = None if recipe.base is None else _base_stage(recipe.base, data_dir)

    def finals(self, row: Row, seed: int) -> list[Stage]:
        """The row's last stage, or in a `single` row one for each task."""
        tasks, base = self._recipe.task, self._base
        if row.kind == "single":
            return [self._stage(base, [task], row, row.options, seed) for task in tasks]
        if self._recipe.leg:
            return [self._through_pivot(row, seed)]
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

    def _through_pivot(self, row: Row, seed: int) -> Stage:
        legs, direct = self._recipe.leg, self._recipe.task
        if row.kind == "transfer":
            start = self._stage(None, legs, row, row.first, _SEED_OF_LEGS)
            return self._stage(start, direct, replace(row, method="fine-tune"), row.options, seed)
        if row.kind == "distilled":
            taught = next(each for each in self._recipe.row if each.name == row.teacher)
            teacher = self._through_pivot(taught, seed)
            onto = teacher.parent if row.method else None
            return self._stage(onto, direct, row, row.options, seed, teacher=teacher)
        first = self._stage(None, legs[:1], row, row.first, _SEED_OF_LEGS)
        if row.second:
            second = _base_stage(row.second, self._data_dir)
        else:
            lent = {} if row.own_vocabularies else {"vocabulary": first}
            second = self._stage(None, legs[1:], row, row.first, _SEED_OF_LEGS, **lent)
        if row.method != "pivot":
            return self._stage(first, direct, row, row.options, seed, second=second)
        plain = {"method": "pivot", "pair": str(direct[0].parsed[0])}
        identity = {**plain, "parent": first.key, "second": second.key}
        return Stage("cascade", identity, plain, first, models={"second": second})

    def _stage(
        self,
        parent: Stage | None,
        tasks: Sequence[Task],
        row: Row,
        own: Options,
        seed: int,
        **models: Stage,
    ) -> Stage:
        command: Command = "cascade" if "second" in models else "add" if parent else "train"
        parameters = option_parameters(command)
        shared = self._recipe.options
        if row.method != "soft":
            shared = {name: value for name, value in shared.items() if name not in COUPLING_OPTIONS}
        given = shared | _summed_budget(tasks, shared) | own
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
        data = tuple(self.data(each, task.train) for task in tasks for each in task.parsed)
        dev = tuple(self.data(each, task.dev) for task in tasks if task.dev for each in task.parsed)
        for name, corpora in ("data", data), ("dev", dev):
            identity[name] = {str(each.direction): each.fingerprint for each in corpora}
        identity["parent"] = parent and parent.key
        identity |= {option: stage.key for option, stage in models.items()}
        return Stage(command, identity, arguments, parent, data, dev, models)

    def _find_data(self, direction: Direction, path: str, lines: int | None = None) -> Data:
        place = str(self._data_dir / path)
        corpus = Corpus.parse(f"{direction}={place}")
        for _ in corpus.pairs():  # Its faults should show now, not hours into the run.
            pass
        return Data(direction, place, fingerprint(corpus.paths), lines)

    def _texts(self, specs: Sequence[str]) -> tuple[list[str], list[str]]:
        """The texts with their places, and with their fingerprints."""
        parts = (spec.partition("=") for spec in specs)
        texts = [Text.parse(f"{tag}={self._data_dir / path}") for tag, _, path in parts]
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
