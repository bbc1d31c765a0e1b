"""The old model as a teacher. Whatever it makes is stored, so a resumed run does not ask again."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from safetensors.numpy import load_file, save_file

from graftmt import ranks
from graftmt.decoding.engine import Engine, Predictions
from graftmt.languages import Direction
from graftmt.models.model import Model
from graftmt.settings import Search
from graftmt.training.batches import Examples
from graftmt.training.loop import Run
from graftmt.training.sequences import Sequences
from graftmt.vocabulary.table import Ids

_TOP_PIECES = 16
_FILE = "shard.safetensors"


@dataclass(frozen=True)
class Shard:
    """The teacher's translations of some sentences."""

    examples: Examples
    choices: Ids  # For each sentence, how many consecutive examples are translations of it.


class Teacher:
    def __init__(self, model: Model, run: Run) -> None:
        self.model, self._run = model, run

    @cached_property
    def searcher(self) -> Engine:
        return Engine.fast(self.model, self._run.device)

    @cached_property
    def _predictor(self) -> Engine:
        """Without int8, whose rounding errors a student would learn."""
        return Engine.as_trained(self.model, self._run.device)

    def shard(
        self,
        name: str,
        sources: Callable[[], Sequence[Ids]],
        direction: Direction,
        search: Search,
        distributions: bool,
    ) -> Shard:
        """The shard of this name, translated from `sources()` if it does not exist yet."""
        workspace, name = self._run.workspace, f"{direction.source} {direction.target} {name}"
        if not workspace.has(name):
            own = self._translate(ranks.own_share(sources()), direction, search, distributions)
            shares = ranks.gathered(own)
            whole = {key: np.concatenate([share[key] for share in shares]) for key in own}
            workspace.once(name, lambda folder: save_file(whole, folder / _FILE))
        arrays = load_file(workspace.folder / name / _FILE)
        examples = Examples(
            direction,
            Sequences(arrays["source_ids"], arrays["source_lengths"]),
            Sequences(arrays["target_ids"], arrays["target_lengths"]),
            Predictions(arrays["rows"], arrays["probabilities"]) if distributions else None,
        )
        return Shard(examples, arrays["choices"])

    def _translate(
        self, sources: Sequence[Ids], direction: Direction, search: Search, distributions: bool
    ) -> dict[str, np.ndarray]:
        vocabulary = self.model.vocabulary
        readable, unknown = vocabulary.routes[direction].readable, vocabulary.markup.unknown
        sources = [np.where(ids < readable, ids, unknown).astype(np.int32) for ids in sources]
        found = self.searcher.search(sources, direction, search)
        # A translation that never ended is a loop, and no lesson. Distributions teach no loop:
        # they only hold the student to the teacher along it.
        kept = [[h.ids for h in best if distributions or not h.cut] for best in found]
        inputs = [source for source, best in zip(sources, kept, strict=True) for _ in best]
        targets = [target for best in kept for target in best]
        arrays: dict[str, np.ndarray] = {"choices": np.array([len(b) for b in kept if b], np.int32)}
        for side, sequences in ("source", Sequences.of(inputs)), ("target", Sequences.of(targets)):
            arrays |= {f"{side}_ids": sequences.ids, f"{side}_lengths": sequences.lengths}
        if distributions:
            top = self._predictor.predict(inputs, targets, direction, _TOP_PIECES)
            arrays |= {"rows": top.rows, "probabilities": top.probabilities}
        return arrays
