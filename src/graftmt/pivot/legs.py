"""Finding the direction of each of two models in which they meet, before any work."""

from collections.abc import Collection, Sequence
from itertools import islice

from graftmt.errors import GraftError
from graftmt.languages import Direction, matching_tags

_MOST_LISTED = 8


def find_legs(
    first: Collection[Direction],
    second: Collection[Direction],
    via: str | None = None,
    wanted: Direction | None = None,
) -> tuple[Direction, Direction]:
    """A direction of each model, which together serve `wanted` through `via`."""
    if not first or not second:
        raise GraftError("A model does not say its directions. Name them, as in MODEL@en:de.")
    written, read = {each.target for each in first}, {each.source for each in second}
    pivots = {tag for tag in _fitting(via, written) if matching_tags(tag, read)}
    if not pivots:
        raise GraftError(
            f"The two models do not meet in {via or 'any language'}: the first translates into "
            f"{_listed(written)}, and the second from {_listed(read)}. "
            "Name first a model into the pivot language, and then one out of it."
        )
    source, target = wanted or (None, None)
    into = [each for each in first if each.target in pivots]
    met = _fitting(via, {tag for tag in read if matching_tags(tag, pivots)})
    onward = [each for each in second if each.source in met]
    sources, targets = {each.source for each in into}, {each.target for each in onward}
    starts, ends = _fitting(source, sources), _fitting(target, targets)
    outward = [each for each in onward if each.target in ends]
    every = (
        (there, out)
        for there in into
        if there.source in starts
        for meeting in [matching_tags(there.target, met)]
        for out in outward
        if out.source in meeting and out.target != there.source
    )
    chains = list(islice(every, _MOST_LISTED))  # Two multilingual models have millions.
    if not chains:
        raise GraftError(
            f"The two models cannot translate {wanted or 'into another language'} through "
            f"{_listed(pivots)}: the first starts from {_listed(sources)}, and the second ends in "
            f"{_listed(targets)}. Give data for such a pair, or other models."
        )
    if len(chains) > 1:
        raise GraftError(_ambiguity(chains))
    return chains[0]


def _fitting(wanted: str | None, offered: Collection[str]) -> Collection[str]:
    return offered if wanted is None else matching_tags(wanted, offered)


def _ambiguity(chains: Sequence[tuple[Direction, Direction]]) -> str:
    pairs = {f"{there.source}:{onward.target}" for there, onward in chains}
    if len(pairs) > 1:
        return (
            f"The two models could translate {_listed(pairs)}, for example. Choose one with --pair."
        )
    pivots = {there.target for there, _ in chains}
    return f"The two models meet in {_listed(pivots)}, for example. Choose one with --via."


def _listed(names: Collection[str]) -> str:
    more = f" and {len(names) - _MOST_LISTED:,} more" * (len(names) > _MOST_LISTED)
    return (", ".join(sorted(names)[:_MOST_LISTED]) or "nothing") + more
