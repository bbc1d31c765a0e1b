"""Two engines in turn, behind the interface of one."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from graftmt.corpus.folding import fold
from graftmt.decoding.batching import Indices
from graftmt.decoding.engine import Engine, Predictions, Soften, as_written
from graftmt.decoding.forcing import forced_inputs
from graftmt.decoding.junction import Junction
from graftmt.decoding.search import Hypothesis
from graftmt.languages import Direction
from graftmt.models.cascade import Cascade
from graftmt.models.model import Model
from graftmt.network.devices import send
from graftmt.network.mixture import Vectors
from graftmt.settings import Pivoting, Search
from graftmt.vocabulary.table import Ids, Vocabulary

_NOTHING = Hypothesis(np.empty(0, np.int32), 0.0, False)


@dataclass(frozen=True)
class _Pivot:
    sentence: int  # Its source's place in the call.
    written: Hypothesis
    text: str
    read: Ids  # The text in the second leg's own pieces.


class CascadeEngine:
    """It reads in the first leg's vocabulary, and writes in the second's."""

    def __init__(self, cascade: Cascade, pivoting: Pivoting, first: Engine, second: Engine) -> None:
        self._first, self.second, self._pivoting = first, second, pivoting
        self._there, self.onward = cascade.first.direction, cascade.second.direction
        self._alpha = cascade.alpha and (pivoting.alpha or cascade.alpha)
        self.via, self.reader, self.writer = cascade.via, reader_of(cascade), second.vocabulary

    def search(
        self,
        sources: Sequence[Ids],
        direction: Direction,
        settings: Search,
        advance: Callable[[int], None] = lambda _: None,
    ) -> list[list[Hypothesis]]:
        """Each source's best hypotheses, by the sum of the two legs' scores."""
        every = self._pivots(sources, self._pivoting.of_first_leg(settings))
        pivots = [pivot for pivot in every if len(pivot.read)]
        found = self.second.search(
            [pivot.read for pivot in pivots],
            self.onward,
            settings,
            lambda done: advance(done // self._pivoting.pivots),
            self._softener(sources, pivots),
        )
        results: list[list[Hypothesis]] = [[] for _ in sources]
        for pivot, hypotheses in zip(pivots, found, strict=True):
            results[pivot.sentence] += [_through(pivot, each) for each in hypotheses]
        for pivot in every:  # A blank pivot gives a blank translation, where no other gives any.
            results[pivot.sentence] = results[pivot.sentence] or [_through(pivot, _NOTHING)]
        return [_best_distinct(each, settings.n_best) for each in results]

    def predict(
        self, sources: Sequence[Ids], targets: Sequence[Ids], direction: Direction, count: int
    ) -> Predictions:
        """The second leg's likeliest pieces along the targets, after a greedy pivot."""
        pivots = self._pivots(sources, Search(beam=1))
        read, soften = [pivot.read for pivot in pivots], self._softener(sources, pivots)
        return self.second.predict(read, targets, self.onward, count, soften)

    def _pivots(self, sources: Sequence[Ids], settings: Search) -> list[_Pivot]:
        found = self._first.search(sources, self._there, settings)
        written = [(sentence, each) for sentence, best in enumerate(found) for each in best]
        texts = [fold(self.reader.decode(each.ids.tolist())) for _, each in written]
        read = self.writer.encode_sources(texts, self.onward)
        return [
            _Pivot(*each, text, ids) for each, text, ids in zip(written, texts, read, strict=True)
        ]

    def _softener(self, sources: Sequence[Ids], pivots: Sequence[_Pivot]) -> Soften:
        """One teacher-forced pass finds the distributions that the search saw, in little memory."""
        if (alpha := self._alpha) is None:
            return as_written
        network, vocabulary = self._first.network_of(self._there), self._first.vocabulary
        junction, vectors, device = self._junction, self._vectors, network.device
        scale = self.second.network.shape.embedding_scale

        def soften(batch: Indices, embedded: Tensor) -> Tensor:
            own = [pivots[index] for index in batch]
            written, read = [each.written.ids for each in own], [each.read for each in own]
            own_sources = [sources[each.sentence] for each in own]
            sides = forced_inputs(vocabulary, self._there, own_sources, written, device)
            seam = send(junction.seam(written, read, alpha, self._pivoting.correction), device)
            return seam.softened(embedded, scale, network(*sides), vectors)

        return soften

    @cached_property
    def _junction(self) -> Junction:
        vocabulary = self._first.vocabulary
        rows = vocabulary.routes[self._there].writable
        return Junction(vocabulary, self.writer, self.onward, rows)

    @cached_property
    @torch.no_grad()
    def _vectors(self) -> Vectors:
        candidates = send(self._junction.candidates(), self._first.network.device)
        return candidates.vectors(self._first.network, self.second.network)


AnyEngine = Engine | CascadeEngine


def engine_for(
    model: Model | Cascade,
    device: torch.device,
    exact: bool = False,
    pivoting: Pivoting | None = None,
) -> AnyEngine:
    make = Engine.exact if exact else Engine.fast
    if isinstance(model, Model):
        return make(model, device)
    first, second = make(model.first.model, device), model.second.model
    both = first if second is model.first.model else make(second, device)
    return CascadeEngine(model, pivoting or Pivoting(), first, both)


def reader_of(cascade: Cascade) -> Vocabulary:
    """The first leg's vocabulary, in which the cascade's direction reads as the leg's does."""
    vocabulary = cascade.first.model.vocabulary
    route = vocabulary.routes[cascade.first.direction]
    return replace(vocabulary, routes={cascade.direction: route})


def _through(pivot: _Pivot, onward: Hypothesis) -> Hypothesis:
    first = pivot.written
    return Hypothesis(onward.ids, first.score + onward.score, first.cut or onward.cut, pivot.text)


def _best_distinct(hypotheses: Sequence[Hypothesis], count: int) -> list[Hypothesis]:
    distinct: dict[bytes, Hypothesis] = {}
    for each in sorted(hypotheses, key=lambda each: -each.score):
        distinct.setdefault(each.ids.tobytes(), each)
    return list(distinct.values())[:count]
