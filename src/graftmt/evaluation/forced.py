"""Scores by teacher forcing, which are cheap enough to take again and again in training."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from graftmt.decoding.cascade import AnyEngine
from graftmt.decoding.engine import Engine, Predictions
from graftmt.errors import GraftError
from graftmt.languages import Direction
from graftmt.vocabulary.table import Ids, Vocabulary

LONGEST_EXAMPLE = 256  # Pieces on either side, in training and in its checks.
_MOST_DEV_PAIRS = 2_000


@dataclass(frozen=True)
class Probe:
    """Sentence pairs, with the credit that each choice earns at each target position."""

    direction: Direction
    sources: Sequence[Ids]
    targets: Sequence[Ids]
    credit: Predictions  # A piece that is not listed earns nothing.
    par: float = 0.0  # What is taken off the score.

    @property
    def tokens(self) -> int:
        return len(self.credit.rows)

    def score(self, engine: AnyEngine) -> float:
        """The mean credit of the engine's first choices, in points out of 100, less par."""
        chosen = engine.predict(self.sources, self.targets, self.direction, 1)
        return _earned(self.credit, chosen) - self.par

    def drifts(self, engine: Engine) -> tuple[float, float]:
        """Of a drift probe: the drift, and the same less the teacher's drift from the student.

        So the second lets each model judge the other, and is below zero where the student gained.
        """
        teacher = self.credit
        student = engine.predict(self.sources, self.targets, self.direction, teacher.rows.shape[1])
        drift = _given_up(teacher, student)
        return drift, drift - _given_up(student, teacher)

    def first(self, sentences: int) -> "Probe":
        """A drift probe on only its first sentences."""
        targets = self.targets[:sentences]
        tokens = sum(len(target) + 1 for target in targets)
        credit = Predictions(self.credit.rows[:tokens], self.credit.probabilities[:tokens])
        return drift_probe(self.direction, self.sources[:sentences], targets, credit)


def accuracy_probe(
    vocabulary: Vocabulary,
    direction: Direction,
    pairs: Sequence[tuple[str, str]],
    writer: Vocabulary | None = None,
) -> Probe:
    """Scores the share of the references' tokens that are a model's first choice.

    A cascade's targets are in another vocabulary, its `writer`.
    """
    writer = writer or vocabulary
    pairs = pairs[:: -(-len(pairs) // _MOST_DEV_PAIRS)]
    encoded = zip(
        vocabulary.encode_sources([source for source, _ in pairs], direction),
        writer.encode([target for _, target in pairs], direction.target),
        strict=True,
    )
    fitting = [pair for pair in encoded if max(map(len, pair)) <= LONGEST_EXAMPLE]
    if not fitting:
        raise GraftError(
            f"Every {direction} dev pair is longer than {LONGEST_EXAMPLE} pieces. "
            "Give --dev a corpus of sentences."
        )
    sources, targets = zip(*fitting, strict=True)
    labels = writer.labels(targets)[:, None]
    return Probe(direction, sources, targets, Predictions(labels, np.ones_like(labels, np.float32)))


def drift_probe(
    direction: Direction, sources: Sequence[Ids], targets: Sequence[Ids], teacher: Predictions
) -> Probe:
    """Scores minus the drift: the accuracy that a model has lost, if its teacher's odds are right.

    Swapping two pieces that the teacher found equally likely costs nothing, so drift, unlike
    agreement, does not count a different but equally good translation as damage.
    """
    probe = Probe(direction, sources, targets, teacher)
    return replace(probe, par=_earned(teacher, teacher))


def _earned(judge: Predictions, chosen: Predictions) -> float:
    """The judge's mean probability of another model's first choices, in points."""
    return 100 * float((judge.probabilities * (judge.rows == chosen.rows[:, :1])).sum(1).mean())


def _given_up(judge: Predictions, chosen: Predictions) -> float:
    return _earned(judge, judge) - _earned(judge, chosen)
