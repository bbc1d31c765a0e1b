"""`inspect`."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path

from graftmt.api.inputs import Specs, by_direction
from graftmt.corpus.cleaning import REASONS, Cleaned, clean
from graftmt.evaluation.report import Spelling
from graftmt.languages import Direction
from graftmt.lifelong.spelling import spellings
from graftmt.training.tasks import Task, survey_languages, usable_pairs
from graftmt.vocabulary.choosing import Policy
from graftmt.vocabulary.growth import grow

_EXAMPLES, _LONGEST_SHOWN = 5, 200


@dataclass(frozen=True)
class Example:
    line: int
    source: str
    target: str


@dataclass(frozen=True)
class Findings:
    """Of one corpus."""

    direction: str
    corpus: str
    read: int
    kept: int
    dropped: dict[str, int]
    examples: dict[str, list[Example]]  # The first few that were dropped for each reason.
    faults: list[str]  # For any of these, training would refuse the corpus.


@dataclass(frozen=True)
class Inspection:
    cleaned: Sequence[tuple[Direction, Cleaned]] = field(repr=False)
    spellings: Sequence[Spelling] = ()  # What `add` would do to the model's vocabulary.

    def pairs(self) -> Iterator[tuple[str, str]]:
        """Stream those that are kept."""
        return chain.from_iterable(each.pairs() for _, each in self.cleaned)

    def findings(self) -> list[Findings]:
        return [_findings(*each) for each in self.cleaned]


def inspect(data: Specs, *, dev: Specs = (), model: str | Path | None = None) -> Inspection:
    """What training would read of `data` and what it would drop, and how `model` would spell it."""
    opened = None
    if model is not None:
        from graftmt.models.loading import open_model  # Only this needs PyTorch.

        opened = open_model(model)
    old = opened.directions if opened else []
    held = set(chain(*usable_pairs(chain(*by_direction(dev, old).values()))))
    cleaned = {key: clean(key, each, held) for key, each in by_direction(data, old).items()}
    tasks = [Task(key, each, (), frozenset()) for key, each in cleaned.items()]
    tasks = [task for task in tasks if next(task.pairs(), None)] if opened else []
    spelt: list[Spelling] = []
    if opened and tasks:
        directions, before = [task.direction for task in tasks], opened.vocabulary
        after = grow(before, directions, survey_languages(tasks), Policy())
        spelt += spellings(before, after, tasks)
    return Inspection([(key, one) for key, each in cleaned.items() for one in each], spelt)


def _findings(direction: Direction, cleaned: Cleaned) -> Findings:
    dropped, read = cleaned.dropped, len(cleaned.verdicts)
    examples: dict[str, list[Example]] = defaultdict(list)
    missing = sum(min(count, _EXAMPLES) for count in dropped.values())
    for (line, *sides, _), verdict in zip(
        cleaned.corpus.records(), cleaned.verdicts.data, strict=True
    ):
        if not missing:
            break
        if (reason := REASONS[verdict]) and len(examples[reason]) < _EXAMPLES:
            examples[reason].append(Example(line, *(str(side)[:_LONGEST_SHOWN] for side in sides)))
            missing -= 1
    kept = read - sum(dropped.values())
    return Findings(
        str(direction),
        str(cleaned.corpus),
        read,
        kept,
        dropped,
        dict(examples),
        list(cleaned.faults),
    )
