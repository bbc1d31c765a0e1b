"""A cascade is a value too: two models that meet in a pivot language."""

from dataclasses import dataclass, replace

from graftmt.languages import Direction
from graftmt.models.model import Event, Model


@dataclass(frozen=True)
class Leg:
    """One direction of a model."""

    model: Model
    direction: Direction


@dataclass(frozen=True)
class Cascade:
    first: Leg
    second: Leg
    alpha: float | None = None  # That of its training. None: the second leg reads plain text.
    history: tuple[Event, ...] = ()

    @property
    def direction(self) -> Direction:
        return Direction(self.first.direction.source, self.second.direction.target)

    @property
    def directions(self) -> list[Direction]:
        return [self.direction]

    @property
    def via(self) -> str:
        return self.first.direction.target

    def unmasked(self) -> "Cascade":
        return replace(self, second=replace(self.second, model=self.second.model.unmasked()))

    def fingerprint(self) -> str:
        legs = (f"{leg.model.fingerprint()} {leg.direction}" for leg in (self.first, self.second))
        return f"{' '.join(legs)} {self.alpha}"
