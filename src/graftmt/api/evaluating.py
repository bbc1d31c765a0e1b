"""`evaluate`."""

from dataclasses import dataclass
from pathlib import Path

from graftmt.api.inputs import Specs, by_direction
from graftmt.api.using import load
from graftmt.decoding.translator import Translator
from graftmt.errors import GraftError
from graftmt.evaluation.report import Scores
from graftmt.evaluation.scores import score_model
from graftmt.languages import Direction
from graftmt.settings import Pivoting, Search


@dataclass(frozen=True)
class Evaluation:
    direction: str
    scores: Scores
    against: Scores | None  # The other model's, if there is one and it has the direction.


def evaluate(
    model: str | Path,
    data: Specs,
    *,
    against: str | Path | None = None,
    beam: int = Search.beam,
    device: str | None = None,
    exact: bool = False,
    pivoting: Pivoting | None = None,
) -> list[Evaluation]:
    """BLEU and chrF for each direction of `data`, beside those of the model `against`."""
    search = Search(beam)
    pairs = {
        direction: [pair for corpus in corpora for pair in corpus.pairs()]
        for direction, corpora in by_direction(data).items()
    }
    translator = load(model, device=device, exact=exact, pivoting=pivoting)
    served = {direction: translator.direction(direction) for direction in pairs}
    other = None if against is None else load(against, device=device, exact=exact)
    results = []
    for direction, references in pairs.items():
        theirs = other and _direction_if_any(other, direction)
        results.append(
            Evaluation(
                str(direction),
                score_model(translator, served[direction], references, search),
                score_model(other, theirs, references, search) if other and theirs else None,
            )
        )
    return results


def _direction_if_any(translator: Translator, wanted: Direction) -> Direction | None:
    try:
        return translator.direction(wanted)
    except GraftError:
        return None
