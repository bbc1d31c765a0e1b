"""The settings that users choose, each declared and checked once."""

import math
from dataclasses import dataclass
from typing import Literal, get_args

from graftmt.errors import GraftError

Size = Literal["tiny", "small", "base", "big"]
MethodName = Literal[
    "auto", "distill", "adapter",
    "multi-distill", "pseudo-input", "reverse-teacher",
    "fine-tune", "ewc", "direct-distill",
]  # fmt: skip

CascadeMethod = Literal["soft", "joint", "pivot"]
Correction = Literal["eq-1", "add-1", "add-0.5", "exc", "none"]
Pieces = Literal["auto", "keep", "learn"]
Format = Literal["transformers", "ctranslate2"]
Transfer = Literal["step-wise", "triangular"]

WIDEST_BEAM = 64
EWC_STRENGTH = 300.0
HOST, PORT = "127.0.0.1", 5000
LONGEST_LINE = 200_000  # Characters, in translating.
LINES_AT_A_TIME = 2048  # In translating: enough to find each line batch mates of its own length.


@dataclass(frozen=True)
class Budget:
    """Training ends at whichever limit comes first."""

    minutes: float | None = None
    steps: int | None = None

    def __post_init__(self) -> None:
        check_positive("--minutes", self.minutes)
        check_positive("--steps", self.steps)


@dataclass(frozen=True)
class Tuning:
    """Departures from the settings that follow from the model and the data."""

    rate: float = 1.0  # A factor on every learning rate.
    merges: int | None = None  # BPE merges for each new language, in place of a unigram model.
    pieces: Pieces = "auto"  # Whether a new language is spelt with the model's pieces, or new ones.

    def __post_init__(self) -> None:
        check_positive("--rate", self.rate)
        check_positive("--merges", self.merges)
        check_choice("--pieces", self.pieces, Pieces)
        if self.merges and self.pieces == "keep":
            raise GraftError("--merges learns new pieces. Leave it out, or --pieces keep.")


@dataclass(frozen=True)
class Search:
    """Hypotheses rank by their log-probability over their length to the power `length_penalty`."""

    beam: int = 4
    n_best: int = 1
    length_penalty: float = 1.0

    def __post_init__(self) -> None:
        if not 1 <= self.beam <= WIDEST_BEAM:
            raise GraftError(f"The beam is {self.beam}. Give a width from 1 to {WIDEST_BEAM}.")
        if not 1 <= self.n_best <= self.beam:
            raise GraftError(
                f"A beam of {self.beam} cannot give the {self.n_best} best translations. "
                f"Ask for 1 to {self.beam}, or widen the beam."
            )
        if not 0 <= self.length_penalty <= 5:
            raise GraftError(f"--length-penalty is {self.length_penalty}. Give 0 to 5.")


@dataclass(frozen=True)
class Pivoting:
    """How a cascade searches. `alpha` and `correction` change nothing unless it is soft."""

    pivots: int = 1  # Each is translated on, and the best by both legs' scores wins.
    pivot_beam: int | None = None  # The first leg's beam, if it is not the second's.
    alpha: float | None = None  # The power of the pivot's probabilities, if not that of training.
    correction: Correction = "eq-1"  # For a pivot piece that is not its position's likeliest.

    def __post_init__(self) -> None:
        check_positive("--alpha", self.alpha)
        check_choice("--correction", self.correction, Correction)
        if self.pivot_beam is not None:
            Search(self.pivot_beam)
        if not 1 <= self.pivots <= (most := self.pivot_beam or WIDEST_BEAM):
            raise GraftError(
                f"--pivots is {self.pivots}. Give 1 to {most}, the first leg's widest beam."
            )

    def of_first_leg(self, search: Search) -> Search:
        beam = self.pivot_beam or max(search.beam, self.pivots)
        return Search(beam, self.pivots, search.length_penalty)


def check_positive(option: str, value: float | None) -> None:
    if value is not None and not 0 < value < math.inf:
        raise GraftError(f"{option} is {value}. Give a number above 0, or leave it out.")


def check_choice(option: str, value: str, choices: object) -> None:
    """Refuse a value that is not among those of the `Literal` type `choices`."""
    if value not in get_args(choices):
        raise GraftError(f"There is no {option} '{value}'. Use {', '.join(get_args(choices))}.")
