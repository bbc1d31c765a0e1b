"""A model is a value: a network, a vocabulary with its directions, and a history."""

import zlib
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
from torch import Tensor

from graftmt.languages import Direction
from graftmt.network.adapters import Adapter
from graftmt.network.transformer import TABLES, Transformer
from graftmt.vocabulary.table import Vocabulary, spelt

HOME_FAMILY = "graftmt"

Event = Mapping[str, Any]  # One entry of a history, as JSON holds it.


@dataclass(frozen=True)
class Model:
    network: Transformer  # In float32, on the CPU.
    vocabulary: Vocabulary
    family: str
    history: tuple[Event, ...] = ()
    adapters: tuple[Adapter, ...] = ()
    reverse: "Model | None" = None  # Translates the other way, as a teacher for the next `add`.
    fisher: Mapping[str, Tensor] | None = None  # Each weight's importance, for EWC.

    @property
    def directions(self) -> list[Direction]:
        return list(self.vocabulary.routes)

    @property
    def pretrained(self) -> bool:
        """Whether it descends from an imported checkpoint."""
        return self.family != HOME_FAMILY

    @property
    def parameters(self) -> int:
        return sum(weight.numel() for weight in self._weights())

    def adapters_of(self, direction: Direction) -> tuple[Adapter, ...]:
        """Those whose updates the direction adds to the network."""
        return tuple(adapter for adapter in self.adapters if direction in adapter.directions)

    def fingerprint(self) -> str:
        """A short checksum of the weights."""
        checksum = 0
        for weight in self._weights():
            checksum = zlib.crc32(weight.contiguous().numpy().data, checksum)
        return f"{checksum:08x}"

    def _weights(self) -> list[Tensor]:
        parts = self.network.state_dict(), *(adapter.factors for adapter in self.adapters)
        return [part[name] for part in parts for name in sorted(part)]

    def grown(
        self, vocabulary: Vocabulary, seed: int, related: Mapping[str, str] | None = None
    ) -> "Model":
        """A model with rows for the new pieces, each near the mean of the old rows that spell it.

        A new language's tag starts from that of its `related` language, or else from them all.
        """
        old = self.vocabulary
        targets = dict.fromkeys(direction.target for direction in self.directions)
        every = [row for target in targets for row in old.languages[target].tag[:1]]
        tags = {
            vocabulary.languages[new].tag[0]: list(old.languages[known].tag)
            for new, known in (related or {}).items()
        }
        relatives = [
            (tags.get(row) or every)
            if row in vocabulary.controls
            else spelt(vocabulary.pieces[row], old.rows)
            for row in range(len(old), len(vocabulary))
        ]
        generator = torch.Generator().manual_seed(seed)
        weights = {
            name: _extended(weight, relatives, generator) if name in TABLES else weight
            for name, weight in self.network.state_dict().items()
        }
        network = Transformer.from_weights(self.network.shape, weights)
        return replace(self, network=network, vocabulary=vocabulary)

    def unmasked(self) -> "Model":
        """The model, free to write any language's pieces in every direction."""
        return self.barring(self.vocabulary.controls.intersection(self.vocabulary.barred))

    def barring(self, barred: Collection[int]) -> "Model":
        """The model with one mask for all its directions, as other runtimes can have."""
        vocabulary = self.vocabulary
        rows = np.delete(np.arange(len(vocabulary), dtype=np.int32), list(barred))
        routes = {key: replace(route, writable=rows) for key, route in vocabulary.routes.items()}
        return replace(self, vocabulary=replace(vocabulary, routes=routes))


def _extended(table: Tensor, relatives: list[list[int]], generator: torch.Generator) -> Tensor:
    centre, spread = table.mean(0), table.std(0)
    means = [table[rows].mean(0, keepdim=True) if rows else centre[None] for rows in relatives]
    extended = torch.cat([table, *means])
    # Noise tells apart the pieces that have the same relatives.
    noise = torch.randn(len(relatives), table.shape[1], generator=generator)
    extended[len(table) :] += 0.1 * spread * noise
    return extended
