"""A network made ready to search and to predict, on rows of the vocabulary."""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache, partial
from itertools import chain
from typing import TypeVar

import numpy as np
import torch
from numpy.typing import NDArray

from graftmt.decoding.batching import Indices, batches_by_length
from graftmt.decoding.forcing import forced_inputs
from graftmt.decoding.head import Head
from graftmt.decoding.search import BeamSearch, Hypothesis
from graftmt.errors import GraftError
from graftmt.languages import Direction
from graftmt.models.model import Model
from graftmt.network.adapters import Adapter, merged
from graftmt.network.devices import fast_dtype
from graftmt.network.incremental import start_decoding
from graftmt.network.layout import Tokens
from graftmt.network.quantized import int8_pays, quantize
from graftmt.network.transformer import Transformer
from graftmt.network.workers import side_by_side, worker_count
from graftmt.settings import Search
from graftmt.vocabulary.table import Ids, Vocabulary

# Source tokens in a batch, counted once for each hypothesis. A CPU's are counted by their width.
_CPU_BATCH, _GPU_BATCH = 12_288 * 512, 131_072
_LEAST_CPU_COPIES = 4  # The encoder slows down once its activations outgrow the cache.
_SMALLEST_SHARED_BATCH = 256
_PRUNING_MARGIN = 1.5  # Nats.
_MOST_MERGED_NETWORKS = 2  # Each is as large as the model.

_Result = TypeVar("_Result")
# Is given a batch, and the embeddings [N, D] of its encoder inputs. Gives those to read instead.
Soften = Callable[[Indices, torch.Tensor], torch.Tensor]


def as_written(_: Indices, embedded: torch.Tensor) -> torch.Tensor:
    return embedded


@dataclass(frozen=True)
class Predictions:
    """The likeliest pieces at each target position, end marks included, sentence after sentence."""

    rows: Ids  # [tokens, k], best first.
    probabilities: NDArray[np.float32]  # [tokens, k]


