"""Text in, text out."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import islice
from typing import overload

from graftmt.corpus.folding import fold
from graftmt.decoding.engine import Engine
from graftmt.errors import GraftError
from graftmt.languages import Direction, find_direction
from graftmt.progress import say
from graftmt.settings import LINES_AT_A_TIME, Search

LONGEST_SOURCE = 1024  # Pieces. Attention's cost grows with the square of the length.


@dataclass(frozen=True)
class Translation:
    text: str
    score: float  # Log-probability over length to the power of the length penalty.
    cut: bool = False  # It reached its length limit before it ended.


class Translator:
    """A model that is ready to translate. `graftmt.load` makes one."""

    def __init__(self, engine: Engine) -> None:
        self._engine = engine

    @property
    def directions(self) -> list[Direction]:
        return list(self._engine.vocabulary.routes)

    def direction(self, pair: str | Direction | None) -> Direction:
        """The direction that serves `pair`, which a model with only one does not need."""
        if pair is not None:
            return find_direction(Direction.parse(str(pair)), self.directions)
        if len(self.directions) != 1:
            names = ", ".join(map(str, self.directions)) or "none"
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
        vocabulary = self._engine.vocabulary
        encoded = vocabulary.encode_sources([fold(line) for line in lines.values()], direction)
        sources = {number: ids for number, ids in zip(lines, encoded, strict=True) if len(ids)}
        for number, ids in sources.items():
            if len(ids) > LONGEST_SOURCE:
                raise GraftError(
                    f"Line {number} has {len(ids):,} pieces, and the limit is {LONGEST_SOURCE:,}. "
                    "Put each sentence on a line of its own."
                )
        found = self._engine.search(list(sources.values()), direction, search, advance)
        results = {
            number: [Translation(vocabulary.decode(h.ids.tolist()), h.score, h.cut) for h in best]
            for number, best in zip(sources, found, strict=True)
        }
        if cut := [str(number) for number, best in results.items() if best[0].cut]:
            say(f"Cut at the length limit: the {direction} translation of line {', '.join(cut)}.")
        for number in lines:
            yield results.get(number, [Translation("", 0.0)])
