"""Text in, text out."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from itertools import chain, compress, count, islice
from statistics import fmean
from typing import overload

from graftmt.decoding.cascade import AnyEngine, CascadeEngine
from graftmt.decoding.long_lines import split_if_long
from graftmt.decoding.placeholders import Masked, is_faithful, without_invented
from graftmt.decoding.search import Hypothesis
from graftmt.decoding.sentences import Sentence, Splitter
from graftmt.errors import GraftError
from graftmt.languages import Direction, find_direction, listed_directions
from graftmt.progress import say
from graftmt.settings import LINES_AT_A_TIME, LONGEST_LINE, Search

_MOST_NAMED = 20  # Lines in a message.
_WARNINGS = {
    "cut": "Cut at the length limit",
    "guessed": "Check the placeholders",
    "parted": "Made in parts, for a sentence is too long",
}
_LOOP = re.compile(r"(.{1,60}?)\1{3,}")
_WITHOUT_SPACES = {"zh", "yue", "ja"}  # Between sentences.

_Searcher = Callable[[Sequence[str]], list[list["Translation"]]]


@dataclass(frozen=True)
class Translation:
    text: str
    score: float  # Log-probability over length to the power of the length penalty.
    cut: bool = False  # It reached its length limit before it ended.
    guessed: bool = False  # A placeholder was lost and put back by its position, or made up.
    parted: bool = False  # A sentence was too long for the model, and was translated in parts.
    pivot: str | None = None  # The text that a cascade went through.


class Translator:
    """A model that is ready to translate. `graftmt.load` makes one."""

    def __init__(self, engine: AnyEngine) -> None:
        self._engine = engine
        self._splitter = cache(partial(Splitter, engine.reader))

    @property
    def directions(self) -> list[Direction]:
        return list(self._engine.reader.routes)

    @property
    def via(self) -> str | None:
        """The pivot language, if it is a cascade."""
        return self._engine.via if isinstance(self._engine, CascadeEngine) else None

    def direction(self, pair: str | Direction | None) -> Direction:
        """The direction that serves `pair`, which a model with only one does not need."""
        if pair is not None:
            return find_direction(Direction.parse(str(pair)), self._engine.reader.routes)
        if not self.directions:
            raise GraftError("The model does not say its directions. Name one, as in MODEL@en:de.")
        if len(self.directions) > 1:
            names = listed_directions(self.directions)
            raise GraftError(f"The model's directions are {names}. Choose one with --pair.")
        return self.directions[0]

    @overload
    def translate(  # type: ignore[overload-overlap]
        self, text: str, pair: str | Direction | None = ..., *, beam: int = ...
    ) -> str: ...

    @overload
    def translate(
        self, text: Iterable[str], pair: str | Direction | None = ..., *, beam: int = ...
    ) -> list[str]: ...

    def translate(
        self,
        text: str | Iterable[str],
        pair: str | Direction | None = None,
        *,
        beam: int = Search.beam,
    ) -> str | list[str]:
        """Translate a list of sentences, or a string line by line."""
        if isinstance(text, str):
            return "\n".join(self.translate(text.split("\n"), pair, beam=beam))
        return [best[0].text for best in self.stream(text, pair, Search(beam))]

    def stream(
        self,
        lines: Iterable[str],
        pair: str | Direction | None = None,
        search: Search = Search(),  # noqa: B008 (It is frozen.)
        lines_at_a_time: int = LINES_AT_A_TIME,
        advance: Callable[[int], None] = lambda _: None,
        numbers: Iterable[int] | None = None,
    ) -> Iterator[list[Translation]]:
        """Each line's best translations, in order. A blank line gives one, which is blank.

        `advance` hears how many lines each batch finished. Messages call lines by their `numbers`.
        """
        direction, numbered = self.direction(pair), zip(numbers or count(1), lines, strict=False)
        while window := list(islice(numbered, lines_at_a_time)):
            yield from self._translate_window(window, direction, search, advance)

    def _translate_window(
        self,
        lines: list[tuple[int, str]],
        direction: Direction,
        search: Search,
        advance: Callable[[int], None],
    ) -> list[list[Translation]]:
        if long := [number for number, line in lines if len(line) > LONGEST_LINE]:
            raise GraftError(
                f"Line {long[0]:,} has over {LONGEST_LINE:,} characters. Break it into paragraphs."
            )
        split = [self._splitter(direction).sentences(line) for _, line in lines]
        sentences, left = list(chain(*split)), len(lines)

        def progress(done: int) -> None:
            nonlocal left
            done = min(done * len(lines) // len(sentences), left)
            left -= done
            advance(done)

        found = iter(_carefully(sentences, partial(self._search, direction, search, progress)))
        advance(left)
        gap = "" if direction.target.partition("-")[0] in _WITHOUT_SPACES else " "
        results = [
            self._line(line, own, list(islice(found, len(own))), gap)
            for (_, line), own in zip(lines, split, strict=True)
        ]
        for flag, what in _WARNINGS.items():
            flagged = (getattr(best[0], flag) for best in results)
            if numbers := list(dict.fromkeys(str(n) for n, _ in compress(lines, flagged))):
                more = f" and {len(numbers) - _MOST_NAMED:,} more" * (len(numbers) > _MOST_NAMED)
                named = ", ".join(numbers[:_MOST_NAMED])
                say(f"{what}: the {direction} translation of line {named}{more}.")
        return results

    def _search(
        self,
        direction: Direction,
        search: Search,
        advance: Callable[[int], None],
        texts: Sequence[str],
    ) -> list[list[Translation]]:
        reader = self._engine.reader
        parts = [split_if_long(ids, reader) for ids in reader.encode_sources(texts, direction)]
        found = iter(self._engine.search(list(chain(*parts)), direction, search, advance))
        ranks = (zip(*islice(found, len(own)), strict=False) for own in parts)
        return [
            [self._written(text, hypotheses) for hypotheses in each] or [Translation("", 0.0)]
            for text, each in zip(texts, ranks, strict=True)
        ]

    def _written(self, source: str, parts: Sequence[Hypothesis]) -> Translation:
        texts = []
        for part in parts:
            text = self._engine.writer.decode(part.ids.tolist())
            texts.append(_LOOP.sub(r"\1", text) if part.cut and not _LOOP.search(source) else text)
        text, pivot = (
            " ".join(filter(None, texts)),
            " ".join(filter(None, (p.pivot for p in parts))),
        )
        score = fmean(part.score for part in parts)
        return Translation(text, score, any(x.cut for x in parts), False, len(parts) > 1, pivot)

    def _line(
        self, line: str, sentences: Sequence[Sentence], found: Sequence[list[Translation]], gap: str
    ) -> list[Translation]:
        """Its sentences' translations, rank by rank, inside the line's own indentation."""
        if not sentences:
            return [Translation("", 0.0, pivot=self.via and "")]
        indent = line[: len(line) - len(line.lstrip(" \t"))]
        results = []
        for rank in range(max(map(len, found))):
            parts = [best[min(rank, len(best) - 1)] for best in found]
            pairs = zip(sentences, parts, strict=True)
            text = gap.join(f"{s.before}{part.text}{s.after}".strip(" ") for s, part in pairs)
            results.append(
                Translation(
                    indent + text,
                    fmean(part.score for part in parts),
                    any(part.cut for part in parts),
                    any(part.guessed for part in parts),
                    any(part.parted for part in parts),
                    self.via and " ".join(part.pivot for part in parts if part.pivot),
                )
            )
        return results


def _carefully(sentences: Sequence[Sentence], search: _Searcher) -> list[list[Translation]]:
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
