"""`distill`: a fixed share of each update rehearses whatever the model allows, in turns."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import repeat

from graftmt.languages import Direction
from graftmt.lifelong.disguises import by_recall, stored_counts
from graftmt.lifelong.gloss import by_gloss
from graftmt.lifelong.rehearsal import GREEDY, Rehearsal
from graftmt.lifelong.replay import Column, Replay, in_turn, lesson_from
from graftmt.lifelong.texts import CORPUS, GENERAL, OWN
from graftmt.training.loop import Lesson
from graftmt.training.objectives import Distilled, Objective, Supervised
from graftmt.training.sequences import Sequences

RECALLED, GLOSSED, BACK = "recalled", "glossed", "back-translated"

_VISITS = 2
_FULL_WEIGHT = 8.0  # Of a replayed token's loss, beside a new one's.
_TRUST_IN_REAL_TARGETS = 0.15  # See `Distilled.sharpening`.


@dataclass(frozen=True)
class _Style:
    share: float  # Tokens replayed for each new one, however many old directions there are.
    fewest_tokens: int
    turns: Mapping[str, int]  # For each kind of replay.


# A pretrained model has most to lose outside the corpus's domain, where a home-trained one usually
# knows little. The share of a small corpus's batches would be too little to hold it.
_PRETRAINED = _Style(0.4, 450, {CORPUS: 1, RECALLED: 1, GENERAL: 2, OWN: 2, BACK: 1, GLOSSED: 1})
_HOME = _Style(0.5, 0, {CORPUS: 3, RECALLED: 4, GENERAL: 1, OWN: 4, BACK: 7, GLOSSED: 7})


def distill(rehearsal: Rehearsal) -> list[Lesson]:
    """One lesson for all the old directions, and one for all the bridges."""
    style = _PRETRAINED if rehearsal.teacher.model.pretrained else _HOME
    tokens = max(round(style.share * rehearsal.new_tokens), style.fewest_tokens)

    def stream(replay: Replay, objective: Objective) -> Lesson:
        return zip(replay.batches(tokens, rehearsal.run, _VISITS), repeat(objective))

    kept = []
    for old in rehearsal.teacher.model.directions:
        streams: list[Lesson] = []
        for kind, replay in _replays(rehearsal, old):
            streams += [stream(replay, _objective(rehearsal, kind))] * style.turns[kind]
        if streams:
            kept.append(lesson_from(streams, old))
    bridged = [
        lesson_from([stream(_bridge(rehearsal, bridge, pivot), Supervised())], bridge)
        for bridge, pivot in rehearsal.bridges.items()
    ]
    return [in_turn(lessons) for lessons in (kept, bridged) if lessons]


def bridges(old: Sequence[Direction], new: Sequence[Direction]) -> dict[Direction, str]:
    """The directions that new data implies, each with its pivot.

    A language that is taught both to and from a pivot is joined to all others that are.
    """
    found: dict[Direction, str] = {}
    known = set(old)
    for pivot, newcomer in (each for each in new if each.turned() in new):
        for other in (
            each.target for each in old if each.source == pivot and each.turned() in known
        ):
            there = Direction(newcomer, other)
            found |= {way: pivot for way in (there, there.turned()) if other != newcomer}
    return {
        bridge: pivot
        for bridge, pivot in found.items()
        if bridge not in known and bridge not in new
    }


def _objective(rehearsal: Rehearsal, kind: str) -> Distilled:
    """A seasoned model is only held. Any other gains from its own output, under dropout."""
    if rehearsal.seasoned:
        return Distilled(_FULL_WEIGHT)
    # Each old direction then counts as much as a new one, as it would in joint training.
    weight = max(len(rehearsal.old), 1) / len(rehearsal.new) / _HOME.share
    sharpening = _TRUST_IN_REAL_TARGETS if kind == BACK else 0.0
    return Distilled(min(weight, _FULL_WEIGHT), sharpening, noisy=True)


def _replays(rehearsal: Rehearsal, old: Direction) -> Iterator[tuple[str, Replay]]:
    """All the replay that can be made for a direction, by kind."""
    texts = rehearsal.texts_for(old)
    counts = stored_counts(rehearsal.teacher.model.vocabulary, old, len(rehearsal.vocabulary))

    def guided(name: str, text: Sequences, sources: Column, targets: Column | None) -> Replay:
        # Distributions teach no loop: they only hold the student to the teacher along it.
        targets = targets or rehearsal.translated(sources, old, GREEDY, loops=True)
        return rehearsal.replay(old, name, text, sources, targets, guided=True)

    for number, text in enumerate(texts):
        real, onward = text.rehearsal, Direction(text.language, old.target)
        sources = rehearsal.translated(real.select, Direction(text.language, old.source), GREEDY)
        # The real text is a better start for the target than a translation of it is.
        direct = text.language == old.target or rehearsal.teacher_of(onward)
        targets = rehearsal.translated(real.select, onward, GREEDY, loops=True) if direct else None
        kind = BACK if (text.kind, text.language) == (CORPUS, old.target) else text.kind
        yield kind, guided(f"{number}", real, sources, targets)
        if (text.kind, text.language) == (CORPUS, old.source) and counts.any():
            recalled = rehearsal.disguised(real, by_recall(real.counts(len(counts)), counts))
            yield RECALLED, guided(f"{number} {RECALLED}", real, recalled, None)
    if old in rehearsal.old and counts.any() and all(text.kind != CORPUS for text in texts):
        for number, side in enumerate(rehearsal.corpus_sides(old.target)):
            glossed = rehearsal.disguised(side, by_gloss(rehearsal, old))
            yield GLOSSED, guided(f"{number} {GLOSSED}", side, glossed, None)


def _bridge(rehearsal: Rehearsal, bridge: Direction, pivot: str) -> Replay:
    """The new pairs, with their pivot side translated into the bridge's old language."""
    first, second = Direction(bridge.source, pivot), Direction(pivot, bridge.target)
    new = {each.direction: each for each in rehearsal.new}
    sides: tuple[Column, Column]
    if first in new and second in rehearsal.teacher.model.directions:
        text = new[first]
        sides = text.sources.select, rehearsal.translated(text.targets.select, second, GREEDY)
    else:
        text, back = new[second], first.turned()
        sides = rehearsal.translated(text.sources.select, back, GREEDY), text.targets.select
    return rehearsal.replay(bridge, "bridge", text.sources, *sides)
