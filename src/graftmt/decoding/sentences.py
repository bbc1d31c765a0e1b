"""A line as the sentences that a model is given, each with the stretches that it must not touch."""

import re
import unicodedata
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cache

from graftmt.corpus.folding import fold
from graftmt.decoding.placeholders import TAG, Span, is_nested, placeholder_spans, placeholders
from graftmt.languages import Direction
from graftmt.vocabulary.table import Vocabulary

_MAY_HOLD_TWO = re.compile(r"[.!?…][\"'”’»)\]>]*[ <]|[。！？।॥።؟۔།։]\s*\S")
_PLAIN_MARKS = dict(zip("‘’‚“”„«»–—…\u00a0\u202f", '\'\'\'"""""--.  ', strict=True))
_CLOSING_TAGS = re.compile(r"(?: ?</[\w:.-]+>)* ?")
_WORD = re.compile(r"\w+")
_PICTURE_PARTS = "\u200d\ufe0f🏻🏼🏽🏾🏿"
_LONGEST_NAME = 30  # A longer run of letters is of a script without spaces.


@dataclass(frozen=True)
class Sentence:
    """`before + text + after`. Only the text is translated, and it may be empty."""

    before: str
    text: str
    after: str
    kept: tuple[Span, ...] = ()  # In the text.
    spellable: bool = True  # Whether the model can read all of the text.


class Splitter:
    def __init__(self, vocabulary: Vocabulary, direction: Direction) -> None:
        self._vocabulary, self._direction = vocabulary, direction
        self._is_unknown = cache(self._cannot_read)

    def sentences(self, line: str) -> list[Sentence]:
        line = fold(line)
        return [self._sentence(each) for each in self._split(line)] if line else []

    def _split(self, line: str) -> Iterator[str]:
        if not _MAY_HOLD_TWO.search(line):
            yield line
            return
        from sentencex import segment

        # No sentence ends inside a placeholder, and a tag does not hide an end.
        spans, language = placeholder_spans(line), self._direction.source.partition("-")[0]
        tags = [span for span in spans if TAG.fullmatch(line, *span)]
        hidden = _blanked(_blanked(line, spans, "X"), tags)
        start = end = 0  # Of the sentence so far, and of its words.
        for words in filter(None, map(str.strip, segment(language, hidden))):
            following = hidden.find(words, end)
            if end and following >= 0:
                cut = _CLOSING_TAGS.match(line, end).end()  # type: ignore[union-attr]
                yield line[start:cut]
                start = cut
            end = max(following + len(words), end)
        yield line[start:]

    def _sentence(self, whole: str) -> Sentence:
        before, text, after = _peeled(whole)
        unknown, spans = set(filter(self._is_unknown, set(text))), placeholder_spans(text)
        if not unknown and not spans:
            return Sentence(before, text, after)
        if marks := unknown & _PLAIN_MARKS.keys():
            inside = {place for span in spans for place in range(*span)}
            places = enumerate(text)
            text = "".join(
                _PLAIN_MARKS[c] if c in marks and n not in inside else c for n, c in places
            )
        strange = unknown - marks
        kept = (*spans, *(_unspellable(text, strange) if strange else ()))
        if kept and not any(map(str.isalpha, _blanked(text, kept))):
            return Sentence(before + text, "", after)
        return Sentence(before, text, after, kept, not strange)

    def _cannot_read(self, character: str) -> bool:
        """Pictures count too: a model that has a piece for one seldom copies it."""
        if unicodedata.category(character) == "So" and ord(character) >= 0x2600:
            return True
        (ids,) = self._vocabulary.encode_sources([character], self._direction)
        return self._vocabulary.markup.unknown in ids


def _peeled(whole: str) -> tuple[str, str, str]:
    """Tags before and after a whole sentence need not pass through the model."""
    tags = [span for span in placeholder_spans(whole) if TAG.fullmatch(whole, *span)]
    bare = _blanked(whole, tags) if tags else whole
    words = bare.strip(" ")
    inner = whole[bare.index(words) :][: len(words)] if tags else ""
    if tags and is_nested(placeholders(whole)) and not is_nested(placeholders(inner)):
        bare = whole  # They have partners inside, with which they may move.
    start = len(bare) - len(bare.lstrip(" "))
    end = max(len(bare.rstrip(" ")), start)
    return whole[:start], whole[start:end], whole[end:]


def _blanked(text: str, spans: Iterable[Span], filler: str = " ") -> str:
    characters = list(text)
    for start, end in spans:
        characters[start:end] = filler * (end - start)
    return "".join(characters)


def _unspellable(text: str, characters: set[str]) -> Iterator[Span]:
    """A word with an unknown letter is most likely a name, and is kept whole."""
    for word in _WORD.finditer(text):
        spaced = len(word[0]) <= _LONGEST_NAME and unicodedata.east_asian_width(word[0][0]) != "W"
        if spaced and not characters.isdisjoint(word[0]):
            yield word.span()
    for found in re.finditer(f"[{re.escape(''.join(characters))}][{_PICTURE_PARTS}]*", text):
        yield found.span()
