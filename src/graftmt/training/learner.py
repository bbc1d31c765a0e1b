"""One update of the networks in training. All its randomness derives from the seed and the step."""

import math
from collections.abc import Iterable, Sequence
from functools import reduce
from itertools import islice, starmap
from operator import add

import numpy as np
import torch
from torch import Tensor

from graftmt import ranks
from graftmt.errors import GraftError
from graftmt.network.devices import fast_dtype, send
from graftmt.network.dropout import Dropout
from graftmt.network.workers import side_by_side, worker_count
from graftmt.progress import say
from graftmt.training.batches import Batch, seeded
from graftmt.training.objectives import Objective, Student, Taker, Work, joined
from graftmt.training.optimizer import Optimizer
from graftmt.training.recipe import Trainee

_CPU_MICRO_BATCH, _GPU_MICRO_BATCH = 4_096, 49_152  # Tokens, padding included.
_SMALLEST_EFFICIENT_PART = 1_024
_WIDTH_THAT_FILLS_THE_CORES = 512  # From here on, one part at a time is faster.

_Part = tuple[int, Batch]  # A micro-batch, after the number of its batch.


class Learner:
    """A working copy of each trainee's network, and its optimiser. The models stay as they are.

    Several trainees are the legs of a cascade, in order.
    """

    def __init__(self, trainees: Sequence[Trainee], seed: int, device: torch.device) -> None:
        self._trainees, self._seed, self._device = trainees, seed, device
        self.networks = [
            each.model.network.converted(device, fast_dtype(device), copy=True) for each in trainees
        ]
        self.optimizers = list(map(Optimizer, trainees, self.networks))
        wide = any(each.shape.width >= _WIDTH_THAT_FILLS_THE_CORES for each in self.networks)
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
        steps_per_epoch: float,
    ) -> None:
        device, tokens = self._device, sum(batch.target_tokens for batch, _ in batches)
        recipes = [each.recipe for each in self._trainees]
        weights = [weight for optimizer in self.optimizers for weight in optimizer.weights]

        def exercise(lesson: int, part: Batch) -> Work:
            # All parts of a batch draw alike, so that how it is split does not change its loss.
            random = seeded(self._seed, "update", step, lesson)
            students = (Student(t.model.vocabulary, t.trained_rows, random) for t in self._trainees)
            return batches[lesson][1](part, *students)

        def gradients(job: tuple[int, list[_Part]]) -> Sequence[Tensor]:
            number, parts = job
            noise = int(seeded(self._seed, "dropout", step, ranks.rank(), number).integers(1 << 62))
            if device.type == "cuda":
                torch.cuda.manual_seed(noise)
            takers = [
                Taker(network, Dropout(recipe.dropout_at(step / steps_per_epoch), noise + leg))
                for leg, (network, recipe) in enumerate(zip(self.networks, recipes, strict=True))
            ]
            passes = joined(list(starmap(exercise, parts)))
            loss = reduce(add, (send(each, device).loss(*takers) for each in passes))
            return torch.autograd.grad(loss / tokens, weights, allow_unused=True)

        while True:
            parts = self._parts([batch for batch, _ in batches])
            try:
                # Parts are added up in their own order, whichever worker finishes first.
                each = side_by_side(gradients, enumerate(self._loads(parts)), self._workers)
                reached = self._accumulate(each)
                break
            except torch.OutOfMemoryError as error:
                self._use_less_memory([part for _, part in parts], error)
        for optimizer, recipe in zip(self.optimizers, recipes, strict=True):
            if optimizer not in reached:
                optimizer.abstain()
            settling = recipe.settling(step, steps_per_epoch)
            self._gradient_norms += optimizer.step(rate_factor * settling)

    def _accumulate(self, gradients: Iterable[Sequence[Tensor]]) -> set[Optimizer]:
        """Gives the optimisers that got any. A part may leave a network out."""
        reached: set[Optimizer] = set()
        for found in map(iter, gradients):
            for optimizer in self.optimizers:
                own = list(islice(found, len(optimizer.weights)))
                if own[0] is not None:
                    optimizer.accumulate(own, first=optimizer not in reached)
                    reached.add(optimizer)
        return reached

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
        if not self.networks[0].recomputes and (size <= _SMALLEST_EFFICIENT_PART or not divisible):
            for network in self.networks:
                network.recomputes = True
            say("Out of memory: recomputing activations from now on.")
        elif divisible:
            self._micro_batch = size // 2
            say(f"Out of memory: splitting batches into parts of {size // 2:,} tokens.")
        else:
            raise GraftError(
                "The model and its optimiser do not fit in the device's memory, even with one "
                "sentence at a time. Use a larger GPU, a smaller model, or --device cpu."
            ) from error
