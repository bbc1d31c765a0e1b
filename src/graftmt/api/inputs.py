"""Reading the arguments that several public functions share."""

from collections import defaultdict
from collections.abc import Collection, Iterable

from graftmt.corpus.sources import Corpus
from graftmt.languages import Direction, matching_tags

Specs = str | Iterable[str]  # One option's value, or several.


def listed(specs: Specs) -> list[str]:
    return [specs] if isinstance(specs, str) else list(specs)


def by_direction(specs: Specs, languages: Collection[str] = ()) -> dict[Direction, list[Corpus]]:
    """Corpora by direction. A source such as en-GB goes under the one of `languages` that fits."""
    corpora = defaultdict(list)
    for corpus in map(Corpus.parse, listed(specs)):
        source, target = corpus.direction
        known = known_language(source, languages)
        corpora[Direction(source if known == target else known, target)].append(corpus)
    return dict(corpora)


def known_language(tag: str, languages: Collection[str]) -> str:
    matches = matching_tags(tag, languages)
    return matches[0] if len(matches) == 1 else tag
