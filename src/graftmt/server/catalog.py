"""The served models, and which of them translates a pair: alone, or two in turn."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any

from graftmt.api.using import facts_of
from graftmt.corpus.identification import identifiable, ranked
from graftmt.decoding.cascade import AnyEngine, CascadeEngine, engine_for
from graftmt.decoding.engine import Engine
from graftmt.decoding.translator import Translator
from graftmt.errors import GraftError
from graftmt.languages import Direction, matching_directions, matching_tags
from graftmt.models.cascade import Cascade, Leg
from graftmt.models.loading import open_any
from graftmt.models.model import Model
from graftmt.network.devices import pick_device
from graftmt.settings import Pivoting
from graftmt.vocabulary.table import Vocabulary

_USUAL_PIVOT = "en"
_DETECTED_CHARACTERS = 2_000
_UNSEEN = 0.01  # The count of a piece that a language has never had.


@dataclass(frozen=True, eq=False)
class Served:
    name: str
    model: Model | Cascade
    engine: AnyEngine
    facts: dict[str, Any]

    @cached_property
    def translator(self) -> Translator:
        return Translator(self.engine)

    @cached_property
    def targets(self) -> dict[str, list[str]]:
        """Of each source."""
        targets = defaultdict(list)
        for source, target in self.model.directions:
            targets[source].append(target)
        return dict(targets)


class Catalog:
    """Where several models have a direction, the first serves it."""

    def __init__(self, names: Sequence[str | Path], device: str | None = None) -> None:
        where = pick_device(device)
        self.models: list[Served] = []
        for name in names:
            model, label = open_any(name), Path(name).expanduser().resolve().name
            if not model.directions:
                raise GraftError(f"{name} does not say its directions. Name it as {name}@en:de.")
            if any(each.name == label for each in self.models):
                label = f"{label} ({len(self.models) + 1})"
            self.models.append(
                Served(label, model, engine_for(model, where), facts_of(name, model))
            )
        self.route = lru_cache(1_024)(self._route)

    @cached_property
    def targets(self) -> dict[str, list[str]]:
        """Of every language, through a pivot too."""
        reach: dict[str, set[str]] = defaultdict(set)
        for served in self.models:
            for source, targets in served.targets.items():
                reach[source].update(targets)
        for first, second in self._pairs_of_models():
            for source, pivots in first.targets.items():
                reach[source].update(*(second.targets.get(pivot, ()) for pivot in pivots))
        languages = sorted(set(reach).union(*reach.values()))
        return {tag: sorted(reach[tag] - {tag}) for tag in languages}

    def detect(self, text: str) -> list[tuple[str, float]]:
        """The served source languages, likeliest first, with their probabilities.

        The identifier may not know an added language. If it takes the text for none of the others,
        then the language whose pieces fit it best is chosen, with no confidence.
        """
        text, sources = text[:_DETECTED_CHARACTERS], [tag for tag, to in self.targets.items() if to]
        known = {code: tag for tag in reversed(sources) if (code := identifiable(tag))}
        strangers = [tag for tag in self._counted if not identifiable(tag)]
        if not known or (strangers and ranked(text)[0][0] not in known):
            fitting = max(strangers, key=lambda tag: self._fit(text, tag), default=sources[0])
            return [(fitting, 0.0)]
        return [(known[code], chance) for code, chance in ranked(text, known)]

    def _route(self, wanted: Direction, name: str | None) -> tuple[Translator, Direction]:
        chosen = [each for each in self.models if name in (None, each.name)]
        if not chosen:
            raise GraftError(f"There is no model '{name}'. See /models.")
        for served in chosen:
            if len(found_in := matching_directions(wanted, served.engine.reader.routes)) == 1:
                return served.translator, found_in[0]
        chains = (chain for chain in self._chains(wanted) if name is None)
        if (
            found := min(chains, key=lambda each: each[0].via != _USUAL_PIVOT, default=None)
        ) is None:
            raise GraftError(f"{wanted} is not supported. See /languages.")
        cascade, first, second = found
        return Translator(CascadeEngine(cascade, Pivoting(), first, second)), cascade.direction

    def _chains(self, wanted: Direction) -> Iterator[tuple[Cascade, Engine, Engine]]:
        for first, second in self._pairs_of_models():
            assert isinstance(first.model, Model) and isinstance(second.model, Model)
            assert isinstance(first.engine, Engine) and isinstance(second.engine, Engine)
            for source in matching_tags(wanted.source, first.targets):
                for pivot in first.targets[source]:
                    for target in matching_tags(wanted.target, second.targets.get(pivot, ())):
                        there = Leg(first.model, Direction(source, pivot))
                        onward = Leg(second.model, Direction(pivot, target))
                        yield Cascade(there, onward), first.engine, second.engine

    def _pairs_of_models(self) -> list[tuple[Served, Served]]:
        singles = [each for each in self.models if isinstance(each.model, Model)]
        return [(first, second) for first in singles for second in singles]

    @cached_property
    def _counted(self) -> dict[str, Vocabulary]:
        """The sources that graftmt has trained on, each with a vocabulary that reads it."""
        readers = ((tag, each.engine.reader) for each in self.models for tag in each.targets)
        return {tag: reader for tag, reader in readers if reader.languages[tag].counts}

    def _fit(self, text: str, language: str) -> float:
        """The text's log-probability under the counts of the language's pieces."""
        reader = self._counted[language]
        counts, (rows,) = reader.languages[language].counts, reader.encode([text], language)
        total, spelt = sum(counts.values()), len(reader.decode(rows.tolist()))
        known = sum(math.log(counts.get(row, _UNSEEN) / total) for row in rows.tolist())
        return known + max(len(text) - spelt, 0) * math.log(_UNSEEN / total)
