"""One update of a network. All its randomness derives from the seed and the step."""

import math
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from graftmt.models.model import Model
from graftmt.network.devices import fast_dtype
from graftmt.network.dropout import Dropout
from graftmt.network.workers import side_by_side, worker_count
from graftmt.training.batches import Batch, Examples, seeded
from graftmt.training.objectives import Objective, Student
from graftmt.training.optimizer import Optimizer
from graftmt.training.recipe import recipe_for, trained_rows

_CPU_MICRO_BATCH, _GPU_MICRO_BATCH = 4_096, 49_152  # Tokens, padding included.


class Learner:
    """A working copy of a model's network, and its optimiser. The model stays as it is."""

    def __init__(
        self,
        model: Model,
        examples: Sequence[Examples],
        old_rows: int,
        seed: int,
        device: torch.device,
    ) -> None:
        self._vocabulary, self._seed = model.vocabulary, seed
        targets = np.sum([each.targets.counts(len(model.vocabulary)) for each in examples], axis=0)
        self._trained_rows = trained_rows(model, old_rows, targets)
        self.recipe = recipe_for(model)
        self.network = model.network.converted(device, fast_dtype(device), copy=True)
        self.optimizer = Optimizer(
            model.network, self.network, self.recipe, self._trained_rows, old_rows
        )
        self._gradient_norms = torch.zeros((), device=device)  # A sum, which a GPU keeps to itself.

    @property
    def diverged(self) -> bool:
        return not math.isfinite(self._gradient_norms)

    def update(
        self,
        step: int,
        batches: Sequence[tuple[Batch, Objective]],
        rate_factor: float,
        dropout_rate: float,
    ) -> None:
        device, weights = self.network.device, list(self.network.parameters())
        if device.type == "cuda":
            torch.cuda.manual_seed(int(seeded(self._seed, "update", step).integers(1 << 62)))
        tokens = sum(batch.target_tokens for batch, _ in batches)

        def gradients(job: tuple[int, tuple[Batch, Objective]]) -> Sequence[Tensor]:
            number, (part, objective) = job
            random = seeded(self._seed, "update", step, number)
            dropout = Dropout(dropout_rate, int(random.integers(1 << 62)))
            student = Student(self.network, self._vocabulary, self._trained_rows, dropout, random)
            return torch.autograd.grad(objective(student, part) / tokens, weights)

        # Parts are added up in their own order, whichever worker finishes first.
        for found in side_by_side(gradients, enumerate(_parts(batches, device)), device):
            self.optimizer.accumulate(found)
        self._gradient_norms += self.optimizer.step(rate_factor)


def _parts(
    batches: Sequence[tuple[Batch, Objective]], device: torch.device
) -> list[tuple[Batch, Objective]]:
    """Micro-batches that fit in memory, and at least one for each worker."""
    limit = _CPU_MICRO_BATCH if device.type == "cpu" else _GPU_MICRO_BATCH
    parts = [(part, objective) for batch, objective in batches for part in batch.parts(limit)]
    while len(parts) % worker_count(device):
        parts.sort(key=lambda part: -part[0].target_tokens)
        (largest, objective), *rest = parts
        if len(largest.indices) == 1:
            break
        parts = [*((half, objective) for half in largest.halves()), *rest]
    return parts
