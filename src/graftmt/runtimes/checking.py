"""Translating with an export as its card says to, and comparing that with the model itself."""

from collections.abc import Sequence
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from types import ModuleType

import torch

from graftmt.corpus.folding import fold
from graftmt.decoding.engine import Engine
from graftmt.evaluation.scores import score_texts
from graftmt.languages import Direction, matching_tags
from graftmt.models.model import Model
from graftmt.settings import Format, Search
from graftmt.training.batches import seeded

_MOST_DIRECTIONS, _SENTENCES_IN_ALL = 50, 200
_FEWEST_SENTENCES, _MOST_SENTENCES = 4, 20
_MADE_UP_LENGTH, _LIKELY_PIECES = 10, 2_000
_CPU = torch.device("cpu")


@dataclass(frozen=True)
class Agreement:
    """A direction's greedy output from an export, beside graftmt's own in float32."""

    direction: str
    sentences: int
    identical: int
    unmasked: int  # Identical to graftmt's when it too has one mask for all directions.
    chrf: float


def snippet(runtime: Format) -> ModuleType:
    return import_module(f"graftmt.runtimes.snippets.with_{runtime}")


class Examiner:
    """`english` is ordinary text. Other languages' input is made from it, or from pieces."""

    def __init__(self, model: Model, english: Sequence[str]) -> None:
        self._model, self._english = model, english
        exported = model.barring(model.vocabulary.barred)
        self._masked, self._free = (Engine.exact(each, _CPU) for each in (model, exported))
        directions = _sample(model)
        count = min(max(_SENTENCES_IN_ALL // len(directions), _FEWEST_SENTENCES), _MOST_SENTENCES)
        self._inputs = {each: self._sentences(each.source, count) for each in directions}
        self._expected = {
            direction: [_greedy(each, lines, direction) for each in (self._masked, self._free)]
            for direction, lines in self._inputs.items()
        }

    def examine(self, runtime: Format, folder: Path) -> list[Agreement]:
        translator, agreements = snippet(runtime).Translator(str(folder)), []
        for direction, lines in self._inputs.items():
            found = list(map(fold, translator.translate(lines, str(direction), beam=1)))
            masked, free = self._expected[direction]
            identical, unmasked = (sum(map(_agrees, found, each)) for each in (masked, free))
            ours = [text for text, _ in masked]
            found = [t[: len(o)] if cut else t for t, (o, cut) in zip(found, masked, strict=True)]
            chrf = score_texts(found, ours, direction.target).chrf
            agreements.append(Agreement(str(direction), len(lines), identical, unmasked, chrf))
        return agreements

    def _sentences(self, language: str, count: int) -> list[str]:
        vocabulary, english = self._model.vocabulary, list(self._english[:count])
        counts = vocabulary.languages[language].counts
        if self._model.pretrained:  # Any other may know little but its own corpus's words.
            if matching_tags("en", [language]):
                return english
            if (there := Direction("en", language)) in vocabulary.routes:
                return [text or "." for text, _ in _greedy(self._masked, english, there)]
        pieces = [vocabulary.pieces[row] for row in counts]
        pieces = pieces or vocabulary.segmenter(language).pieces()[:_LIKELY_PIECES]
        chances = [n / sum(counts.values()) for n in counts.values()] if counts else None
        drawn = seeded(0, language).choice(len(pieces), (count, _MADE_UP_LENGTH), p=chances)
        rows = vocabulary.look_up([pieces[index] for index in each] for each in drawn)
        return [fold(vocabulary.decode(each.tolist())) or "." for each in rows]


def _sample(model: Model) -> list[Direction]:
    """Those that graftmt taught, and then others at random."""
    routes, imported = model.vocabulary.routes, model.vocabulary.imported
    every = model.directions
    if len(every) <= _MOST_DIRECTIONS:
        return every
    shuffled = (every[index] for index in seeded(0).permutation(len(every)))
    return sorted(shuffled, key=lambda each: routes[each].readable == imported)[:_MOST_DIRECTIONS]


def _greedy(engine: Engine, lines: Sequence[str], direction: Direction) -> list[tuple[str, bool]]:
    """Each line's translation, and whether it was cut."""
    vocabulary = engine.vocabulary
    found = engine.search(vocabulary.encode_sources(lines, direction), direction, Search(beam=1))
    return [(fold(vocabulary.decode(best.ids.tolist())), best.cut) for (best,) in found]


def _agrees(theirs: str, expected: tuple[str, bool]) -> bool:
    """Runtimes cut an endless translation at different lengths."""
    ours, cut = expected
    return theirs == ours or (
        cut and bool(theirs and ours) and (theirs.startswith(ours) or ours.startswith(theirs))
    )
