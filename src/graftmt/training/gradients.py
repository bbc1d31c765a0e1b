"""Taking an update's gradients, part by part, in the way that suits the device."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import torch
from torch import Tensor

from graftmt.network.devices import send
from graftmt.network.dropout import Dropout
from graftmt.network.graphs import Recordings
from graftmt.network.transformer import Transformer
from graftmt.network.workers import side_by_side, worker_count
from graftmt.training.batches import Batch
from graftmt.training.objectives import Exercise, Objective, Student
from graftmt.training.optimizer import Optimizer

_WIDTH_THAT_FILLS_THE_CORES = 512  # From here on, one part at a time is faster.
# Tokens times width. Up to here, a GPU runs the kernels faster than the host launches them.
_LARGEST_RECORDED_PART = 12_000 * 512


@dataclass(frozen=True)
class Part:
    """A micro-batch."""

    batch: Batch
    objective: Objective
    student: Student
    weight: float  # Of each token's loss.
    noise: int  # Seeds its dropout.

    def exercise(self, roomy: bool = False) -> Exercise:
        return self.objective(replace(self.student, roomy=roomy), self.batch).scaled(self.weight)


class CpuGradients:
    """Workers take parts side by side."""

    micro_batch = 4_096  # Tokens, padding included.

    def __init__(self, network: Transformer, optimizer: Optimizer) -> None:
        self._network, self._optimizer = network, optimizer
        wide = network.shape.width >= _WIDTH_THAT_FILLS_THE_CORES
        self.workers = 1 if wide else worker_count(network.device)

    def accumulate(self, parts: Sequence[Part], dropout_rate: float) -> None:
        def work(part: Part) -> Sequence[Tensor]:
            return _gradients(self._network, part.exercise(), Dropout(dropout_rate, part.noise))

        # Parts are added up in their own order, whichever worker finishes first.
        for number, found in enumerate(side_by_side(work, parts, self.workers)):
            self._optimizer.accumulate(found, first=number == 0)

    def release_memory(self) -> bool:
        return False


@dataclass(frozen=True)
class _Job:
    exercise: Exercise
    dropout_rate: float
    first: bool  # Of its update.


class GpuGradients:
    """Small parts are padded to a few sizes, and each size is one CUDA graph."""

    micro_batch, workers = 49_152, 1

    def __init__(self, network: Transformer, optimizer: Optimizer) -> None:
        self._network, self._work = network, partial(_accumulate, network, optimizer)
        self._recordings: Recordings[_Job] | None = Recordings(self._work, network.device)

    def accumulate(self, parts: Sequence[Part], dropout_rate: float) -> None:
        for number, part in enumerate(parts):
            size = part.batch.target_tokens * self._network.shape.width
            recordings = self._recordings if size <= _LARGEST_RECORDED_PART else None
            job = _Job(part.exercise(roomy=recordings is not None), dropout_rate, number == 0)
            torch.cuda.manual_seed(part.noise)
            if recordings:
                recordings.run(job)
            else:
                self._work(send(job, self._network.device))

    def release_memory(self) -> bool:
        """Give up the graphs, which hold memory of their own. False if that is done already."""
        had, self._recordings = self._recordings is not None, None
        return had


def gradients_for(network: Transformer, optimizer: Optimizer) -> CpuGradients | GpuGradients:
    return (CpuGradients if network.device.type == "cpu" else GpuGradients)(network, optimizer)


def _accumulate(network: Transformer, optimizer: Optimizer, job: _Job) -> None:
    optimizer.accumulate(_gradients(network, job.exercise, Dropout(job.dropout_rate)), job.first)


def _gradients(network: Transformer, exercise: Exercise, dropout: Dropout) -> Sequence[Tensor]:
    return torch.autograd.grad(exercise.loss(network, dropout), list(network.parameters()))
