"""The optimiser: float32 master weights behind a network that computes in a faster format."""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from graftmt import ranks
from graftmt.network.transformer import FACTORS, TABLES, Transformer
from graftmt.training.muon import Muon
from graftmt.training.recipe import Trainee

_LARGEST_GRADIENT_NORM = 1.0
_BETAS = (0.9, 0.98)


@dataclass(frozen=True)
class _Slot:
    """A weight that learns, or some rows of one."""

    name: str
    rows: Tensor | None
    master: Tensor
    rate: float

    def part_of(self, weights: Mapping[str, Tensor]) -> Tensor:
        """Its own values among some of the network's shape."""
        whole = weights[self.name].to(self.master.device)
        return whole if self.rows is None else whole[self.rows]


class Optimizer:
    """Trains `working` from the trainee's weights, which it leaves as they are.

    Matrices get Muon unless the recipe is relative; all else gets AdamW. With a stiffness, it adds
    `stiffness / 2 * (weight - its start) ** 2` to the loss.
    """

    def __init__(self, trainee: Trainee, working: Transformer) -> None:
        self._start, self._recipe = start, recipe = trainee.model.network, trainee.recipe
        matrices = set() if recipe.relative else set(map(id, working.matrices()))
        slots = list(_slots(trainee, working.device))
        names = {slot.name for slot in slots}
        for name, weight in working.named_parameters():
            weight.requires_grad_(name in names)
        self._working = {name: w for name, w in working.named_parameters() if name in names}
        self.weights = list(self._working.values())  # Those of `working` that learn.
        orthogonal = [slot for slot in slots if id(self._working[slot.name]) in matrices]
        self._slots = orthogonal + [s for s in slots if id(self._working[s.name]) not in matrices]
        self.masters = [slot.master for slot in self._slots]
        sizes = [master.numel() for master in self.masters]
        # One buffer, for the ranks to add up at once. Fast kernels need each part aligned.
        starts = np.cumsum([0, *(size + -size % 16 for size in sizes)]).tolist()
        self._gradient = torch.zeros(starts[-1], device=working.device)
        self._gradients = [
            self._gradient[start : start + master.numel()].view_as(master)
            for start, master in zip(starts[:-1], self.masters, strict=True)
        ]
        self._orthogonal = len(orthogonal)
        self._muon = Muon(
            self.masters[: self._orthogonal], working.embedding.dtype, recipe.muon_rows
        )
        self._adam_groups: dict[tuple[float, float], list[int]] = defaultdict(list)
        self._moments: dict[int, Tensor] = {}
        for index in range(self._orthogonal, len(self._slots)):
            slot = self._slots[index]
            decay = recipe.weight_decay if slot.master.ndim > 1 else 0.0
            self._adam_groups[slot.rate, decay].append(index)
            self._moments[index] = slot.master.new_zeros(2, *slot.master.shape)
        self._steps = torch.zeros((), device=working.device)
        self._springs: list[tuple[Tensor, Tensor]] = []
        if stiffness := trainee.stiffness:
            rest = start.state_dict()
            self._springs = [(slot.part_of(rest), slot.part_of(stiffness)) for slot in self._slots]

    def state(self) -> list[Tensor]:
        """Every tensor that a checkpoint must hold. Call `publish` after writing to them."""
        return [*self.masters, *self._muon.momenta, *self._moments.values(), self._steps]

    def accumulate(self, gradients: Sequence[Tensor], first: bool) -> None:
        """Add a micro-batch's gradients, given in the order of `weights`.

        The `first` of an update replace what was there.
        """
        by_name = dict(zip(self._working, gradients, strict=True))
        totals, additions = [], []
        for slot, total in zip(self._slots, self._gradients, strict=True):
            gradient = by_name[slot.name]
            if slot.rows is None:
                totals.append(total)
                additions.append(gradient)
                continue
            rows = gradient._indices()[0]
            places = torch.searchsorted(slot.rows, rows).clamp_(max=len(slot.rows) - 1)
            ours = (slot.rows[places] == rows)[:, None].float()
            (total.zero_() if first else total).index_add_(0, places, gradient._values() * ours)
        if first:
            torch._foreach_copy_(totals, additions)
        else:
            torch._foreach_add_(totals, additions)

    def abstain(self) -> None:
        """Stands for `accumulate` where a batch is too small to give this rank a share."""
        self._gradient.zero_()

    @torch.no_grad()
    def step(self, rate_factor: float) -> Tensor:
        """Apply the gradients that all the ranks have accumulated, and give their norm."""
        ranks.add_up(self._gradient)
        if self._springs:
            starts, stiffness = zip(*self._springs, strict=True)
            drifts = torch._foreach_sub(self.masters, starts)
            torch._foreach_addcmul_(self._gradients, stiffness, drifts)
        norm: Tensor = torch.linalg.vector_norm(torch.stack(torch._foreach_norm(self._gradients)))
        excess = (norm / _LARGEST_GRADIENT_NORM).clamp(min=1.0)
        self._muon.step(
            self._gradients, excess, self._recipe.rate * rate_factor, self._recipe.weight_decay
        )
        self._steps += 1
        for (rate, decay), group in self._adam_groups.items():
            # The kernel behind torch.optim.AdamW, whose first use imports the whole compiler.
            torch._fused_adamw_(
                [self.masters[index] for index in group],
                [self._gradients[index] for index in group],
                [self._moments[index][0] for index in group],
                [self._moments[index][1] for index in group],
                [], [self._steps] * len(group),
                lr=rate * rate_factor, beta1=_BETAS[0], beta2=_BETAS[1], weight_decay=decay,
                eps=1e-12, amsgrad=False, maximize=False, grad_scale=excess,
            )  # fmt: skip
        self.publish()
        return norm

    @torch.no_grad()
    def publish(self) -> None:
        """Bring the working network up to date with the masters."""
        _write(self._slots, self.masters, self._working)

    def network(self, masters: Sequence[Tensor]) -> Transformer:
        """A float32 network on the CPU, from a copy of `masters` taken at any time."""
        weights = {name: weight.clone() for name, weight in self._start.state_dict().items()}
        _write(self._slots, [master.cpu() for master in masters], weights)
        return Transformer.from_weights(self._start.shape, weights)


