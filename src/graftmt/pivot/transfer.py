"""Baselines that make one source-target model out of source-pivot and pivot-target pairs."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch
from numpy.typing import NDArray

from graftmt.errors import GraftError
from graftmt.evaluation.forced import accuracy_probe
from graftmt.languages import Direction
from graftmt.models.model import Model
from graftmt.network.transformer import Transformer
from graftmt.progress import say
from graftmt.settings import Transfer
from graftmt.training.batches import Examples
from graftmt.training.denoising import pretrained
from graftmt.training.loop import Course, Run, train_one
from graftmt.training.recipe import Trainee
from graftmt.training.scratch import Blueprint
from graftmt.training.tasks import Task
from graftmt.vocabulary.growth import with_bridges

_Rows = NDArray[np.bool_]


@dataclass(frozen=True)
class _Phase:
    """Learning one of the two directions."""

    task: Task
    examples: Examples
    run: Run

    def train(self, start: Model, frozen: Sequence[str] = (), kept: _Rows | None = None) -> Model:
        """`frozen` is how the names of the weights that do not learn begin, and `kept` are rows."""
        direction = self.task.direction
        say(f"Training {direction}.")
        trainee = replace(Trainee.of(start, [self.examples]), frozen=tuple(frozen))
        if kept is not None:
            trainee = replace(trainee, trained_rows=~kept)
        course = Course(
            [self.examples], [accuracy_probe(start.vocabulary, direction, self.task.dev)]
        )
        return train_one(trainee, course, self.run.aside(" ".join(direction)))


def chained(directions: Collection[Direction]) -> tuple[Direction, Direction]:
    """The direction into the pivot, and the one out of it."""
    if len(directions) == 2:
        one, other = directions
        for there, onward in (one, other), (other, one):
            if there.target == onward.source and there.source != onward.target:
                return there, onward
    raise GraftError(
        f"--transfer cannot chain {', '.join(map(str, directions))}. Give --data for just two "
        "directions that meet in a pivot language, such as fr:en and en:de."
    )


def transferred(kind: Transfer, tasks: Sequence[Task], blueprint: Blueprint, run: Run) -> Model:
    """A model of the direction that the two tasks imply, for `add` to tune on its own pairs."""
    there, onward = chained([task.direction for task in tasks])
    tasks = sorted(tasks, key=lambda task: task.direction == onward)
    run = run.shared_by(3 if kind == "triangular" else 2)
    start, examples = blueprint.untrained(tasks, run)
    if kind == "triangular":
        say("Pre-training by denoising.")
        start = pretrained(start, tasks, blueprint.texts, run.aside("denoising"))
    first, second = (_Phase(*each, run) for each in zip(tasks, examples, strict=True))
    model, direct = _METHODS[kind](start, first, second), Direction(there.source, onward.target)
    vocabulary = with_bridges(model.vocabulary, {direct: there.target})
    return replace(
        model, vocabulary=replace(vocabulary, routes={direct: vocabulary.routes[direct]})
    )


def _step_wise(start: Model, first: _Phase, second: _Phase) -> Model:
    """Kim et al. (2019): a new decoder learns the target from the source's frozen encoder."""
    reader = first.train(start)
    read = _rows_of(start, *first.task.direction)
    return second.train(_spliced(reader, start, read), ["encoder."], read)


def _triangular(start: Model, first: _Phase, second: _Phase) -> Model:
    """Zhang et al. (2022): freezing the pivot's side of both legs keeps their other sides alike."""
    (source, pivot), (_, target) = first.task.direction, second.task.direction
    shape, kept = start.network.shape, _rows_of(start, pivot)
    reader = first.train(start, _lower("decoder", shape.decoder_layers), kept)
    writer = second.train(start, _lower("encoder", shape.encoder_layers), kept)
    model = _spliced(reader, writer, _rows_of(start, source) & ~_rows_of(start, target))
    # The encoder has only ever been asked for the pivot.
    (asked,), (known,) = (start.vocabulary.languages[each].tag for each in (target, pivot))
    model.network.embedding.data[asked] = reader.network.embedding.data[known]
    return model


_METHODS: dict[Transfer, Callable[[Model, _Phase, _Phase], Model]] = {
    "step-wise": _step_wise,
    "triangular": _triangular,
}


def _spliced(reader: Model, writer: Model, read: _Rows) -> Model:
    """The `writer`, with the `reader`'s encoder and its `read` rows."""
    theirs, weights = reader.network.state_dict(), writer.network.state_dict()
    weights |= {name: weight for name, weight in theirs.items() if name.startswith("encoder.")}
    rows = torch.from_numpy(read)[:, None]
    weights["embedding"] = torch.where(rows, theirs["embedding"], weights["embedding"])
    return replace(writer, network=Transformer.from_weights(writer.network.shape, weights))


def _rows_of(model: Model, *languages: str) -> _Rows:
    """Those that occur in the languages' training text."""
    rows = np.zeros(len(model.vocabulary), np.bool_)
    for language in languages:
        rows[list(model.vocabulary.languages[language].counts)] = True
    return rows


def _lower(stack: str, layers: int) -> list[str]:
    return [f"{stack}.layers.{index}." for index in range(layers // 2)]
