"""What a training command is asked to learn: each direction's pairs, and its dev pairs."""

import random
import zlib
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain
from operator import itemgetter
from typing import TypeVar

from graftmt.corpus.cleaning import Cleaned, clean
from graftmt.corpus.sources import Corpus
from graftmt.errors import GraftError
from graftmt.languages import Direction
from graftmt.progress import say
from graftmt.vocabulary.choosing import Survey

Pair = tuple[str, str]
_Item = TypeVar("_Item")

_MOST_HELD_OUT = 500
_HELD_OUT_ONE_IN = 10
_SAMPLE_SENTENCES = 200_000  # For learning a language's pieces.


@dataclass(frozen=True)
class Task:
    direction: Direction
    corpora: Sequence[Cleaned]
    dev: Sequence[Pair]
    held_out: frozenset[str]  # Sentences of `dev`, where it was taken from the corpora.

    def pairs(self) -> Iterator[Pair]:
        """Stream the training pairs."""
        return filter(self.held_out.isdisjoint, usable_pairs(self.corpora))

    def turned(self) -> "Task":
        """The same pairs, the other way round."""
        corpora = [corpus.turned() for corpus in self.corpora]
        dev = [(target, source) for source, target in self.dev]
        return Task(self.direction.turned(), corpora, dev, self.held_out)


def usable_pairs(corpora: Iterable[Corpus | Cleaned]) -> Iterator[Pair]:
    return filter(all, chain.from_iterable(corpus.pairs() for corpus in corpora))


def make_tasks(
    given: Mapping[Direction, Sequence[Corpus]], dev: Mapping[Direction, Sequence[Pair]]
) -> list[Task]:
    """Clean every corpus, so that its faults show now, and hold out what `dev` lacks."""
    known = {side for pairs in dev.values() for pair in pairs for side in pair}
    data = {direction: _cleaned(direction, corpora, known) for direction, corpora in given.items()}
    held = {direction: _hold_out(direction, corpora) for direction, corpora in data.items()}
    # A sentence held out of one direction is kept from the others too, where it would leak.
    sentences = frozenset(
        side for direction in data if direction not in dev for side in chain(*held[direction])
    )
    tasks = [
        Task(direction, corpora, dev.get(direction, held[direction]), sentences)
        for direction, corpora in sorted(data.items())  # The options' order must not matter.
    ]
    if task := next((task for task in tasks if next(task.pairs(), None) is None), None):
        raise GraftError(
            f"No {task.direction} pair is left once dev is held out, since they share their "
            "sentences. Give more varied data, or a dev set of your own with --dev."
        )
    return tasks


def survey_languages(tasks: Iterable[Task]) -> dict[str, Survey]:
    """Each language's alphabet and an even sample of its training sentences."""
    surveys: dict[str, Survey] = defaultdict(Survey)
    seen: dict[str, int] = defaultdict(int)
    # A generator for each language, so that a model and its reverse learn the same pieces.
    draws: dict[str, random.Random] = defaultdict(lambda: random.Random(0))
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
                elif (place := int(draws[language].random() * seen[language])) < _SAMPLE_SENTENCES:
                    survey.sample[place] = sentence
    return dict(surveys)


def hashed_sample(
    items: Iterable[_Item], text: Callable[[_Item], str], one_in: int, most: int
) -> list[_Item]:
    """One in every so many distinct texts, up to `most`. A hash picks them, not their order."""
    lowest: dict[int, _Item] = {}
    for item in items:
        lowest.setdefault(zlib.crc32(text(item).encode()), item)
        if len(lowest) > 2 * one_in * most:
            lowest = {key: lowest[key] for key in sorted(lowest)[: one_in * most]}
    return [lowest[key] for key in sorted(lowest)[: min(len(lowest) // one_in, most)]]


def _cleaned(direction: Direction, corpora: Sequence[Corpus], dev: set[str]) -> list[Cleaned]:
    cleaned = clean(direction, corpora, dev)
    for each in cleaned:
        if each.faults:
            raise GraftError(each.faults[0])
        dropped = ", ".join(f"{reason} {count:,}" for reason, count in each.dropped.items())
        if each.verdicts.all() and "duplicate" not in each.dropped:
            raise GraftError(
                f"No pair of {each.corpus} is fit to train on ({dropped or 'it has none'}). Give a "
                f"corpus of finished {direction} translations, apart from those of --dev."
            )
        if dropped:
            say(f"Left out of {each.corpus}: {dropped}. `graftmt inspect` shows where.")
    return cleaned


def _hold_out(direction: Direction, corpora: Sequence[Cleaned]) -> list[Pair]:
    pairs = hashed_sample(usable_pairs(corpora), itemgetter(0), _HELD_OUT_ONE_IN, _MOST_HELD_OUT)
    if not pairs:
        raise GraftError(
            f"The {direction} data has too few different source sentences. "
            f"Give at least {_HELD_OUT_ONE_IN}; useful results take a few thousand."
        )
    return pairs
