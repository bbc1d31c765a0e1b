"""One update of a network. All its randomness derives from the seed and the step."""

import math
from collections.abc import Sequence

import numpy as np
import torch

from graftmt import ranks
from graftmt.errors import GraftError
from graftmt.models.model import Model
from graftmt.network.devices import fast_dtype
from graftmt.progress import say
from graftmt.training.batches import Batch, Examples, seeded
from graftmt.training.gradients import Part, gradients_for
from graftmt.training.objectives import Objective, Student
from graftmt.training.optimizer import Optimizer
from graftmt.training.recipe import recipe_for, trained_rows

_SMALLEST_EFFICIENT_PART = 1_024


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
        batch_tokens = sum(each.batch_tokens for each in examples)
        self.recipe = recipe_for(model, [each.direction for each in examples], batch_tokens)
        self.network = model.network.converted(device, fast_dtype(device), copy=True)
        self.optimizer = Optimizer(
            model.network, self.network, self.recipe, self._trained_rows, old_rows
        )
        self._gradients = gradients_for(self.network, self.optimizer)
        self._micro_batch = self._gradients.micro_batch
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
        while True:
            parts = self._parts(step, batches)
            try:
                self._gradients.accumulate(parts, dropout_rate)
                break
            except torch.OutOfMemoryError as error:
                if not self._gradients.release_memory():
                    self._use_less_memory([part.batch for part in parts], error)
        if not parts:
            self.optimizer.abstain()
        self._gradient_norms += self.optimizer.step(rate_factor)

    def _parts(self, step: int, batches: Sequence[tuple[Batch, Objective]]) -> list[Part]:
        """This rank's micro-batches, in equal shares for its workers."""
        rank, workers = ranks.rank(), self._gradients.workers
        weight, parts = 1 / sum(batch.target_tokens for batch, _ in batches), list[Part]()
        for lesson, (batch, objective) in enumerate(batches):
            for share in range(rank * workers, (rank + 1) * workers):
                for part in batch.share(share, ranks.count() * workers).parts(self._micro_batch):
                    # All parts of a batch draw alike, so its split does not change its loss.
                    random = seeded(self._seed, "update", step, lesson)
                    student = Student(self._vocabulary, self._trained_rows, random)
                    noise = seeded(self._seed, "dropout", step, rank, len(parts)).integers(1 << 62)
                    parts.append(Part(part, objective, student, weight, int(noise)))
        return parts

    def _use_less_memory(self, parts: Sequence[Batch], error: Exception) -> None:
        """Smaller parts cost least, until they are too small to keep the device busy."""
        size = min(self._micro_batch, max(part.target_tokens for part in parts))
        divisible = any(len(part.indices) > 1 for part in parts)
        if not self.network.recomputes and (size <= _SMALLEST_EFFICIENT_PART or not divisible):
            self.network.recomputes = True
            say("Out of memory: recomputing activations from now on.")
        elif divisible:
            self._micro_batch = size // 2
            say(f"Out of memory: splitting batches into parts of {size // 2:,} tokens.")
        else:
            raise GraftError(
                "The model and its optimiser do not fit in the device's memory, even with one "
                "sentence at a time. Use a larger GPU, a smaller model, or --device cpu."
            ) from error