def _slots(trainee: Trainee, device: torch.device) -> Iterator[_Slot]:
    start, recipe, old_rows = trainee.model.network, trainee.recipe, trainee.old_rows
    rows = torch.from_numpy(trainee.trained_rows).nonzero().squeeze(1)
    weights, adapting = start.state_dict(), start.adapting
    for name, weight in weights.items():
        beneath_adapter = adapting and name not in TABLES and not name.endswith(FACTORS)
        if beneath_adapter or name.startswith(trainee.frozen):
            continue
        # An adapter's `up` starts at zero, and so takes its size from the weight that it updates.
        like = weights[name.replace(".up", ".weight")]
        # Sizes are rounded to powers of 2, so that the weights fall into few groups.
        size = 2 ** round(math.log2(like.square().mean() + 1e-6) / 2) if recipe.relative else 1
        if name not in TABLES:
            factor = recipe.encoder_factor if name.startswith("encoder") else 1.0
            yield _Slot(name, None, weight.to(device, copy=True), recipe.rate * factor * size)
            continue
        parts = (rows[rows < old_rows], recipe.rate), (rows[rows >= old_rows], recipe.new_row_rate)
        for part, rate in parts:
            if len(part):
                yield _Slot(name, part.to(device), weight[part].to(device), rate * size)


def _write(slots: Sequence[_Slot], values: Sequence[Tensor], weights: Mapping[str, Tensor]) -> None:
    whole = [(weights[s.name], v) for s, v in zip(slots, values, strict=True) if s.rows is None]
    torch._foreach_copy_([weight for weight, _ in whole], [value for _, value in whole])
    for slot, value in zip(slots, values, strict=True):
        if slot.rows is not None:
            weight = weights[slot.name]
            weight.index_copy_(0, slot.rows.to(weight.device), value.to(weight.dtype))
