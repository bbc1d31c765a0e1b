"""Glossing: a word-for-word way back into a source language, from a model that only reads it.

The teacher translates random strings of the language's pieces. What stands opposite what in those
pairs gives a lexicon, which turns real target sentences into something close to their sources.
"""

from collections.abc import Sequence

import numpy as np

from graftmt.languages import Direction
from graftmt.lifelong.disguises import stored_counts
from graftmt.lifelong.rehearsal import GREEDY, Disguise, Rehearsal
from graftmt.lifelong.teacher import Arrays, stored
from graftmt.training.batches import seeded
from graftmt.vocabulary.table import Ids

_PROBE_LENGTH = 6
_PROBES_FOR_EACH_PIECE, _FEWEST_PROBES, _MOST_PROBES = 8, 1_000, 100_000
_ALIGNMENT_ROUNDS = 5


def by_gloss(rehearsal: Rehearsal, old: Direction) -> Disguise:
    """From the direction's target language to its source language."""
    rows = len(rehearsal.vocabulary)

    def learn() -> Arrays:
        counts = stored_counts(rehearsal.teacher.model.vocabulary, old, rows)
        number = _PROBES_FOR_EACH_PIECE * np.count_nonzero(counts)
        shape = np.clip(number, _FEWEST_PROBES, _MOST_PROBES), _PROBE_LENGTH
        random = seeded(rehearsal.run.seed, "gloss", old)
        probes = list(random.choice(rows, shape, p=counts / counts.sum()).astype(np.int32))
        return lexicon(probes, rehearsal.teacher.translate(probes, old, GREEDY), rows)

    return drawn_from(stored(rehearsal.run.workspace, f"{' '.join(old)} lexicon", learn), rows)


def lexicon(sources: Sequence[Ids], targets: Sequence[Ids], rows: int) -> Arrays:
    """The chance of each source piece given each target piece, by IBM Model 1, in target order."""
    pairs = [(source, target) for source, target in zip(sources, targets, strict=True)]
    # One link for each source token and each token opposite it.
    links = np.concatenate([np.add.outer(s, t.astype(np.int64) * rows).ravel() for s, t in pairs])
    opposite = np.concatenate([np.full(len(s), len(t)) for s, t in pairs])
    token = np.repeat(np.arange(len(opposite)), opposite)
    entries, entry = np.unique(links, return_inverse=True)
    target, source = np.divmod(entries, rows)
    chances = np.ones(len(entries))
    for _ in range(_ALIGNMENT_ROUNDS):
        shares = chances[entry] / np.bincount(token, chances[entry])[token]
        expected = np.bincount(entry, shares, len(entries))
        chances = expected / np.bincount(target, expected)[target]
    return {"target": target, "source": source, "chances": chances}


def drawn_from(entries: Arrays, rows: int) -> Disguise:
    """Each piece draws a source piece by its chances. A piece with no entry is left out."""
    bounds = np.concatenate([[0.0], entries["chances"].cumsum()])
    starts = entries["target"].searchsorted(np.arange(rows + 1))

    def disguise(sentence: Ids, random: np.random.Generator) -> Ids:
        known = sentence[starts[sentence] < starts[sentence + 1]]
        drawn = bounds.searchsorted(bounds[starts[known]] + random.random(len(known)), "right") - 1
        sources: Ids = entries["source"][np.minimum(drawn, starts[known + 1] - 1)].astype(np.int32)
        return sources

    return disguise
