"""The methods of `add`. Each says what is trained on beside the new pairs."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import cycle

from graftmt.languages import Direction
from graftmt.lifelong.replay import Replay
from graftmt.lifelong.teacher import Teacher
from graftmt.lifelong.texts import CORPUS, Material
from graftmt.settings import MethodName, Search
from graftmt.training.batches import Batch
from graftmt.training.loop import Lesson
from graftmt.training.objectives import Distilled, Supervised

REPLAY_SHARE = 0.4  # Tokens that `distill` replays for each new one, however many directions.
DISTILLATION_WEIGHT = 8.0
VISITS = 2


@dataclass(frozen=True)
class Rehearsal:
    """What a method has to work with."""

    teacher: Teacher
    material: Mapping[Direction, Sequence[Material]]  # For each old direction.
    search: Search  # The user's choice, for the methods that take one.
    new_tokens: int  # In each update.
    seed: int

    def streams(
        self, replay: Replay, direction: Direction, tokens: int, kind: str | None = None
    ) -> list[Iterator[Batch]]:
        """One stream of replay for each of a direction's texts, or each of one kind."""
        return [
            replay.batches(self.teacher, direction, f"{number}", text.rehearsal, tokens, self.seed)
            for number, text in enumerate(self.material[direction])
            if kind in (None, text.kind) and len(text.rehearsal)
        ]


def fine_tune(_: Rehearsal) -> list[Lesson]:
    """The baseline, which forgets."""
    return []


def multi_distill(rehearsal: Rehearsal) -> list[Lesson]:
    """Zhao et al.'s: the new corpus, translated into every old language, is trained on as data."""
    replay = Replay(rehearsal.search, distributions=False, visits=1)
    return [
        Lesson(_in_turn(rehearsal.streams(replay, old, rehearsal.new_tokens, CORPUS)), Supervised())
        for old in rehearsal.material
    ]


def distill(rehearsal: Rehearsal) -> list[Lesson]:
    """Ours: one small batch in each update holds an old direction to the teacher's distributions.

    Directions and kinds of text take turns. General text keeps what lies outside the new corpus's
    domain; the corpus's own sentences stop the model from telling its tasks apart by domain.
    """
    replay = Replay(Search(beam=1), distributions=True, visits=VISITS)
    tokens = round(REPLAY_SHARE * rehearsal.new_tokens)
    streams = [s for old in rehearsal.material for s in rehearsal.streams(replay, old, tokens)]
    return [Lesson(_in_turn(streams), Distilled(DISTILLATION_WEIGHT))] if streams else []


METHODS: dict[MethodName, Callable[[Rehearsal], list[Lesson]]] = {
    "distill": distill,
    "multi-distill": multi_distill,
    "fine-tune": fine_tune,
}


def _in_turn(streams: Sequence[Iterator[Batch]]) -> Iterator[Batch]:
    return map(next, cycle(streams))
