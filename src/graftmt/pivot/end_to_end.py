"""The objective of Cheng et al. (2023): the second leg reads the first one's distributions."""

from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from graftmt.decoding.junction import Junction
from graftmt.errors import GraftError
from graftmt.models.cascade import Cascade
from graftmt.network.mixture import Candidates, Seam
from graftmt.settings import check_positive
from graftmt.training.batches import Batch, Examples
from graftmt.training.objectives import Exercise, Student, Supervised, Taker


@dataclass(frozen=True)
class Coupling:
    """The paper's alpha in training, and its beta and gamma."""

    alpha: float = 1.0
    pivot_weight: float = 1.0
    target_weight: float = 1.0

    def __post_init__(self) -> None:
        check_positive("--alpha", self.alpha)
        check_positive("--target-weight", self.target_weight)
        if not 0 <= self.pivot_weight < np.inf:
            raise GraftError(f"--pivot-weight is {self.pivot_weight}. Give 0 or more.")


@dataclass(frozen=True)
class Relay:
    """An exercise for each leg, and the places where one's output is the other's input."""

    first: Exercise
    second: Exercise
    seam: Seam
    trained: Candidates
    frozen: Candidates

    def loss(self, *takers: Taker) -> Tensor:
        first, second = takers
        writer, reader = first.network, second.network
        states = self.first.states(first)
        pivot_loss = self.first.marked(states, writer)
        with torch.no_grad():
            frozen = self.frozen.vectors(writer, reader)
        embedded = self.seam.softened(
            reader.embed(self.second.source.ids),
            reader.shape.embedding_scale,
            states,
            self.trained.vectors(writer, reader),
            frozen,
        )
        return pivot_loss + self.second.marked(self.second.states(second, embedded), reader)


class EndToEnd:
    """Takes batches of the second leg's examples. Those of the first are in the same order."""

    def __init__(
        self, cascade: Cascade, first: Examples, trained_rows: NDArray[np.bool_], coupling: Coupling
    ) -> None:
        self._first, self._coupling = first, coupling
        writer, reader = cascade.first.model.vocabulary, cascade.second.model.vocabulary
        writable = writer.routes[first.direction].writable
        trained, frozen = writable[trained_rows[writable]], writable[~trained_rows[writable]]
        rows = np.concatenate([trained, frozen])
        self._junction = Junction(writer, reader, cascade.second.direction, rows)
        self._trained = self._junction.candidates(slice(len(trained)))
        self._frozen = self._junction.candidates(slice(len(trained), None))

    def __call__(self, batch: Batch, *students: Student) -> Relay:
        (first, second), coupling = students, self._coupling
        written = self._first.targets.select(batch.indices)
        read = batch.examples.sources.select(batch.indices)
        return Relay(
            Supervised(weight=coupling.pivot_weight)(Batch(self._first, batch.indices), first),
            Supervised(weight=coupling.target_weight)(batch, second),
            # The paper corrects only in decoding. Uncorrected, the second leg learns to say less.
            self._junction.seam(written, read, coupling.alpha, "eq-1"),
            self._trained,
            self._frozen,
        )
