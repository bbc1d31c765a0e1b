"""Which of a direction's pairs training should not see, and what is wrong with a whole corpus."""

from array import array
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from itertools import compress

import numpy as np
from numpy.typing import NDArray

from graftmt.corpus.identification import identifiable, ranked
from graftmt.corpus.records import FUZZY, LOCKED, OBSOLETE, OTHER_LANGUAGES, UNTRANSLATED
from graftmt.corpus.sources import Corpus
from graftmt.languages import Direction

LONGEST_TEXT = 2_000  # Characters on one side.
REASONS = (
    None, UNTRANSLATED, FUZZY, OBSOLETE, LOCKED, OTHER_LANGUAGES,
    "empty side", "too long", "copy", "in dev", "shifted", "length ratio", "duplicate",
)  # fmt: skip

_CODES = {reason: code for code, reason in enumerate(REASONS)}
_WILDEST_RATIO, _RATIO_SLACK = 3.0, 10  # The slack, in characters, spares short strings.
_WINDOW, _SMALLEST_WINDOW, _FARTHEST_SHIFT = 50, 20, 5
_MOSTLY_SHIFTED = 0.2
_IDENTIFIED, _FEWEST_IDENTIFIED = 50, 5  # Pairs.


@dataclass(frozen=True)
class Cleaned:
    corpus: Corpus
    verdicts: NDArray[np.uint8]  # For each record, a place in `REASONS`.
    faults: Sequence[str] = ()  # Each makes the whole corpus unfit, and names its remedy.

    def pairs(self) -> Iterator[tuple[str, str]]:
        kept = compress(self.corpus.records(), (self.verdicts == 0).data)
        return ((source, target) for _, source, target, _ in kept)

    def turned(self) -> "Cleaned":
        return Cleaned(self.corpus.turned(), self.verdicts)

    @property
    def dropped(self) -> dict[str, int]:
        counts = zip(REASONS, np.bincount(self.verdicts).tolist(), strict=False)
        return {reason: count for reason, count in counts if reason and count}


def clean(
    direction: Direction, corpora: Sequence[Corpus], dev: Collection[str] = ()
) -> list[Cleaned]:
    """One pass over each corpus, which keeps a few numbers for each pair. `dev` holds sentences."""
    # Between two varieties of one language, most sentences stay as they are.
    related = direction.source.partition("-")[0] == direction.target.partition("-")[0]
    cleaned, hashes = [], []
    for corpus in corpora:
        verdicts, facts, sample = _survey(corpus, dev, related)
        lines, lengths = facts[:, 0], facts[:, 1:3]
        faults = [] if related else list(_swapped(corpus, direction, sample))
        shifted = _shifted(lengths) & (verdicts == 0)
        if shifted.sum() > _MOSTLY_SHIFTED * np.count_nonzero(verdicts == 0):
            faults.append(
                f"The sides of {corpus} are shifted against each other, from about line "
                f"{lines[shifted.argmax()]:,} on. Find the line that one side lacks, and mend it."
            )
        verdicts[shifted] = _CODES["shifted"]
        verdicts[_wild(lengths, verdicts == 0)] = _CODES["length ratio"]
        cleaned.append(Cleaned(corpus, verdicts, faults))
        hashes.append(facts[verdicts == 0, 3])
    repeated = np.ones(sum(map(len, hashes)), np.bool_)
    repeated[np.unique(np.concatenate(hashes), return_index=True)[1]] = False
    for each, own in zip(
        cleaned, np.split(repeated, np.cumsum(list(map(len, hashes)))), strict=False
    ):
        each.verdicts[np.flatnonzero(each.verdicts == 0)[own]] = _CODES["duplicate"]
    return cleaned


def _survey(
    corpus: Corpus, dev: Collection[str], copies: bool
) -> tuple[NDArray[np.uint8], NDArray[np.int64], list[tuple[str, str]]]:
    """What each record shows by itself; its line, two lengths and hash; and some sound pairs."""
    verdicts, facts, sample, every = bytearray(), array("q"), [], 1
    for line, source, target, reason in corpus.records():
        if reason:
            pass
        elif not source or not target:
            reason = "empty side"
        elif len(source) > LONGEST_TEXT or len(target) > LONGEST_TEXT:
            reason = "too long"
        elif source == target and not copies:
            reason = "copy"
        elif source in dev or target in dev:
            reason = "in dev"
        elif len(verdicts) % every == 0:
            sample.append((source, target))
            if len(sample) == 2 * _IDENTIFIED:
                sample, every = sample[::2], 2 * every
        verdicts.append(_CODES[reason])
        facts.extend((line, len(source), len(target), hash((source, target))))
    return np.frombuffer(verdicts, np.uint8), np.frombuffer(facts, np.int64).reshape(-1, 4), sample


def _wild(lengths: NDArray[np.int64], sound: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """By the corpus's own median ratio, since some scripts take far fewer characters."""
    if not sound.any():
        return sound
    usual = float(np.median(lengths[sound, 1] / lengths[sound, 0]))
    wild = sound.copy()
    for scales in (max(usual, 1), max(1 / usual, 1)), (1, 1):  # An address is as long in any.
        scaled = lengths * np.array(scales, np.float32) + _RATIO_SLACK
        wild &= scaled.max(1) > _WILDEST_RATIO * scaled.min(1)
    return wild


def _shifted(lengths: NDArray[np.int64]) -> NDArray[np.bool_]:
    """Stretches in which a source's length follows a nearby target's far better than its own."""
    size = min(_WINDOW, len(lengths))
    if size < _SMALLEST_WINDOW:
        return np.zeros(len(lengths), np.bool_)
    sources, targets = np.log1p(lengths.T, dtype=np.float32)

    def windows(values: np.ndarray) -> np.ndarray:
        rows = values[: len(values) // size * size].reshape(-1, size)
        rows = rows - rows.mean(1, keepdims=True)
        return rows / (np.linalg.norm(rows, axis=1, keepdims=True) + 1e-3)  # type: ignore[no-any-return]

    ours, shifts = windows(sources), range(-_FARTHEST_SHIFT, _FARTHEST_SHIFT + 1)
    correlations = np.array([(ours * windows(np.roll(targets, each))).sum(1) for each in shifts])
    best, aligned = correlations.max(0), correlations[_FARTHEST_SHIFT]
    found = np.repeat((best > 0.7) & (best > aligned + 0.4), size)
    return np.pad(found, (0, len(lengths) - len(found)), mode="edge")


def _swapped(
    corpus: Corpus, direction: Direction, sample: Sequence[tuple[str, str]]
) -> Iterator[str]:
    codes = list(map(identifiable, direction))
    if len(sample) < _FEWEST_IDENTIFIED or not any(codes):
        return
    found = [[ranked(text)[0][0] for text in side] for side in zip(*sample, strict=True)]
    shares = [
        (found[place].count(code) / len(sample), found[1 - place].count(code) / len(sample))
        for place, code in enumerate(codes)
        if code
    ]
    if all(own < 0.2 for own, _ in shares) and any(other > 0.6 for _, other in shares):
        yield (
            f"The sides of {corpus} look swapped: its {direction.source} side is in "
            f"{direction.target}, and the reverse. Swap the files or columns, or their labels."
        )
