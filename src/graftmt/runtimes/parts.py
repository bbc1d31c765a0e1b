"""A model as plain networks, since no other runtime switches adapters by direction."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

from graftmt.languages import Direction
from graftmt.models.model import Model
from graftmt.network.adapters import Adapter, merged
from graftmt.network.transformer import TABLES, Transformer


def parts_of(model: Model) -> Iterator[tuple[str, Model]]:
    """Each one with its folder's name, which for the first is empty."""
    groups: dict[tuple[Adapter, ...], list[Direction]] = defaultdict(list)
    for direction in model.directions:
        groups[model.adapters_of(direction)].append(direction)
    for number, (adapters, directions) in enumerate(
        sorted(groups.items(), key=lambda g: len(g[0]))
    ):
        routes = {direction: model.vocabulary.routes[direction] for direction in directions}
        # Later rows would only be wrong pieces to write, in a runtime with no mask.
        size = max(route.readable for route in routes.values())
        weights = merged(model.network, adapters).state_dict()
        weights |= {name: weights[name][:size] for name in TABLES if name in weights}
        vocabulary = replace(
            model.vocabulary,
            pieces=model.vocabulary.pieces[:size],
            controls=frozenset(row for row in model.vocabulary.controls if row < size),
            routes=routes,
        )
        network = Transformer.from_weights(model.network.shape, weights)
        part = Model(network, vocabulary, model.family, model.history)
        yield "_".join(directions[0]) if number else "", part
