"""Growing a vocabulary by the languages and directions of new corpora."""

import math
import string
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import NDArray

from graftmt.languages import Direction, matching_tags
from graftmt.vocabulary.segmenters import WORD_START, Segmenter, learn_segmenter
from graftmt.vocabulary.table import Language, Route, Vocabulary

# Names, numbers and addresses are copied in these, whatever the target's script.
_ALWAYS_WRITABLE = WORD_START + string.ascii_letters + string.digits + string.punctuation
_RESERVED_PIECES = 3  # SentencePiece's own: unknown, start and end.
_LONGEST_SAMPLE_SENTENCE = 1000  # Characters. SentencePiece skips what passes 4,192 bytes.


@dataclass
class Survey:
    """What a pass over a language's text found."""

    sample: list[str] = field(default_factory=list)
    alphabet: set[str] = field(default_factory=set)
    characters: int = 0


def grow(
    old: Vocabulary,
    directions: Iterable[Direction],
    surveys: Mapping[str, Survey],
    most_pieces: int,
    merges: int | None = None,
    lender: Vocabulary | None = None,
) -> Vocabulary:
    """A vocabulary that spells the surveyed text, and leaves old rows and other routes as they are.

    Each new language gets a segmenter and a tag. They share `most_pieces` between them, or get
    `merges` each, or the segmenter that `lender` has for them. A piece that the table already holds
    keeps its row.
    """
    rows = dict(old.rows)
    controls, segmenters, languages = set(old.controls), dict(old.segmenters), dict(old.languages)
    newcomers = [language for language in surveys if language not in languages]
    spelling: dict[str, set[int]] = {}
    for language, survey in surveys.items():
        if language in newcomers:
            tag = rows.setdefault(f"<2{language}>", len(rows))
            controls.add(tag)
            if lender and (lent := matching_tags(language, lender.languages)):
                segmenters[language] = lender.segmenter(lent[0])
            else:
                segmenters[language] = _learn(survey, most_pieces // len(newcomers), merges)
            languages[language] = Language(segmenter=language, tag=(tag,))
        segmenter = segmenters[languages[language].segmenter]
        pieces = [*segmenter.pieces(), *_characters(segmenter, survey), *_ALWAYS_WRITABLE]
        spelling[language] = {rows.setdefault(piece, len(rows)) for piece in pieces}
    routes = dict(old.routes)
    for direction in directions:
        before = routes[direction].writable.tolist() if direction in routes else [old.markup.end]
        writable = np.array(sorted({*before, *spelling[direction.target]}), np.int32)
        routes[direction] = Route(readable=len(rows), writable=writable, length_ratio=1.0)
    return Vocabulary(tuple(rows), frozenset(controls), old.markup, segmenters, languages, routes)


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


def _learn(survey: Survey, most_pieces: int, merges: int | None) -> Segmenter:
    sample = [sentence[:_LONGEST_SAMPLE_SENTENCE] for sentence in survey.sample]
    if merges:
        return learn_segmenter(sample, len(survey.alphabet) + _RESERVED_PIECES + merges, "bpe")
    # Each piece needs examples to be learned from, so a small corpus gets few.
    size = min(round(3 * math.sqrt(survey.characters)), most_pieces)
    return learn_segmenter(sample, max(size, len(survey.alphabet) + 32))


def _characters(segmenter: Segmenter, survey: Survey) -> list[str]:
    """The text's characters as the segmenter sees them, which is after its own normalisation."""
    known = set(segmenter.pieces())
    pieces = {piece for split in segmenter.split(sorted(survey.alphabet)) for piece in split}
    return sorted({character for piece in pieces - known for character in piece})
