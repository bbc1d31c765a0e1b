"""An objective turns a batch into a loss. The loop never asks which one it has."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from graftmt.network.devices import send
from graftmt.network.dropout import Dropout
from graftmt.network.layout import Tokens
from graftmt.network.loss import Distributions, Labels, Target, output_loss
from graftmt.network.transformer import Transformer, look_up
from graftmt.training.batches import Batch
from graftmt.vocabulary.table import Ids, Vocabulary

_INTRUDERS = 256
_COLUMN_MULTIPLE = 16  # Matrix kernels want their sizes aligned.


@dataclass(frozen=True)
class Student:
    """The network in training, as one update sees it."""

    network: Transformer
    vocabulary: Vocabulary
    trained_rows: NDArray[np.bool_]  # [V]
    dropout: Dropout
    random: np.random.Generator


class Objective(Protocol):
    def __call__(self, student: Student, batch: Batch) -> Tensor:
        """The batch's loss, in nats, summed over its target tokens."""


@dataclass(frozen=True)
class Supervised:
    """Learn the batch's target sentences."""

    smoothing: float = 0.1

    def __call__(self, student: Student, batch: Batch) -> Tensor:
        output = _OutputLayer(student, batch)
        labels = student.vocabulary.labels(batch.examples.targets.select(batch.indices))
        target = Labels(output.columns(labels), self.smoothing, output.intruders)
        return output.loss(_states(student, batch, student.dropout), target)


@dataclass(frozen=True)
class Distilled:
    """Learn a teacher's distribution at each position of the batch's targets."""

    weight: float

    def __call__(self, student: Student, batch: Batch) -> Tensor:
        output, teacher = _OutputLayer(student, batch), batch.teacher()
        probabilities = send(torch.from_numpy(teacher.probabilities), student.network.device)
        target = Distributions(output.columns(teacher.rows), probabilities, output.intruders)
        # The teacher ran without dropout, and a student that equals it should feel no pull.
        return self.weight * output.loss(_states(student, batch, Dropout(0.0)), target)


class _OutputLayer:
    """The rows that a direction may write, after a sample of those that it may not.

    Pushing those intruders down keeps the model right in runtimes that have no output mask.
    """

    def __init__(self, student: Student, batch: Batch) -> None:
        self._network, size = student.network, len(student.vocabulary)
        writable = student.vocabulary.routes[batch.examples.direction].writable
        others = np.delete(np.arange(size), writable)
        self.intruders = min(len(others), _INTRUDERS + -len(writable) % _COLUMN_MULTIPLE)
        intruders = student.random.choice(others, self.intruders, replace=False)
        trained = student.trained_rows[writable]
        order = np.concatenate([intruders, writable[trained], writable[~trained]])
        self._trained = self.intruders + int(trained.sum())
        self._rows = send(torch.from_numpy(order), self._network.device)
        self._column_of = np.empty(size, np.int64)
        self._column_of[order] = np.arange(len(order))

    def columns(self, rows: Ids) -> Tensor:
        return send(torch.from_numpy(self._column_of[rows]), self._network.device)

    def loss(self, states: Tensor, target: Target) -> Tensor:
        table = self._network.output_table
        trained = look_up(table, self._rows[: self._trained])
        frozen = table.detach().index_select(0, self._rows[self._trained :])
        return output_loss(states, trained, frozen, target)


def _states(student: Student, batch: Batch, dropout: Dropout) -> Tensor:
    vocabulary, examples, device = student.vocabulary, batch.examples, student.network.device
    sources = vocabulary.encoder_inputs(examples.sources.select(batch.indices), examples.direction)
    inputs = vocabulary.decoder_inputs(examples.targets.select(batch.indices))
    states: Tensor = student.network(Tokens.of(sources, device), Tokens.of(inputs, device), dropout)
    return states