class Engine:
    """Runs a network as it stands now. Make a new engine after its weights change."""

    def __init__(
        self,
        network: Transformer,
        vocabulary: Vocabulary,
        int8: bool = False,
        margin: float = math.inf,
    ) -> None:
        self.network, self.vocabulary = network, vocabulary
        self.reader = self.writer = vocabulary  # In a cascade, these differ.
        self._int8, self._margin = int8, margin
        self._heads: dict[int, Head] = {}
        self.network_of: Callable[[Direction], Transformer] = lambda _: network

    @classmethod
    def exact(cls, model: Model, device: torch.device) -> "Engine":
        return cls._of(model, device, torch.float32)

    @classmethod
    def as_trained(cls, model: Model, device: torch.device) -> "Engine":
        """In the number format of training, so that it compares fairly with a student."""
        return cls._of(model, device, fast_dtype(device))

    @classmethod
    def fast(cls, model: Model, device: torch.device) -> "Engine":
        """With the shortcuts that pay: bfloat16 on a GPU, int8 and pruning on a CPU."""
        if device.type != "cpu":
            return cls.as_trained(model, device)
        return cls._of(model, device, torch.float32, int8_pays(model.network), _PRUNING_MARGIN)

    @classmethod
    def _of(
        cls,
        model: Model,
        device: torch.device,
        dtype: torch.dtype,
        int8: bool = False,
        margin: float = math.inf,
    ) -> "Engine":
        def ready(adapters: tuple[Adapter, ...]) -> Transformer:
            network = merged(model.network, adapters).converted(device, dtype)
            if int8:
                quantize(network)
            return network

        plain, adapted = ready(()), lru_cache(_MOST_MERGED_NETWORKS)(ready)
        engine = cls(plain, model.vocabulary, int8, margin)
        engine.network_of = lambda direction: (
            adapted(adapters) if (adapters := model.adapters_of(direction)) else plain
        )
        return engine

    def search(
        self,
        sources: Sequence[Ids],
        direction: Direction,
        settings: Search,
        advance: Callable[[int], None] = lambda _: None,
        soften: Soften = as_written,
    ) -> list[list[Hypothesis]]:
        """Each source's best hypotheses. `advance` hears how many sentences each batch finished."""
        inputs = self.vocabulary.encoder_inputs(sources, direction)
        ratio = max(self.vocabulary.routes[direction].length_ratio, 1.0)
        limits = torch.tensor([math.ceil(2 * ratio * len(source)) + 16 for source in sources])
        # Pruning would leave an n-best list short.
        margin = self._margin if settings.n_best == 1 else math.inf
        network, head = self.network_of(direction), self._head(direction)
        opening, end = self.vocabulary.opening(direction), self.vocabulary.markup.end

        @torch.inference_mode()
        def work(batch: Indices) -> list[list[Hypothesis]]:
            source = Tokens.of([inputs[i] for i in batch], network.device)
            memory = network.encode(soften(batch, network.embed(source.ids)), source.layout)
            decoder = start_decoding(network, memory, settings.beam)
            return BeamSearch(decoder, head, opening, end, limits[batch], settings, margin).run()

        results: list[list[Hypothesis]] = [[] for _ in sources]
        for batch, found in self._in_batches(work, _lengths(inputs), settings.beam):
            for index, hypotheses in zip(batch, found, strict=True):
                results[index] = hypotheses
            advance(len(batch))
        return results

    def predict(
        self,
        sources: Sequence[Ids],
        targets: Sequence[Ids],
        direction: Direction,
        count: int,
        soften: Soften = as_written,
    ) -> Predictions:
        """The `count` likeliest pieces at each position of the targets, by teacher forcing."""
        network, head = self.network_of(direction), self._head(direction)
        lengths = _lengths(targets) + 1

        @torch.inference_mode()
        def work(batch: Indices) -> tuple[torch.Tensor, torch.Tensor]:
            own = [sources[i] for i in batch], [targets[i] for i in batch]
            source, inputs = forced_inputs(self.vocabulary, direction, *own, network.device)
            embedded = soften(batch, network.embed(source.ids))
            return head.best(network(source, inputs, embedded=embedded), count)

        starts = lengths.cumsum() - lengths
        rows = np.empty((lengths.sum(), count), np.int32)
        probabilities = np.empty(rows.shape, np.float32)
        longer = np.maximum(lengths, _lengths(sources) + 2)
        for batch, (scores, pieces) in self._in_batches(work, longer, copies=8):
            places = np.concatenate([starts[i] + np.arange(lengths[i]) for i in batch])
            rows[places] = pieces[: len(places)].cpu().numpy()
            probabilities[places] = scores[: len(places)].exp().cpu().numpy()
        return Predictions(rows, probabilities)

    def _in_batches(
        self, work: Callable[[Indices], _Result], lengths: NDArray[np.int64], copies: int
    ) -> Iterator[tuple[Indices, _Result]]:
        """Batches in which each token counts `copies` times, and what `work` makes of them."""
        workers = worker_count(self.network.device)
        tokens = _GPU_BATCH // copies
        if self.network.device.type == "cpu":
            tokens = _CPU_BATCH // self.network.shape.width // max(copies, _LEAST_CPU_COPIES)
        if workers > 1:
            tokens = min(tokens, max(int(1.3 * lengths.sum() / workers), _SMALLEST_SHARED_BATCH))
        batches = batches_by_length(lengths, tokens)
        return chain.from_iterable(side_by_side(partial(_within_memory, work), batches, workers))

    def _head(self, direction: Direction) -> Head:
        """Thousands of directions may share their rows, and a head can take a gigabyte."""
        writable = self.vocabulary.routes[direction].writable
        if id(writable) not in self._heads:
            self._heads[id(writable)] = Head(self.network, writable, self._int8)
        return self._heads[id(writable)]


def _within_memory(
    work: Callable[[Indices], _Result], batch: Indices
) -> list[tuple[Indices, _Result]]:
    """Do a batch whole, or in halves if it does not fit the device."""
    with suppress(torch.OutOfMemoryError):  # Retrying in a handler would keep the tensors alive.
        return [(batch, work(batch))]
    if len(batch) == 1:
        raise GraftError(
            "The device's memory cannot hold one sentence's translation. "
            "Use a narrower beam, a larger GPU, or --device cpu."
        )
    return [done for half in np.array_split(batch, 2) for done in _within_memory(work, half)]


def _lengths(sentences: Sequence[Ids]) -> NDArray[np.int64]:
    return np.array([len(sentence) for sentence in sentences], np.int64)
