"""`distill`: a fixed share of each update rehearses whatever the model allows, in turns."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import cycle, repeat, zip_longest

from graftmt.languages import Direction
from graftmt.lifelong.disguises import by_recall, stored_counts
from graftmt.lifelong.gloss import by_gloss
from graftmt.lifelong.rehearsal import GREEDY, Rehearsal
from graftmt.lifelong.replay import Column, Replay
from graftmt.lifelong.texts import CORPUS, GENERAL, OWN
from graftmt.settings import Search
from graftmt.training.loop import Lesson
from graftmt.training.objectives import Distilled, Objective, Supervised
from graftmt.training.sequences import Sequences

RECALLED, GLOSSED, BACK = "recalled", "glossed", "back-translated"
VISITS = 2


@dataclass(frozen=True)
class Style:
    share: float  # Tokens replayed for each new one, however many old directions there are.
    fewest_tokens: int
    search: Search
    turns: Mapping[str, int]  # For each kind of replay.
    objectives: Mapping[str, Objective]


_HELD = Distilled(8.0)
# A pretrained model has little to gain from a small corpus, and most to lose outside its domain.
PRETRAINED = Style(
    0.4,
    450,
    GREEDY,
    {CORPUS: 1, RECALLED: 1, GENERAL: 2, OWN: 2, BACK: 1, GLOSSED: 1},
    dict.fromkeys((CORPUS, RECALLED, GENERAL, OWN, BACK, GLOSSED), _HELD),
)
_TAUGHT = Distilled(3.0, sharpening=0.5, noisy=True)
HOME = Style(
    0.5,
    0,
    Search(),
    {CORPUS: 4, RECALLED: 2, GENERAL: 1, OWN: 4, BACK: 6, GLOSSED: 1},
    {
        CORPUS: _TAUGHT,
        RECALLED: _TAUGHT,
        GENERAL: _HELD,
        OWN: _TAUGHT,
        BACK: _TAUGHT,
        GLOSSED: _HELD,
    },
)


def distill(rehearsal: Rehearsal) -> list[Lesson]:
    style = PRETRAINED if rehearsal.teacher.model.pretrained else HOME
    tokens = max(round(style.share * rehearsal.new_tokens), style.fewest_tokens)

    def stream(replay: Replay, objective: Objective) -> Lesson:
        return zip(replay.batches(tokens, rehearsal.run, VISITS), repeat(objective))

    def turns(old: Direction) -> Iterator[Lesson]:
        for kind, replay in _replays(rehearsal, old, style.search):
            yield from repeat(stream(replay, style.objectives[kind]), style.turns[kind])

    kept = [list(turns(old)) for old in rehearsal.teacher.model.directions]
    bridged = [
        [stream(_bridge(rehearsal, bridge, pivot, style.search), Supervised())]
        for bridge, pivot in rehearsal.bridges.items()
    ]
    return [_in_turn(each) for each in (kept, bridged) if any(each)]


def _replays(rehearsal: Rehearsal, old: Direction, search: Search) -> Iterator[tuple[str, Replay]]:
    """All the replay that can be made for a direction, by kind."""
    texts, adapted = rehearsal.texts_for(old.source), old not in rehearsal.old
    counts = stored_counts(rehearsal.teacher.model.vocabulary, old, len(rehearsal.vocabulary))

    def guided(name: str, text: Sequences, sources: Column, targets: Column | None) -> Replay:
        # Distributions teach no loop: they only hold the student to the teacher along it.
        targets = targets or rehearsal.translated(sources, old, search, loops=True)
        return rehearsal.replay(old, name, text, sources, targets, guided=True)

    for number, text in enumerate(texts):
        if adapted and text.kind == CORPUS:
            continue  # The new pairs say how these are to be translated now.
        real, onward = text.rehearsal, Direction(text.language, old.target)
        sources = rehearsal.translated(real.select, Direction(text.language, old.source), search)
        # The real text is a better start for the target than a translation of it is.
        direct = text.language == old.target or rehearsal.teacher_of(onward)
        targets = rehearsal.translated(real.select, onward, search, loops=True) if direct else None
        kind = BACK if (text.kind, text.language) == (CORPUS, old.target) else text.kind
        yield kind, guided(f"{number}", real, sources, targets)
        if (text.kind, text.language) == (CORPUS, old.source) and counts.any():
            recalled = rehearsal.disguised(real, by_recall(real.counts(len(counts)), counts))
            yield RECALLED, guided(f"{number} {RECALLED}", real, recalled, None)
    if not texts and not adapted:
        gloss = by_gloss(rehearsal, old)
        for number, side in enumerate(rehearsal.corpus_sides(old.target)):
            glossed = rehearsal.disguised(side, gloss)
            yield GLOSSED, guided(f"{number} {GLOSSED}", side, glossed, None)


def _bridge(rehearsal: Rehearsal, bridge: Direction, pivot: str, search: Search) -> Replay:
    """The new pairs, with their pivot side translated into the bridge's old language."""
    legs = Direction(bridge.source, pivot), Direction(pivot, bridge.target)
    new = next(each for each in rehearsal.new if each.direction in legs)
    sources: Column = new.sources.select
    targets: Column = new.targets.select
    if new.direction.target == pivot:
        targets = rehearsal.translated(targets, legs[1], search)
    else:
        sources = rehearsal.translated(sources, legs[0].turned(), search)
    return rehearsal.replay(bridge, "bridge", new.sources, sources, targets)


def bridges(old: Sequence[Direction], new: Sequence[Direction]) -> dict[Direction, str]:
    """The directions that new data implies, each with its pivot.

    A language that is taught both to and from a pivot is joined to all others that are.
    """
    found: dict[Direction, str] = {}
    for pivot, newcomer in (each for each in new if each.turned() in new):
        for other in (each.target for each in old if each.source == pivot and each.turned() in old):
            there = Direction(newcomer, other)
            found |= {way: pivot for way in (there, there.turned()) if other != newcomer}
    return {bridge: pivot for bridge, pivot in found.items() if bridge not in (*old, *new)}


def _in_turn(directions: Iterable[Sequence[Lesson]]) -> Lesson:
    streams = [stream for row in zip_longest(*directions) for stream in row if stream]
    return map(next, cycle(streams))
