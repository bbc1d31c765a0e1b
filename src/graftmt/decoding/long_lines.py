"""A line too long for a model is translated in parts, so that none of it is lost."""

from graftmt.vocabulary.segmenters import WORD_START
from graftmt.vocabulary.table import Ids, Vocabulary

LONGEST_SOURCE = 512  # Pieces. T5 has seen none longer, and attention's cost is quadratic.

_LONGEST_PART = 64
_SENTENCE_ENDS = tuple(".!?。！？।።؟")


def split_if_long(ids: Ids, vocabulary: Vocabulary) -> list[Ids]:
    """Parts that end at a sentence's end where they can, or else at a word's."""
    if len(ids) <= LONGEST_SOURCE:
        return [ids] if len(ids) else []
    pieces = [vocabulary.pieces[row] for row in ids]

    def merit(place: int) -> tuple[bool, bool, int]:
        between_words = pieces[place].startswith(WORD_START)
        return pieces[place - 1].endswith(_SENTENCE_ENDS), between_words, place

    parts, start = [], 0
    while len(ids) - start > _LONGEST_PART:
        end = max(range(start + 1, start + _LONGEST_PART + 1), key=merit)
        parts.append(ids[start:end])
        start = end
    return [*parts, ids[start:]]
