"""Where a run stands, and so its learning rate: warm up, hold, then decay in a line to zero."""

from dataclasses import dataclass, field

from graftmt.settings import Budget

_WARMUP_SHARE, _DECAY_SHARE = 0.05, 0.6  # Of a budget.
_PATIENCE_CHECKS, _PATIENCE_SHARE = (
    2,
    0.2,
)  # Both must pass with no gain; the share is of all steps.
_LEAST_GAIN = 0.1  # Points of dev score.
_DECAY_AFTER_PLATEAU = 0.5  # As a share of the steps before it.


@dataclass
class Standing:
    """All that a checkpoint must know of a run, beside its tensors."""

    step: int = 0
    seconds: float = 0.0  # Spent on updates and checks.
    preparation_seconds: float = 0.0
    curve: list[tuple[int, float]] = field(default_factory=list)  # Each check's step and score.
    plateau: int | None = None  # The step at which dev was seen to have stopped improving.

    @property
    def best(self) -> tuple[int, float]:
        """The step and score of the best check. Of equals, the later has trained longer."""
        return max(reversed(self.curve), key=lambda check: check[1])


@dataclass(frozen=True)
class Schedule:
    """A number of steps is run in full. Minutes are a bound, which a plateau may undercut."""

    budget: Budget
    warmup_steps: int

    def fraction_done(self, standing: Standing) -> float | None:
        """None while the end is not in sight."""
        fractions = self._budget_fractions(standing)
        if standing.plateau is not None:
            fractions.append(standing.step / (standing.plateau * (1 + _DECAY_AFTER_PLATEAU)))
        return max(fractions, default=None)

    def finished(self, standing: Standing) -> bool:
        return (self.fraction_done(standing) or 0.0) >= 1

    def rate_factor(self, standing: Standing) -> float:
        spent = max(self._budget_fractions(standing), default=0.0)
        rising = max((standing.step + 1) / self.warmup_steps, spent / _WARMUP_SHARE)
        factors = [1.0, rising, (1 - spent) / _DECAY_SHARE]
        if standing.plateau is not None:
            factors.append(1 - (standing.step / standing.plateau - 1) / _DECAY_AFTER_PLATEAU)
        return max(min(factors), 0.0)

    def record(self, standing: Standing, score: float) -> None:
        """Note a check, and whether it makes a plateau."""
        standing.curve.append((standing.step, score))
        if self.budget.steps is not None or standing.plateau is not None:
            return
        best = standing.best[1]
        gained = next(step for step, earlier in standing.curve if earlier > best - _LEAST_GAIN)
        checks_since = sum(step > gained for step, _ in standing.curve)
        if checks_since >= _PATIENCE_CHECKS and gained <= (1 - _PATIENCE_SHARE) * standing.step:
            standing.plateau = standing.step

    def _budget_fractions(self, standing: Standing) -> list[float]:
        fractions = []
        if self.budget.steps is not None:
            fractions.append(standing.step / self.budget.steps)
        if self.budget.minutes is not None:
            seconds = self.budget.minutes * 60 - standing.preparation_seconds
            fractions.append(standing.seconds / max(seconds, 1e-9))
        return fractions
