"""What a training command is asked to learn: each direction's pairs, and its dev pairs."""

import heapq
import random
import zlib
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain

from graftmt.corpus.sources import Corpus
from graftmt.errors import GraftError
from graftmt.languages import Direction
from graftmt.vocabulary.growth import Survey

Pair = tuple[str, str]

_FEWEST_SOURCES = 10
_MOST_HELD_OUT = 500
_SAMPLE_SENTENCES = 200_000  # For learning a language's pieces.


@dataclass(frozen=True)
class Task:
    direction: Direction
    corpora: Sequence[Corpus]
    dev: Sequence[Pair]
    held_out: frozenset[str]  # Sentences of `dev`, where it was taken from the corpora.

    def pairs(self) -> Iterator[Pair]:
        """Stream the training pairs."""
        return filter(self.held_out.isdisjoint, usable_pairs(self.corpora))


def usable_pairs(corpora: Iterable[Corpus]) -> Iterator[Pair]:
    return filter(all, chain.from_iterable(corpus.pairs() for corpus in corpora))


def make_tasks(
    data: Mapping[Direction, Sequence[Corpus]], dev: Mapping[Direction, Sequence[Pair]]
) -> list[Task]:
    """Read every corpus through, so that its faults show now, and hold out what `dev` lacks."""
    held = {direction: _hold_out(direction, corpora) for direction, corpora in data.items()}
    # A sentence held out of one direction is kept from the others too, where it would leak.
    sentences = frozenset(
        side for direction in data if direction not in dev for side in chain(*held[direction])
    )
    return [
        Task(direction, corpora, dev.get(direction, held[direction]), sentences)
        for direction, corpora in data.items()
    ]


def survey_languages(tasks: Iterable[Task]) -> dict[str, Survey]:
    """Each language's alphabet and an even sample of its training sentences."""
    surveys: dict[str, Survey] = defaultdict(Survey)
    seen: dict[str, int] = defaultdict(int)
    draws = random.Random(0)
    for task in tasks:
        for pair in usable_pairs(task.corpora):
            trains = task.held_out.isdisjoint(pair)
            for language, sentence in zip(task.direction, pair, strict=True):
                survey = surveys[language]
                survey.alphabet.update(sentence)
                if not trains:
                    continue
                survey.characters += len(sentence)
                seen[language] += 1
                if len(survey.sample) < _SAMPLE_SENTENCES:
                    survey.sample.append(sentence)
                elif (place := int(draws.random() * seen[language])) < _SAMPLE_SENTENCES:
                    survey.sample[place] = sentence
    return dict(surveys)


def _hold_out(direction: Direction, corpora: Sequence[Corpus]) -> list[Pair]:
    """A tenth of the pairs, up to a limit, with distinct sources. A hash picks them, not order."""
    total = sum(1 for _ in usable_pairs(corpora))
    size = min(max(total // 10, 1), _MOST_HELD_OUT)
    lowest = heapq.nsmallest(
        10 * _MOST_HELD_OUT, usable_pairs(corpora), key=lambda pair: zlib.crc32(pair[0].encode())
    )
    distinct = list(dict(lowest).items())
    if total == len(lowest):  # All were seen, so repeats can be left out of the count.
        size = min(size, len(distinct) // 10)
        if len(distinct) < _FEWEST_SOURCES:
            raise GraftError(
                f"The {direction} data has only {len(distinct)} different source sentences. "
                f"Give at least {_FEWEST_SOURCES}; useful results take a few thousand."
            )
    return distinct[:size]
