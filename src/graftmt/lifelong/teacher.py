"""An old model as a teacher. Its translations are stored, so no sentence is asked for twice."""

import hashlib
from collections.abc import Callable, Sequence
from functools import cached_property

import numpy as np
from safetensors.numpy import load_file, save_file

from graftmt import ranks
from graftmt.decoding.engine import Engine, Predictions
from graftmt.languages import Direction
from graftmt.models.model import Model
from graftmt.settings import Search
from graftmt.training.loop import Run
from graftmt.training.sequences import Sequences
from graftmt.training.workspace import Workspace
from graftmt.vocabulary.table import Ids, Vocabulary

Arrays = dict[str, np.ndarray]

_TOP_PIECES = 16
_FILE = "arrays.safetensors"
_NOTHING = np.empty(0, np.int32)


class Teacher:
    """It takes and gives sentences in the rows of its student's vocabulary."""

    def __init__(self, model: Model, student: Vocabulary, run: Run) -> None:
        self.model, self._student, self._run = model, student, run

    @cached_property
    def searcher(self) -> Engine:
        return Engine.fast(self.model, self._run.device)

    @cached_property
    def _predictor(self) -> Engine:
        """Without int8, whose rounding errors a student would learn."""
        return Engine.as_trained(self.model, self._run.device)

    def read(self, sentences: Sequence[Ids], direction: Direction) -> list[Ids]:
        """The sentences as one of its directions would read them, in its own rows."""
        own = self.model.vocabulary
        return own.look_up(map(self._student.spelling, sentences), own.routes[direction].readable)

    def translate(
        self,
        sentences: Sequence[Ids],
        direction: Direction,
        search: Search,
        rank: int = 0,
        loops: bool = False,
    ) -> list[Ids]:
        """Each sentence's translation of that rank, or an empty one if there is none.

        One that never ended is a loop, and counts as none unless `loops` are wanted.
        """
        sources = self.read(sentences, direction)
        whole = Sequences.of(sources)
        content = hashlib.sha256(whole.ids.tobytes() + whole.lengths.tobytes()).hexdigest()[:16]
        name = f"{direction.source} {direction.target} {search.beam} {search.n_best} {content}"
        found = stored(self._run.workspace, name, lambda: self._search(sources, direction, search))
        places = range(rank, len(found["cut"]), search.n_best)
        targets = Sequences(found["ids"], found["lengths"]).select(places)
        return self._student.look_up(
            self.model.vocabulary.spelling(target) if loops or not found["cut"][place] else []
            for place, target in zip(places, targets, strict=True)
        )

    def predict(
        self, sources: Sequence[Ids], targets: Sequence[Ids], direction: Direction
    ) -> Predictions:
        """Its likeliest pieces along the targets. The student's table must extend its own."""
        sources, targets = map(ranks.own_share, (self.read(sources, direction), targets))
        own = self._predictor.predict(sources, targets, direction, _TOP_PIECES)
        return Predictions(**_of_all_ranks(vars(own)))

    def _search(self, sources: Sequence[Ids], direction: Direction, search: Search) -> Arrays:
        targets, cut = [], []
        for best in self.searcher.search(ranks.own_share(sources), direction, search):
            missing = search.n_best - len(best)
            targets += [hypothesis.ids for hypothesis in best] + [_NOTHING] * missing
            cut += [hypothesis.cut for hypothesis in best] + [False] * missing
        flat = Sequences.of(targets)
        return _of_all_ranks({"ids": flat.ids, "lengths": flat.lengths, "cut": np.array(cut, bool)})


def stored(workspace: Workspace, name: str, make: Callable[[], Arrays]) -> Arrays:
    """What `make` gives, unless it was made before. Every rank takes part in making it."""
    if not workspace.has(name):
        arrays = make()
        workspace.once(name, lambda folder: save_file(arrays, folder / _FILE))
    return load_file(workspace.folder / name / _FILE)


def _of_all_ranks(own: Arrays) -> Arrays:
    shares = ranks.gathered(own)
    return {key: np.concatenate([share[key] for share in shares]) for key in own}
