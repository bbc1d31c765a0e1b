"""The diagonal Fisher information: how much a model's fit depends on each weight."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from graftmt.models.model import Model
from graftmt.network.devices import send
from graftmt.training.batches import Batch, Examples, seeded
from graftmt.training.objectives import Student, Supervised, Taker

_SENTENCES = 500  # Of each direction.


def fisher_information(
    model: Model, examples: Sequence[Examples], seed: int, device: torch.device
) -> dict[str, Tensor]:
    """Each sentence's squared gradient, summed over a sample and divided by its target tokens."""
    network = model.network.converted(device, torch.float32)
    weights = dict(network.named_parameters())
    totals = [torch.zeros_like(weight, requires_grad=False) for weight in weights.values()]
    random, tokens = seeded(seed, "fisher"), 0
    student = Student(model.vocabulary, np.ones(len(model.vocabulary), np.bool_), random)
    for each in examples:
        for index in random.permutation(len(each))[:_SENTENCES]:
            batch = Batch(each, np.array([index]))
            loss = send(Supervised(smoothing=0.0)(batch, student), device).loss(Taker(network))
            gradients = [g.to_dense() for g in torch.autograd.grad(loss, list(weights.values()))]
            torch._foreach_addcmul_(totals, gradients, gradients)
            tokens += batch.target_tokens
    return {name: total.cpu() / tokens for name, total in zip(weights, totals, strict=True)}
