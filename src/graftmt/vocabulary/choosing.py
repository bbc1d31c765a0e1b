"""Choosing how a language is cut up: by the model's pieces where they will do, or by new ones."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from graftmt.languages import matching_tags
from graftmt.settings import Pieces
from graftmt.vocabulary.segmenters import WORD_START, Segmenter, learn_segmenter
from graftmt.vocabulary.table import Vocabulary

_RESERVED_PIECES = 3  # SentencePiece's own: unknown, start and end.
_LONGEST_SAMPLE_SENTENCE = 1000  # Characters. SentencePiece skips what passes 4,192 bytes.
_TRIAL_SENTENCES = 2_000
# Old pieces are trained already, so they may make sentences this much longer than new ones would.
_TOLERATED_LENGTH = 1.25


@dataclass
class Survey:
    """What a pass over a language's text found."""

    sample: list[str] = field(default_factory=list)
    alphabet: set[str] = field(default_factory=set)
    characters: int = 0


@dataclass(frozen=True)
class Policy:
    """How a vocabulary grows. All but the last are for the languages that it does not have."""

    most_pieces: int = 30_000  # To learn, for all of them together,
    merges: int | None = None  # or BPE merges for each.
    pieces: Pieces = "auto"
    lender: Vocabulary | None = None  # Its segmenters serve the languages that it has.
    ascii: bool = True  # Whether it gains all of ASCII, which the text may not hold.


def choose_segmenter(old: Vocabulary, language: str, survey: Survey, policy: Policy) -> Segmenter:
    """One under which the surveyed text survives."""
    if language in old.languages:
        return _spelling_all(old.segmenter(language), survey)
    if policy.lender and (lent := matching_tags(language, policy.lender.languages)):
        return _spelling_all(policy.lender.segmenter(lent[0]), survey)
    if not old.segmenters or policy.pieces == "learn" or policy.merges:
        return _learn(survey, policy)
    trial = survey.sample[:: -(-len(survey.sample) // _TRIAL_SENTENCES)]
    kept = _spelling_all(best_segmenter(old, trial), survey)
    if policy.pieces == "keep":
        return kept
    learned = _learn(survey, policy)
    ours, theirs = (_length(each, trial) for each in (kept, learned))
    return kept if ours <= _TOLERATED_LENGTH * theirs else learned


def best_segmenter(vocabulary: Vocabulary, sentences: Sequence[str]) -> Segmenter:
    """Of those that a vocabulary has, the one that needs fewest pieces."""
    return min(vocabulary.segmenters.values(), key=lambda each: _length(each, sentences))


def _length(segmenter: Segmenter, sentences: Sequence[str]) -> int:
    """In pieces, where an unknown stretch counts by its characters."""
    known = set(segmenter.pieces())
    pieces = (piece for split in segmenter.split(sentences) for piece in split)
    return sum(1 if piece in known else len(piece) for piece in pieces)


def _spelling_all(segmenter: Segmenter, survey: Survey) -> Segmenter:
    """The segmenter, or a faithful copy if it would change any of the characters."""
    characters = sorted(survey.alphabet - {" ", WORD_START})
    framed = [f"a{character}a" for character in characters]
    if list(map(_joined, segmenter.split(framed))) == framed:
        return segmenter
    return segmenter.extended(characters, normalising=False)


def _joined(pieces: Iterable[str]) -> str:
    return "".join(pieces).removeprefix(WORD_START)


def _learn(survey: Survey, policy: Policy) -> Segmenter:
    sample = [sentence[:_LONGEST_SAMPLE_SENTENCE] for sentence in survey.sample]
    if policy.merges:
        size = len(survey.alphabet) + _RESERVED_PIECES + policy.merges
        return learn_segmenter(sample, size, "bpe")
    # Each piece needs examples to be learned from, so a small corpus gets few.
    size = min(round(3 * math.sqrt(survey.characters)), policy.most_pieces)
    return learn_segmenter(sample, max(size, len(survey.alphabet) + 32))
