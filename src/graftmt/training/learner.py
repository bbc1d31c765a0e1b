"""One update of a network. All its randomness derives from the seed and the step."""

import math
from collections.abc import Sequence
from functools import reduce
from itertools import starmap
from operator import add

import numpy as np
import torch
from torch import Tensor

from graftmt import ranks
from graftmt.errors import GraftError
from graftmt.models.model import Model
from graftmt.network.devices import fast_dtype, send
from graftmt.network.dropout import Dropout
from graftmt.network.workers import side_by_side, worker_count
from graftmt.progress import say
from graftmt.training.batches import Batch, Examples, seeded
from graftmt.training.objectives import Exercise, Objective, Student, joined
from graftmt.training.optimizer import Optimizer
from graftmt.training.recipe import recipe_for, trained_rows

_CPU_MICRO_BATCH, _GPU_MICRO_BATCH = 4_096, 49_152  # Tokens, padding included.
_SMALLEST_EFFICIENT_PART = 1_024
_WIDTH_THAT_FILLS_THE_CORES = 512  # From here on, one part at a time is faster.

_Part = tuple[int, Batch]  # A micro-batch, after the number of its batch.


class Learner:
    """A working copy of a model's network, and its optimiser. The model stays as it is."""

    def __init__(
        self,
        model: Model,
        examples: Sequence[Examples],
        old_rows: int,
        seed: int,
        device: torch.device,
        rate: float = 1.0,
    ) -> None:
        self._vocabulary, self._seed = model.vocabulary, seed
        targets = np.sum([each.targets.counts(len(model.vocabulary)) for each in examples], axis=0)
        self._trained_rows = trained_rows(model, old_rows, targets)
        self.recipe = recipe_for(model, examples).scaled(rate)
        self.network = model.network.converted(device, fast_dtype(device), copy=True)
        self.optimizer = Optimizer(
            model.network, self.network, self.recipe, self._trained_rows, old_rows
        )
        wide = model.network.shape.width >= _WIDTH_THAT_FILLS_THE_CORES
        self._workers = 1 if wide else worker_count(device)
        self._joins = device.type != "cpu"
        self._micro_batch = _CPU_MICRO_BATCH if device.type == "cpu" else _GPU_MICRO_BATCH
        if self._workers > 1:  # Each holds a part's activations at the same time.
            self._micro_batch //= 2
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
        device, tokens = self.network.device, sum(batch.target_tokens for batch, _ in batches)

        def exercise(lesson: int, part: Batch) -> Exercise:
            # All parts of a batch draw alike, so that how it is split does not change its loss.
            random = seeded(self._seed, "update", step, lesson)
            return batches[lesson][1](Student(self._vocabulary, self._trained_rows, random), part)

        def gradients(job: tuple[int, list[_Part]]) -> Sequence[Tensor]:
            number, parts = job
            noise = int(seeded(self._seed, "dropout", step, ranks.rank(), number).integers(1 << 62))
            if device.type == "cuda":
                torch.cuda.manual_seed(noise)
            passes, dropout = joined(list(starmap(exercise, parts))), Dropout(dropout_rate, noise)
            loss = reduce(add, (send(each, device).loss(self.network, dropout) for each in passes))
            return torch.autograd.grad(loss / tokens, self.optimizer.weights)

        while True:
            parts = self._parts([batch for batch, _ in batches])
            try:
                # Parts are added up in their own order, whichever worker finishes first.
                each = side_by_side(gradients, enumerate(self._loads(parts)), self._workers)
                for number, found in enumerate(each):
                    self.optimizer.accumulate(found, first=number == 0)
                break
            except torch.OutOfMemoryError as error:
                self._use_less_memory([part for _, part in parts], error)
        if not parts:
            self.optimizer.abstain()
        self._gradient_norms += self.optimizer.step(rate_factor)

    def _parts(self, batches: Sequence[Batch]) -> list[_Part]:
        """This rank's micro-batches, in equal shares for its workers."""
        first, shares = ranks.rank() * self._workers, ranks.count() * self._workers
        return [
            (lesson, part)
            for lesson, batch in enumerate(batches)
            for share in range(first, first + self._workers)
            for part in batch.share(share, shares).parts(self._micro_batch)
        ]

    def _loads(self, parts: Sequence[_Part]) -> list[list[_Part]]:
        """A GPU takes as many parts at once as fit, since launching a pass is most of its cost."""
        loads: list[list[_Part]] = []
        for part in parts:
            if loads and self._joins:
                lengths = np.concatenate([batch.lengths for _, batch in (*loads[-1], part)])
                if len(lengths) * lengths.max() <= self._micro_batch:
                    loads[-1].append(part)
                    continue
            loads.append([part])
        return loads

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
