"""Text in, text out."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cache, partial
from itertools import chain, compress, count, islice
from statistics import fmean
from typing import overload

from graftmt.decoding.cascade import AnyEngine, CascadeEngine
from graftmt.decoding.long_lines import LONGEST_SOURCE, split_if_long
from graftmt.decoding.search import Hypothesis
from graftmt.decoding.sentences import Sentence, Splitter
from graftmt.decoding.translation import Translation, carefully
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


class Translator:
    """A model that is ready to translate. `graftmt.load` makes one."""

    def __init__(self, engine: AnyEngine) -> None:
        self._engine = engine
        self._splitter = cache(partial(Splitter, engine.reader))
        self._second_leg = None
        if isinstance(engine, CascadeEngine):
            self._second_leg = Translator(engine.second), engine.onward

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
        results = self._lines([line for _, line in lines], direction, search, advance)
        for flag, what in _WARNINGS.items():
            flagged = (getattr(best[0], flag) for best in results)
            if numbers := list(dict.fromkeys(str(n) for n, _ in compress(lines, flagged))):
                more = f" and {len(numbers) - _MOST_NAMED:,} more" * (len(numbers) > _MOST_NAMED)
                named = ", ".join(numbers[:_MOST_NAMED])
                say(f"{what}: the {direction} translation of line {named}{more}.")
        return results

    def _lines(
        self,
        lines: Sequence[str],
        direction: Direction,
        search: Search,
        advance: Callable[[int], None],
    ) -> list[list[Translation]]:
        split = list(map(self._splitter(direction).sentences, lines))
        sentences, left = list(chain(*split)), len(lines)

        def progress(done: int) -> None:
            nonlocal left
            done = min(done * len(lines) // len(sentences), left)
            left -= done
            advance(done)

        found = iter(carefully(sentences, partial(self._search, direction, search, progress)))
        advance(left)
        gap = "" if direction.target.partition("-")[0] in _WITHOUT_SPACES else " "
        pairs = zip(lines, split, strict=True)
        return [self._line(line, own, list(islice(found, len(own))), gap) for line, own in pairs]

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
        results = [
            [self._written(text, hypotheses) for hypotheses in each] or [Translation("", 0.0)]
            for text, each in zip(texts, ranks, strict=True)
        ]
        if self._second_leg:
            self._mend_pivots(results, search, *self._second_leg)
        return results

    def _mend_pivots(
        self, results: list[list[Translation]], search: Search, leg: "Translator", onward: Direction
    ) -> None:
        """A pivot that the second leg cannot take as it stands goes through it as plain text."""
        split, pivots = leg._splitter(onward).sentences, [best[0].pivot or "" for best in results]
        awkward = [
            index
            for index, pivot in enumerate(pivots)
            if results[index][0].cut
            or len(pivot) > LONGEST_SOURCE
            or [each.text for each in split(pivot) if each.spellable] != [pivot]
        ]
        again = leg._lines([pivots[index] for index in awkward], onward, search, lambda _: None)
        for index, best in zip(awkward, again, strict=True):
            first = results[index][0]
            results[index] = [
                replace(
                    x,
                    score=first.score + x.score - best[0].score,
                    cut=first.cut or x.cut,
                    pivot=first.pivot,
                )
                for x in best
            ]

    def _written(self, source: str, parts: Sequence[Hypothesis]) -> Translation:
        def joined(texts: Iterable[str | None]) -> str:
            whole = " ".join(filter(None, texts))
            looped = any(part.cut for part in parts) and not _LOOP.search(source)
            return _LOOP.sub(r"\1", whole) if looped else whole

        text = joined(self._engine.writer.decode(part.ids.tolist()) for part in parts)
        pivot = joined(part.pivot for part in parts)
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
