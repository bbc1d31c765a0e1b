"""Text in, text out."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice
from typing import overload

from graftmt.corpus.folding import fold
from graftmt.decoding.cascade import AnyEngine, CascadeEngine
from graftmt.decoding.long_lines import split_if_long
from graftmt.decoding.search import Hypothesis
from graftmt.errors import GraftError
from graftmt.languages import Direction, find_direction, listed_directions
from graftmt.progress import say
from graftmt.settings import LINES_AT_A_TIME, Search

_MOST_NAMED = 20  # Lines in a message.


@dataclass(frozen=True)
class Translation:
    text: str
    score: float  # Log-probability over length to the power of the length penalty.
    cut: bool = False  # It reached its length limit before it ended.
    pivot: str | None = None  # The text that a cascade went through.


class Translator:
    """A model that is ready to translate. `graftmt.load` makes one."""

    def __init__(self, engine: AnyEngine) -> None:
        self._engine = engine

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
    ) -> Iterator[list[Translation]]:
        """Each line's best translations, in order. A blank line gives one, which is blank.

        `advance` hears how many lines each batch finished.
        """
        direction, numbered = self.direction(pair), enumerate(lines, 1)
        while window := dict(islice(numbered, lines_at_a_time)):
            yield from self._translate_window(window, direction, search, advance)

    def _translate_window(
        self,
        lines: dict[int, str],
        direction: Direction,
        search: Search,
        advance: Callable[[int], None],
    ) -> Iterator[list[Translation]]:
        vocabulary = self._engine.reader
        encoded = vocabulary.encode_sources([fold(line) for line in lines.values()], direction)
        parts = [split_if_long(ids, vocabulary) for ids in encoded]
        found = iter(self._engine.search(list(chain(*parts)), direction, search, advance))
        results, blank = {}, Translation("", 0.0, pivot=self.via and "")
        for number, own in zip(lines, parts, strict=True):
            ranks = zip(*islice(found, len(own)), strict=False)
            best = [self._joined(hypotheses) for hypotheses in ranks] or [blank]
            if len(own) > 1:
                say(f"Line {number} is too long, and was translated in {len(own)} parts.")
            results[number] = best
        if cut := [str(number) for number, best in results.items() if best[0].cut]:
            more = f" and {len(cut) - _MOST_NAMED:,} more" * (len(cut) > _MOST_NAMED)
            named = ", ".join(cut[:_MOST_NAMED])
            say(f"Cut at the length limit: the {direction} translation of line {named}{more}.")
        yield from results.values()

    def _joined(self, parts: Sequence[Hypothesis]) -> Translation:
        text = self._engine.writer.decode(row for part in parts for row in part.ids.tolist())
        score = sum(part.score for part in parts) / len(parts)
        pivot = self.via and " ".join(part.pivot for part in parts if part.pivot)
        return Translation(text, score, any(part.cut for part in parts), pivot)
