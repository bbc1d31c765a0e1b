"""The methods of Zhao et al. (2022).

Each replays every new sentence for every old direction, and trains on the result as on data.
"""

from collections.abc import Iterable
from itertools import repeat

import numpy as np

from graftmt.languages import Direction
from graftmt.lifelong.disguises import by_frequency_rank, ranked_rows
from graftmt.lifelong.rehearsal import Disguise, Rehearsal
from graftmt.lifelong.replay import Column, Replay, lesson_from
from graftmt.training.batches import Examples
from graftmt.training.loop import Lesson
from graftmt.training.objectives import Supervised
from graftmt.training.sequences import Sequences


def multi_distill(rehearsal: Rehearsal, old: Direction) -> list[Replay]:
    """The new corpus's sentences, with the teacher's translations."""
    sides = enumerate(rehearsal.corpus_sides(old.source))
    return [_forward(rehearsal, old, number, side, side.select) for number, side in sides]


def direct_distill(rehearsal: Rehearsal, old: Direction) -> list[Replay]:
    """The new source sentences as they are, with each piece that the teacher lacks unknown."""
    vocabulary = rehearsal.vocabulary
    readable, unknown = vocabulary.routes[old].readable, vocabulary.markup.unknown
    return [
        _disguised(rehearsal, old, new, lambda ids, _: np.where(ids < readable, ids, unknown))
        for new in rehearsal.new
    ]


def pseudo_input(rehearsal: Rehearsal, old: Direction) -> list[Replay]:
    """The new source sentences, with each piece swapped for the old one of its frequency rank."""
    ranked = ranked_rows(rehearsal.teacher.model.vocabulary, old)

    def disguise(new: Examples) -> Disguise:
        if new.direction.source == old.source:
            return lambda ids, _: ids
        return by_frequency_rank(new.sources.counts(len(rehearsal.vocabulary)), ranked)

    return [_disguised(rehearsal, old, new, disguise(new)) for new in rehearsal.new]


def reverse_teacher(rehearsal: Rehearsal, old: Direction) -> list[Replay]:
    """The new target sentences, with the reverse model's translations of them as their sources."""
    replays = []
    for number, side in enumerate(rehearsal.corpus_sides(old.target)):
        sources = rehearsal.translated(side.select, old.turned(), rehearsal.search)
        replays.append(rehearsal.replay(old, number, side, sources, side.select))
    return replays


def as_data(rehearsal: Rehearsal, old: Direction, replays: Iterable[Replay]) -> Lesson:
    """One old direction's batch in every update, as large as the new data's."""
    streams = [replay.batches(rehearsal.new_tokens, rehearsal.run) for replay in replays]
    return lesson_from((zip(stream, repeat(Supervised())) for stream in streams), old)


def _disguised(rehearsal: Rehearsal, old: Direction, new: Examples, disguise: Disguise) -> Replay:
    sources = rehearsal.disguised(new.sources, disguise)
    return _forward(rehearsal, old, " ".join(new.direction), new.sources, sources)


def _forward(
    rehearsal: Rehearsal, old: Direction, name: object, text: Sequences, sources: Column
) -> Replay:
    search = rehearsal.search
    targets = (rehearsal.translated(sources, old, search, rank) for rank in range(search.n_best))
    return rehearsal.replay(old, name, text, sources, *targets)
