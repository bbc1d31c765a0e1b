"""Adapters: low-rank updates of a frozen network's matrices, each for some directions alone."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import torch
from torch import Tensor

from graftmt.languages import Direction
from graftmt.network.transformer import FACTORS, TABLES, Transformer

RANK = 32


@dataclass(frozen=True, eq=False)
class Adapter:
    directions: tuple[Direction, ...]
    factors: Mapping[str, Tensor]  # Each linear layer's `up` and `down`.


def merged(network: Transformer, adapters: Iterable[Adapter]) -> Transformer:
    """A plain network that has the adapters' updates in its matrices."""
    weights = network.state_dict()
    for adapter in adapters:
        for name in network.linears:
            up, down = (adapter.factors[name + ending] for ending in FACTORS)
            weights[f"{name}.weight"] = torch.addmm(weights[f"{name}.weight"], up, down)
    return Transformer.from_weights(network.shape, weights)


def with_factors(network: Transformer, seed: int) -> Transformer:
    """A network that computes the same, and in which a new adapter can train."""
    weights, generator = network.state_dict(), torch.Generator().manual_seed(seed)
    for name, linear in network.linears.items():
        outputs, inputs = linear.weight.shape
        weights[f"{name}.up"] = torch.zeros(outputs, RANK)
        weights[f"{name}.down"] = torch.randn(RANK, inputs, generator=generator) * inputs**-0.5
    return Transformer.from_weights(network.shape, weights)


def taken_apart(
    trained: Transformer, frozen: Transformer, directions: Iterable[Direction]
) -> tuple[Transformer, Adapter]:
    """The `frozen` network with the tables of the `trained` one, and that one's adapter."""
    weights = trained.state_dict()
    tables = {name: weight for name, weight in weights.items() if name in TABLES}
    factors = {name: weight for name, weight in weights.items() if name.endswith(FACTORS)}
    network = Transformer.from_weights(frozen.shape, frozen.state_dict() | tables)
    return network, Adapter(tuple(directions), factors)
