"""An objective turns a batch into an exercise, and the loop never asks which one it has."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import reduce
from operator import add
from typing import Protocol

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from graftmt.decoding.engine import Predictions
from graftmt.decoding.forcing import forced_inputs
from graftmt.network.dropout import NO_DROPOUT, Dropout
from graftmt.network.layout import Tokens
from graftmt.network.loss import Distributions, Labels, Target, output_loss
from graftmt.network.transformer import Transformer
from graftmt.training.batches import Batch
from graftmt.vocabulary.table import Ids, Vocabulary

_INTRUDERS = 256
_COLUMN_MULTIPLE = 16  # Matrix kernels want their sizes aligned.
_HOST = torch.device("cpu")


@dataclass(frozen=True)
class Student:
    """The model in training, as one update sees it."""

    vocabulary: Vocabulary
    trained_rows: NDArray[np.bool_]  # [V]
    random: np.random.Generator


@dataclass(frozen=True)
class Taker:
    """A student's network on its device, as it takes an exercise."""

    network: Transformer
    dropout: Dropout = NO_DROPOUT


class Work(Protocol):
    """A dataclass of tensors. The host makes it, and the device needs nothing else for the loss."""

    def loss(self, *takers: Taker) -> Tensor:
        """In nats, summed over the target tokens."""


@dataclass(frozen=True)
class Answer:
    """What a batch's decoder states should predict."""

    trained: Tensor  # These rows of the table, and then `frozen`, make the output layer.
    frozen: Tensor
    target: Target
    weights: Tensor  # [N], of each token's loss. Zero for filler.

    def loss(self, states: Tensor, network: Transformer) -> Tensor:
        with torch.no_grad():
            frozen = network.output_rows(self.frozen)
        return output_loss(
            states, network.output_rows(self.trained), frozen, self.target, self.weights
        )


@dataclass(frozen=True)
class Exercise:
    """Batches as tensors, for one network."""

    source: Tokens
    inputs: Tokens
    answers: tuple[Answer, ...]  # One for each batch.
    noisy: bool  # Whether it gets dropout.

    def loss(self, *takers: Taker) -> Tensor:
        (taker,) = takers
        return self.marked(self.states(taker), taker.network)

    def states(self, taker: Taker, embedded: Tensor | None = None) -> Tensor:
        dropout = taker.dropout if self.noisy else NO_DROPOUT
        return taker.network.forward(self.source, self.inputs, dropout, embedded)

    def marked(self, states: Tensor, network: Transformer) -> Tensor:
        shares = states.split([len(answer.weights) for answer in self.answers])
        pairs = zip(self.answers, shares, strict=True)
        return reduce(add, (answer.loss(share, network) for answer, share in pairs))


def joined(work: Sequence[Work]) -> Iterator[Work]:
    """The same work in as few passes through the network as it allows."""
    yield from (each for each in work if not isinstance(each, Exercise))
    for noisy in True, False:
        alike = [each for each in work if isinstance(each, Exercise) and each.noisy == noisy]
        if len(alike) > 1:
            source = Tokens.joined([each.source for each in alike])
            inputs = Tokens.joined([each.inputs for each in alike])
            alike = [Exercise(source, inputs, sum((each.answers for each in alike), ()), noisy)]
        yield from alike


class Objective(Protocol):
    def __call__(self, batch: Batch, *students: Student) -> Work: ...


@dataclass(frozen=True)
class Supervised:
    """Learn the batch's target sentences."""

    smoothing: float = 0.1
    weight: float = 1.0

    def __call__(self, batch: Batch, *students: Student) -> Exercise:
        (student,) = students
        sheet = _Sheet(student, batch)
        labels = sheet.filled(sheet.column_of[student.vocabulary.labels(sheet.targets)])
        return sheet.exercise(Labels(labels, self.smoothing, sheet.intruders), self.weight)


@dataclass(frozen=True)
class Distilled:
    """Learn a teacher's distribution at each position of the batch's targets."""

    weight: float
    sharpening: float = 0.0  # The share of each distribution that moves to the target's own piece.
    # The teacher ran without dropout, so only a student without it feels no pull when they agree.
    noisy: bool = False

    def __call__(self, batch: Batch, *students: Student) -> Exercise:
        (student,) = students
        sheet, teacher = _Sheet(student, batch), batch.teacher()
        if self.sharpening:
            teacher = _sharpened(teacher, student.vocabulary.labels(sheet.targets), self.sharpening)
        columns = sheet.filled(sheet.column_of[teacher.rows])
        chances = sheet.filled(teacher.probabilities)
        target = Distributions(columns, chances, sheet.intruders)
        return sheet.exercise(target, self.weight, self.noisy)


def _sharpened(teacher: Predictions, labels: Ids, share: float) -> Predictions:
    rows, chances = teacher.rows.copy(), (1 - share) * teacher.probabilities
    unlisted = (rows != labels[:, None]).all(1)
    rows[unlisted, -1], chances[unlisted, -1] = labels[unlisted], 0.0
    chances[rows == labels[:, None]] += share
    return Predictions(rows, chances)


class _Sheet:
    """An exercise that lacks only its target.

    Its output layer has the rows that the direction may write, after a sample of those that it may
    not. Pushing those intruders down keeps the model right in runtimes that have no output mask.
    """

    def __init__(self, student: Student, batch: Batch) -> None:
        vocabulary, examples = student.vocabulary, batch.examples
        self.targets = examples.targets.select(batch.indices)
        sources = examples.sources.select(batch.indices)
        self._source, self._inputs = forced_inputs(
            vocabulary, examples.direction, sources, self.targets, _HOST
        )
        self._weights = self.filled(np.ones(batch.target_tokens, np.float32))

        writable = vocabulary.routes[examples.direction].writable
        others = np.delete(np.arange(len(vocabulary)), writable)
        self.intruders = min(len(others), _INTRUDERS + -len(writable) % _COLUMN_MULTIPLE)
        intruders = student.random.choice(others, self.intruders, replace=False)
        learns = student.trained_rows[writable]
        self._rows = np.concatenate([intruders, writable[learns]]), writable[~learns].astype(int)
        self.column_of = np.empty(len(vocabulary), np.int64)
        self.column_of[np.concatenate(self._rows)] = np.arange(self.intruders + len(writable))

    def filled(self, values: np.ndarray) -> Tensor:
        """A value for each target token, and then zeros for the filler."""
        filler = np.zeros((len(self._inputs.ids) - len(values), *values.shape[1:]), values.dtype)
        return torch.from_numpy(np.concatenate([values, filler]))

    def exercise(self, target: Target, weight: float, noisy: bool = True) -> Exercise:
        trained, frozen = map(torch.from_numpy, self._rows)
        answer = Answer(trained, frozen, target, weight * self._weights)
        return Exercise(self._source, self._inputs, (answer,), noisy)
