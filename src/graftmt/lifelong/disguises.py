"""Making up input for an old direction, by swapping the pieces of the new corpus's sentences.

A model stores how often each piece occurred in each of its languages, and no more than that.
"""

import numpy as np
from numpy.typing import NDArray

from graftmt.languages import Direction
from graftmt.lifelong.rehearsal import Disguise
from graftmt.vocabulary.table import Ids, Vocabulary

Counts = NDArray[np.int64]  # [V]


def stored_counts(vocabulary: Vocabulary, direction: Direction, rows: int) -> Counts:
    """Of the source language's pieces that the direction can read, in a table of so many rows."""
    stored, counts = vocabulary.languages[direction.source].counts, np.zeros(rows, np.int64)
    counts[list(stored)] = list(stored.values())
    counts[vocabulary.routes[direction].readable :] = 0
    return counts


def ranked_rows(vocabulary: Vocabulary, direction: Direction) -> Ids:
    """The source language's rows, the most frequent first.

    An imported language has no counts, but its segmenter lists its pieces in much that order.
    """
    counts = stored_counts(vocabulary, direction, len(vocabulary))
    if counts.any():
        return _by_count(counts)[: np.count_nonzero(counts)]
    pieces = vocabulary.segmenter(direction.source).pieces()
    return np.array([vocabulary.rows[piece] for piece in pieces], np.int32)


def by_frequency_rank(new: Counts, old: Ids) -> Disguise:
    """Each piece becomes the `old` one of its rank. Ranks past the last start again at the top."""
    swaps = np.empty(len(new), np.int32)
    swaps[_by_count(new)] = np.resize(old, len(new))
    return lambda sentence, _: swaps[sentence]


def by_recall(new: Counts, old: Counts) -> Disguise:
    """Swaps as few pieces as give the text its `old` frequencies.

    So a corpus from the old domain gains only the rare words that it lacks.
    """
    had, wanted = new / new.sum(), old / old.sum()
    kept = np.minimum(wanted / np.maximum(had, 1e-12), 1.0)
    lacking = np.maximum(wanted - had, 0.0).cumsum()

    def disguise(sentence: Ids, random: np.random.Generator) -> Ids:
        luck, draws = random.random((2, len(sentence)))
        others = lacking.searchsorted(draws * lacking[-1]).astype(np.int32)
        return np.where(luck < kept[sentence], sentence, others)

    return disguise


def _by_count(counts: Counts) -> Ids:
    """Of equals, the earlier row comes first."""
    return np.argsort(-counts, kind="stable").astype(np.int32)
