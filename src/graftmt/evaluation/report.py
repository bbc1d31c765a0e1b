"""Scores, and the retention report of what `add` did to each direction, as plain data."""

import json
import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from itertools import islice
from pathlib import Path
from typing import Any, Literal

DAMAGE_BLEU = 2.0

Status = Literal["new", "adapted", "frozen", "kept", "damaged", "unchecked"]

_LEAST_CONFIDENCE = 40.0  # A tiny model has 63 to 74 in its domain, and 21 to 31 outside it.
_MOST_NAMED = 5  # Characters.
_FILE = "report.json"


@dataclass(frozen=True)
class Scores:
    bleu: float
    chrf: float
    sentences: int
    bleu_signature: str
    chrf_signature: str


@dataclass(frozen=True)
class Check:
    """An old direction's output on some text, set beside the old model's."""

    text: str
    sentences: int
    agreement: float  # chrF of the new model's greedy output against the old one's.
    drift: float  # In points: see `drift_probe`.
    net_drift: float  # See `Probe.drifts`.
    confidence: float  # The old model's mean probability of its own first choices, in points.

    @property
    def counts(self) -> bool:
        """Where the old model only guessed, there was nothing to lose."""
        return self.confidence >= _LEAST_CONFIDENCE


@dataclass(frozen=True)
class Limits:
    """The drifts that cost about `DAMAGE_BLEU`: see docs/results.md."""

    drift: float
    net_drift: float | None = None

    def passed_by(self, check: Check) -> bool:
        net = self.net_drift is not None and check.net_drift > self.net_drift
        return net or check.drift > self.drift


PRETRAINED_LIMITS, SEASONED_LIMITS = Limits(1.5), Limits(3.0)
# A model of little data is unsure enough to drift far while it gains. Drift alone then shows only
# a student that is both wrong and sure of itself, which net drift would miss.
YOUNG_LIMITS = Limits(15.0, 1.0)


@dataclass(frozen=True)
class DirectionReport:
    direction: str
    status: Status
    checks: tuple[Check, ...] = ()
    before: Scores | None = None
    after: Scores | None = None


@dataclass(frozen=True)
class Spelling:
    """A language of the new corpora, before and after the vocabulary grew."""

    language: str
    pieces: str  # "kept", "extended" by characters, or "learned".
    pieces_per_word: Sequence[float]
    unknown: Sequence[Mapping[str, int]]  # The characters that do not survive, with their counts.

    def __str__(self) -> str:
        (before, after), (lost, still) = self.pieces_per_word, self.unknown
        how = {
            "learned": "new pieces",
            "extended": "the model's pieces, and the missing characters",
            "kept": "the model's pieces",
        }[self.pieces]
        named = (
            f"U+{ord(character):04X} {unicodedata.name(character, '?')} ({count:,})"
            for character, count in islice(lost.items(), _MOST_NAMED)
        )
        return (
            f"{self.language} is spelt with {how}. Pieces to a word: {before:.2f} -> {after:.2f}. "
            f"Characters unknown or changed: {len(lost):,} -> {len(still):,}."
        ) + f" The commonest were {', '.join(named)}." * bool(lost)


@dataclass(frozen=True)
class Report:
    directions: tuple[DirectionReport, ...]
    limits: Limits
    others_frozen: int = 0  # Directions that are too many to list.
    spellings: tuple[Spelling, ...] = ()

    def having(self, status: Status) -> list[str]:
        return [entry.direction for entry in self.directions if entry.status == status]

    @property
    def damaged(self) -> list[str]:
        return self.having("damaged")

    def save(self, folder: Path) -> None:
        (folder / _FILE).write_text(json.dumps(asdict(self), indent=2) + "\n", "utf-8")

    @classmethod
    def load(cls, folder: Path) -> "Report | None":
        """The report in a model's folder, if `add` made the model."""
        path = folder / _FILE
        return cls.of(json.loads(path.read_bytes())) if path.is_file() else None

    @classmethod
    def of(cls, stored: Mapping[str, Any]) -> "Report":
        return cls(
            tuple(
                DirectionReport(
                    entry["direction"],
                    entry["status"],
                    tuple(Check(**check) for check in entry["checks"]),
                    *(entry[key] and Scores(**entry[key]) for key in ("before", "after")),
                )
                for entry in stored["directions"]
            ),
            Limits(**stored["limits"]),
            stored["others_frozen"],
            tuple(Spelling(**each) for each in stored["spellings"]),
        )


def judge(
    checks: tuple[Check, ...], before: Scores | None, after: Scores | None, limits: Limits
) -> Status:
    """The status of an old direction."""
    signs = [limits.passed_by(check) for check in checks if check.counts]
    if before and after:
        signs.append(before.bleu - after.bleu > DAMAGE_BLEU)
    return "damaged" if any(signs) else "kept" if signs else "unchecked"
