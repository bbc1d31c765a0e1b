"""Growing a vocabulary by the languages and directions of new corpora."""

import string
from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from graftmt.languages import Direction
from graftmt.vocabulary.choosing import Policy, Survey, choose_segmenter
from graftmt.vocabulary.segmenters import WORD_START, Segmenter
from graftmt.vocabulary.table import Language, Route, Vocabulary

# Names, numbers and addresses are copied in these, whatever the target's script.
_ALWAYS_WRITABLE = WORD_START + string.ascii_letters + string.digits + string.punctuation


def grow(
    old: Vocabulary,
    directions: Collection[Direction],
    surveys: Mapping[str, Survey],
    policy: Policy,
) -> Vocabulary:
    """A vocabulary that spells the surveyed text, and leaves old rows and other routes as they are.

    Each new language gets a segmenter and a tag. A piece that the table holds keeps its row.
    """
    rows, routes = dict(old.rows), dict(old.routes)
    controls, segmenters, languages = set(old.controls), dict(old.segmenters), dict(old.languages)
    newcomers = [language for language in surveys if language not in languages]
    policy = replace(policy, most_pieces=policy.most_pieces // max(len(newcomers), 1))
    # A bilingual checkpoint names neither language, which will do only for its own target.
    untagged = {new.target for new in directions} - {each.target for each in old.routes}
    spelling: dict[str, set[int]] = {}
    for language, survey in surveys.items():
        segmenter = choose_segmenter(old, language, survey, policy)
        name = next((name for name, each in segmenters.items() if each is segmenter), language)
        segmenters[name], before = segmenter, languages.get(language, Language(name, ()))
        if before.segmenter != name:
            routes |= _still_reading(routes, language, before.segmenter)
        tag = before.tag
        if not tag and (language in newcomers or language in untagged):
            tag = (rows.setdefault(f"<2{language}>", len(rows)),)
            controls.update(tag)
        languages[language] = replace(before, segmenter=name, tag=tag)
        pieces = [
            *segmenter.pieces(),
            *_characters(segmenter, survey),
            *_ALWAYS_WRITABLE * policy.ascii,
        ]
        spelling[language] = {rows.setdefault(piece, len(rows)) for piece in pieces} - controls
    for direction in directions:
        had = routes[direction].writable.tolist() if direction in routes else [old.markup.end]
        writable = np.array(sorted({*had, *spelling[direction.target]}), np.int32)
        routes[direction] = Route(readable=len(rows), writable=writable, length_ratio=1.0)
    return replace(
        old,
        pieces=tuple(rows),
        controls=frozenset(controls),
        segmenters=segmenters,
        languages=languages,
        routes=routes,
    )


def with_counts(
    vocabulary: Vocabulary,
    direction: Direction,
    source: NDArray[np.int64],
    target: NDArray[np.int64],
) -> Vocabulary:
    """Record how often each row occurs on the two sides of a direction's training pairs."""
    languages = dict(vocabulary.languages)
    for language, counts in zip(direction, (source, target), strict=True):
        total = Counter(languages[language].counts)
        total.update({int(row): int(counts[row]) for row in counts.nonzero()[0]})
        languages[language] = replace(languages[language], counts=dict(total))
    ratio = round(float(target.sum() / source.sum()), 3)
    route = vocabulary.routes[direction]
    # What its segmenter does not know may be spelt with another language's piece.
    writable = np.union1d(route.writable, target.nonzero()[0]).astype(np.int32)
    route = replace(route, writable=writable, length_ratio=ratio)
    return replace(vocabulary, languages=languages, routes={**vocabulary.routes, direction: route})


def with_bridges(vocabulary: Vocabulary, bridges: Mapping[Direction, str]) -> Vocabulary:
    """Add routes that each stand for two others, which meet in the language given."""
    routes = dict(vocabulary.routes)
    for bridge, pivot in bridges.items():
        first = routes[Direction(bridge.source, pivot)]
        second = routes[Direction(pivot, bridge.target)]
        ratio = round(first.length_ratio * second.length_ratio, 3)
        routes[bridge] = Route(len(vocabulary), second.writable, ratio)
    return replace(vocabulary, routes=routes)


def _still_reading(
    routes: Mapping[Direction, Route], language: str, segmenter: str
) -> dict[Direction, Route]:
    """The routes out of a language, tied to the segmenter that it is giving up."""
    own = {key: route for key, route in routes.items() if key.source == language}
    tied = {id(each): replace(each, segmenter=each.segmenter or segmenter) for each in own.values()}
    return {key: tied[id(route)] for key, route in own.items()}


def _characters(segmenter: Segmenter, survey: Survey) -> list[str]:
    """The text's characters as the segmenter sees them, which is after its own normalisation."""
    known = set(segmenter.pieces())
    pieces = {piece for split in segmenter.split(sorted(survey.alphabet)) for piece in split}
    return sorted({character for piece in pieces - known for character in piece})
