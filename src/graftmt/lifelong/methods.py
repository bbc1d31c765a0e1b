"""The methods of `add`. Each says what is trained on beside the new pairs."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import cycle, repeat, zip_longest

from graftmt.languages import Direction
from graftmt.lifelong.replay import Replay
from graftmt.lifelong.teacher import Teacher
from graftmt.lifelong.texts import CORPUS, GENERAL, OWN, Material
from graftmt.settings import MethodName, Search
from graftmt.training.batches import Batch
from graftmt.training.loop import Lesson
from graftmt.training.objectives import Distilled, Supervised

REPLAY_SHARE = 0.4  # Tokens that `distill` replays for each new one, however many directions.
# A small corpus has small batches, whose share would be too little to hold a pretrained model.
_LEAST_PRETRAINED_REPLAY = 450
DISTILLATION_WEIGHT = 8.0
VISITS = 2
# A pretrained model has most to lose outside the corpus's domain. A home-trained one usually knows
# little there.
_PRETRAINED_TURNS = {CORPUS: 1, GENERAL: 2, OWN: 2}
_HOME_TURNS = {CORPUS: 2, GENERAL: 1, OWN: 2}


@dataclass(frozen=True)
class Rehearsal:
    """What a method has to work with."""

    teacher: Teacher
    material: Mapping[Direction, Sequence[Material]]  # For each old direction.
    search: Search  # The user's choice, for the methods that take one.
    new_tokens: int  # In each update.
    seed: int

    def streams(
        self, replay: Replay, old: Direction, tokens: int, turns: Mapping[str, int]
    ) -> list[Iterator[Batch]]:
        """A stream of replay for each of a direction's texts, listed once for each of its turns."""
        return [
            stream
            for number, text in enumerate(self.material[old])
            if len(text.rehearsal)
            for stream in repeat(
                replay.batches(self.teacher, old, f"{number}", text.rehearsal, tokens, self.seed),
                turns.get(text.kind, 0),
            )
        ]


def fine_tune(_: Rehearsal) -> list[Lesson]:
    """The baseline, which forgets."""
    return []


def multi_distill(rehearsal: Rehearsal) -> list[Lesson]:
    """Zhao et al.'s: the new corpus, translated into every old language, is trained on as data."""
    replay = Replay(rehearsal.search, distributions=False, visits=1)
    tokens, turns = rehearsal.new_tokens, {CORPUS: 1}
    each = (rehearsal.streams(replay, old, tokens, turns) for old in rehearsal.material)
    return [Lesson(_in_turn(streams), Supervised()) for streams in each]


def distill(rehearsal: Rehearsal) -> list[Lesson]:
    """Ours: one small batch in each update holds an old direction to the teacher's distributions.

    Directions and kinds of text take turns. General text keeps what lies outside the new corpus's
    domain; the corpus's own sentences stop the model from telling its tasks apart by domain.
    """
    replay = Replay(Search(beam=1), distributions=True, visits=VISITS)
    tokens, turns = round(REPLAY_SHARE * rehearsal.new_tokens), _HOME_TURNS
    if rehearsal.teacher.model.pretrained:
        tokens, turns = max(tokens, _LEAST_PRETRAINED_REPLAY), _PRETRAINED_TURNS
    each = [rehearsal.streams(replay, old, tokens, turns) for old in rehearsal.material]
    streams = [stream for row in zip_longest(*each) for stream in row if stream]
    return [Lesson(_in_turn(streams), Distilled(DISTILLATION_WEIGHT))] if streams else []


METHODS: dict[MethodName, Callable[[Rehearsal], list[Lesson]]] = {
    "distill": distill,
    "multi-distill": multi_distill,
    "fine-tune": fine_tune,
}


def _in_turn(streams: Sequence[Iterator[Batch]]) -> Iterator[Batch]:
    return map(next, cycle(streams))
