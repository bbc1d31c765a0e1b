"""How well a model spelt the new corpora's languages before it grew, and how well it does now."""

import unicodedata
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import islice

from graftmt.evaluation.report import Spelling
from graftmt.training.tasks import Task
from graftmt.vocabulary.choosing import best_segmenter
from graftmt.vocabulary.segmenters import Segmenter
from graftmt.vocabulary.table import Vocabulary

_SENTENCES = 5_000
_MOST_NAMED = 5


def spellings(old: Vocabulary, new: Vocabulary, tasks: Sequence[Task]) -> Iterator[Spelling]:
    """On the first sentences of each language."""
    sides = {tag: (task, place) for task in tasks for place, tag in enumerate(task.direction)}
    for language, (task, place) in sides.items():
        text = [pair[place] for pair in islice(task.pairs(), _SENTENCES)]
        known, now = language in old.languages, new.segmenter(language)
        earlier = old.segmenter(language) if known else best_segmenter(old, text)
        words, characters = sum(len(line.split()) for line in text), Counter("".join(text))
        before, after = (
            round(sum(map(len, vocabulary.look_up(segmenter.split(text)))) / words, 2)
            for vocabulary, segmenter in ((old, earlier), (new, now))
        )
        lost, still = _lost(old, earlier, characters), _lost(new, now, characters)
        learned = not set(now.pieces()) >= set(earlier.pieces())
        pieces = "learned" if learned else "extended" if lost else "kept"
        yield Spelling(language, pieces, (before, after), (lost, still))


def described(spelling: Spelling) -> str:
    (before, after), (lost, still) = spelling.pieces_per_word, spelling.unknown
    how = {
        "learned": "learned new pieces",
        "extended": "kept the model's pieces, and added the missing characters",
        "kept": "kept the model's pieces",
    }[spelling.pieces]
    named = (
        f"U+{ord(character):04X} {unicodedata.name(character, '?')} ({count:,})"
        for character, count in islice(lost.items(), _MOST_NAMED)
    )
    return (
        f"{spelling.language}: {how}. Pieces to a word: {before:.2f} -> {after:.2f}. "
        f"Characters unknown or changed: {len(lost):,} -> {len(still):,}."
    ) + f" The commonest were {', '.join(named)}." * bool(lost)


def _lost(vocabulary: Vocabulary, segmenter: Segmenter, characters: Counter[str]) -> dict[str, int]:
    """Those that do not come back from their ids. A normaliser can lose one that is not unknown."""
    framed = [f"a{character}a" for character in characters]
    back = (vocabulary.decode(ids.tolist()) for ids in vocabulary.look_up(segmenter.split(framed)))
    lost = {text[1] for text, found in zip(framed, back, strict=True) if text != found}
    return {character: count for character, count in characters.most_common() if character in lost}
