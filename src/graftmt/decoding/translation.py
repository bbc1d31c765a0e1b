"""A sentence's translation, with its placeholders seen safely through."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from graftmt.decoding.placeholders import Masked, is_faithful, without_invented
from graftmt.decoding.sentences import Sentence


@dataclass(frozen=True)
class Translation:
    text: str
    score: float  # Log-probability over length to the power of the length penalty.
    cut: bool = False  # It reached its length limit before it ended.
    guessed: bool = False  # A placeholder was lost and put back by its position, or made up.
    parted: bool = False  # A sentence was too long for the model, and was translated in parts.
    pivot: str | None = None  # The text that a cascade went through.


_Searcher = Callable[[Sequence[str]], list[list[Translation]]]


def carefully(sentences: Sequence[Sentence], search: _Searcher) -> list[list[Translation]]:
    """A model that knows placeholders does best to see them. If it loses one, it gets stand-ins."""
    results: list[list[Translation]] = [[] for _ in sentences]
    plain = [index for index, each in enumerate(sentences) if each.spellable]
    for index, best in zip(plain, search([sentences[index].text for index in plain]), strict=True):
        if sentences[index].kept:
            results[index] = [
                each for each in best if is_faithful(sentences[index].text, each.text)
            ]
        else:
            for each in best:
                text = without_invented(sentences[index].text, each.text)
                results[index].append(replace(each, text=text, guessed=text != each.text))
    masked = {i: Masked(s.text, s.kept) for i, s in enumerate(sentences) if not results[i]}
    found = search([each.text for each in masked.values()]) if masked else []
    for (index, mask), best in zip(masked.items(), found, strict=True):
        for each in best:
            text, sure = mask.restored(each.text)
            pivot = each.pivot and mask.restored(each.pivot)[0]
            results[index].append(replace(each, text=text, guessed=not sure, pivot=pivot))
    return results
