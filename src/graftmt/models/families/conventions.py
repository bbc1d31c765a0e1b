"""How a checkpoint numbers its pieces and marks its languages, and the vocabulary that follows."""

import json
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from graftmt.errors import GraftError
from graftmt.languages import Direction, matching_tags
from graftmt.vocabulary.segmenters import Segmenter, TokenizersSegmenter
from graftmt.vocabulary.table import Language, Markup, Route, Vocabulary

IMPORTED = "imported"  # The name of a checkpoint's one segmenter.

_LENGTH_RATIO = 1.3  # A checkpoint does not say. T5's French runs at about this.


@dataclass(frozen=True)
class Tokenizer:
    pieces: Mapping[int, str]  # By row.
    special: Collection[int]
    unknown: int
    segmenters: Mapping[str, Segmenter]

    @classmethod
    def of_json(cls, content: bytes) -> "Tokenizer":
        """From a tokenizer.json."""
        stored = json.loads(content)
        stored["truncation"] = stored["padding"] = None  # A saved setting would cut long text.
        model, added = stored["model"], stored["added_tokens"]
        if isinstance(model["vocab"], dict):
            pieces = {row: piece for piece, row in model["vocab"].items()}
            model["type"], unknown = "BPE", model["vocab"][model["unk_token"]]
        else:
            pieces = {row: piece for row, (piece, _) in enumerate(model["vocab"])}
            model["type"], unknown = "Unigram", model["unk_id"]
        pieces |= {token["id"]: token["content"] for token in added}
        special = {token["id"] for token in added if token["special"]}
        segmenter = TokenizersSegmenter(json.dumps(stored).encode())
        return cls(pieces, special, unknown, {IMPORTED: segmenter})

    def rows(self, fits: Callable[[str], object]) -> dict[str, int]:
        return {piece: row for row, piece in sorted(self.pieces.items()) if fits(piece)}


@dataclass(frozen=True)
class Conventions:
    tokenizer: Tokenizer
    markup: Markup
    languages: Mapping[str, Language]
    directions: Sequence[Direction]  # As far as the checkpoint says.
    tags: Collection[int] = ()  # Rows that stand for no text, though the tokenizer may not say so.
    banned: Collection[int] = ()  # Rows that it never writes.
    # A language that only the user names, given whether it is a target. None if it cannot be.
    stranger: Callable[[str, bool], Language | None] = lambda *_: None
    reader: str | None = None  # The segmenter of every source, if that is not the language's own.

    def vocabulary(self, size: int, named: Sequence[Direction]) -> Vocabulary:
        """For a table of so many rows, with the directions that the user has `named`, if any."""
        tokenizer, languages = self.tokenizer, dict(self.languages)
        used = {row: piece for row, piece in tokenizer.pieces.items() if row < size}
        if any(row >= size and row not in tokenizer.special for row in tokenizer.pieces):
            raise ValueError("the tokenizer has more pieces than the weights have rows")
        spare = set(range(size)) - set(used)
        directions = [
            Direction(self._find(source, False, languages), self._find(target, True, languages))
            for source, target in named
        ] or self.directions
        unmarked = sorted({each.target for each in named or () if not _tag(each.target, languages)})
        if len(unmarked) > 1:
            raise GraftError(
                f"The checkpoint has no tag by which to tell {' from '.join(unmarked)}. Name "
                "directions into one language."
            )
        writable = np.setdiff1d(np.arange(size), list(self.banned)).astype(np.int32)
        return Vocabulary(
            pieces=tuple(used.get(row) or f"<spare_{row}>" for row in range(size)),
            controls=frozenset(spare.union(used.keys() & tokenizer.special, self.tags)),
            markup=self.markup,
            segmenters=tokenizer.segmenters,
            languages=languages,
            routes=dict.fromkeys(directions, Route(size, writable, _LENGTH_RATIO, self.reader)),
            imported=size,
        )

    def _find(self, tag: str, target: bool, languages: dict[str, Language]) -> str:
        """The checkpoint's own tag for a language. One that it lacks joins `languages`."""
        if len(matches := matching_tags(tag, languages)) > 1:
            raise GraftError(f"{tag} could mean {' or '.join(matches)}. Name one of them.")
        if matches:
            return matches[0]
        if (language := self.stranger(tag, target)) is None:
            raise GraftError(
                f"The checkpoint has no tag for {tag}. Name directions between its own languages "
                f"(see `graftmt info`), and teach it {tag} with `graftmt add`."
            )
        languages[tag] = language
        return tag


def _tag(language: str, languages: Mapping[str, Language]) -> tuple[int, ...]:
    return languages[matching_tags(language, languages)[0]].tag
