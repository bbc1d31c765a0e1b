"""Reading the arguments that several public functions share."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from itertools import chain

from graftmt.corpus.sources import Corpus
from graftmt.languages import Direction, matching_tags

Specs = str | Iterable[str]  # One option's value, or several.


def listed(specs: Specs) -> list[str]:
    return [specs] if isinstance(specs, str) else list(specs)


def by_direction(specs: Specs, old: Collection[Direction] = ()) -> dict[Direction, list[Corpus]]:
    """Corpora by direction. A tag such as en-GB goes under the language of `old` that fits it."""
    corpora, languages = defaultdict(list), set(chain(*old))
    parsed = [Corpus.parse(spec) for spec in listed(specs)]

    def folded(direction: Direction) -> Direction:
        source, target = (known_language(tag, languages) for tag in direction)
        return direction if source == target else Direction(source, target)

    # To a model with en:pt, en:pt-BR is new, and so then is pt-BR in the other corpora.
    languages |= {each.direction.target for each in parsed if folded(each.direction) in old}
    for corpus in parsed:
        corpora[folded(corpus.direction)].append(corpus)
    return dict(corpora)


def known_language(tag: str, languages: Collection[str]) -> str:
    matches = matching_tags(tag, languages)
    return matches[0] if len(matches) == 1 else tag
