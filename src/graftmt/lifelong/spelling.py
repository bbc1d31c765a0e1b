"""How well a model spelt the new corpora's languages before it grew, and how well it does now."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import islice

from graftmt.evaluation.report import Spelling
from graftmt.training.tasks import Task
from graftmt.vocabulary.choosing import best_segmenter
from graftmt.vocabulary.segmenters import Segmenter
from graftmt.vocabulary.table import Vocabulary

_SENTENCES = 5_000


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


def _lost(vocabulary: Vocabulary, segmenter: Segmenter, characters: Counter[str]) -> dict[str, int]:
    """Those that do not come back from their ids. A normaliser can lose one that is not unknown."""
    framed = [f"a{character}a" for character in characters]
    back = (vocabulary.decode(ids.tolist()) for ids in vocabulary.look_up(segmenter.split(framed)))
    lost = {text[1] for text, found in zip(framed, back, strict=True) if text != found}
    return {character: count for character, count in characters.most_common() if character in lost}
