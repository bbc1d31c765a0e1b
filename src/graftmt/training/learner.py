"""One update of a network. All its randomness derives from the seed and the step."""

import math
from collections.abc import Sequence

import numpy as np
import torch

from graftmt.models.model import Model
from graftmt.network.devices import fast_dtype
from graftmt.network.dropout import Dropout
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
        on_gpu, random = self.network.device.type == "cuda", seeded(self._seed, "update", step)
        noise = int(random.integers(1 << 62))
        if on_gpu:
            torch.cuda.manual_seed(noise)
        dropout = Dropout(dropout_rate, noise)
        student = Student(self.network, self._vocabulary, self._trained_rows, dropout, random)
        tokens = sum(batch.target_tokens for batch, _ in batches)
        for batch, objective in batches:
            for part in batch.parts(_GPU_MICRO_BATCH if on_gpu else _CPU_MICRO_BATCH):
                (objective(student, part) / tokens).backward()
        self._gradient_norms += self.optimizer.step(rate_factor)
