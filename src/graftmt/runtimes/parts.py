"""A model as plain networks, since no other runtime switches adapters by direction."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from graftmt.languages import Direction
from graftmt.models.model import Model
from graftmt.network.adapters import Adapter, merged
from graftmt.network.transformer import TABLES, Transformer


def folders_of(model: Model) -> dict[str, list[Direction]]:
    """The directions that share each network, by its folder's name. That of the first is empty."""
    groups: dict[tuple[Adapter, ...], list[Direction]] = defaultdict(list)
    for direction in model.directions:
        groups[model.adapters_of(direction)].append(direction)
    first, *others = (groups[adapters] for adapters in sorted(groups, key=len))
    return {"": first} | {"_".join(directions[0]): directions for directions in others}


def part_for(model: Model, directions: Sequence[Direction]) -> Model:
    routes = {direction: model.vocabulary.routes[direction] for direction in directions}
    # Later rows would only be wrong pieces to write, in a runtime with no mask.
    size = max(route.readable for route in routes.values())
    weights = merged(model.network, model.adapters_of(directions[0])).state_dict()
    weights |= {name: weights[name][:size] for name in TABLES if name in weights}
    vocabulary = replace(
        model.vocabulary,
        pieces=model.vocabulary.pieces[:size],
        controls=frozenset(row for row in model.vocabulary.controls if row < size),
        routes=routes,
    )
    network = Transformer.from_weights(model.network.shape, weights)
    return Model(network, vocabulary, model.family, model.history)
