"""Growing the vocabulary and tokenising the training text, once for each run."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import TypeVar

from graftmt.errors import GraftError
from graftmt.evaluation.forced import LONGEST_EXAMPLE
from graftmt.languages import Direction
from graftmt.network.devices import release_freed_memory
from graftmt.progress import say
from graftmt.training.batches import Examples
from graftmt.training.sequences import Sequences
from graftmt.training.tasks import Task, survey_languages
from graftmt.training.workspace import Workspace
from graftmt.vocabulary.choosing import Policy
from graftmt.vocabulary.growth import grow, with_counts
from graftmt.vocabulary.storage import load_vocabulary, save_vocabulary
from graftmt.vocabulary.table import Vocabulary

_Item = TypeVar("_Item")

Column = tuple[Vocabulary, str, Path]  # How some text is read, its language, and where it goes.


def prepare(
    old: Vocabulary, tasks: Sequence[Task], policy: Policy, workspace: Workspace
) -> tuple[Vocabulary, list[Examples]]:
    """The grown vocabulary, and each task's examples, mapped from the workspace."""

    def write(folder: Path) -> None:
        directions = [task.direction for task in tasks]
        vocabulary = grow(old, directions, survey_languages(tasks), policy)
        for number, task in enumerate(tasks):
            stem = folder / str(number)
            tokenise_pairs(task, task.pairs(), columns(vocabulary, task.direction, stem))
            vocabulary = counted(vocabulary, open_examples(task.direction, stem))
        save_vocabulary(vocabulary, folder)

    folder = workspace.once("prepared", write)
    release_freed_memory()
    examples = [open_examples(task.direction, folder / str(n)) for n, task in enumerate(tasks)]
    return load_vocabulary(folder), examples


def columns(vocabulary: Vocabulary, direction: Direction, stem: Path) -> list[Column]:
    """Those from which `open_examples` reads."""
    return [(vocabulary, *each) for each in zip(direction, _stems(stem), strict=True)]


def open_examples(direction: Direction, stem: Path) -> Examples:
    sources, targets = map(Sequences.open, _stems(stem))
    return Examples(direction, sources, targets)


def counted(vocabulary: Vocabulary, examples: Examples) -> Vocabulary:
    sides = (side.counts(len(vocabulary)) for side in (examples.sources, examples.targets))
    return with_counts(vocabulary, examples.direction, *sides)


def tokenise(records: Iterable[Sequence[str]], into: Sequence[Column]) -> tuple[int, int]:
    """Write the records in which every text fits. Gives how many did, and how many did not."""
    total = kept = 0
    for chunk in chunks(records):
        sides = [
            vocabulary.encode(texts, language)
            for texts, (vocabulary, language, _) in zip(zip(*chunk, strict=True), into, strict=True)
        ]
        fitting = [
            index
            for index, record in enumerate(zip(*sides, strict=True))
            if all(0 < len(ids) <= LONGEST_EXAMPLE for ids in record)
        ]
        for side, (_, _, stem) in zip(sides, into, strict=True):
            Sequences.of([side[index] for index in fitting]).append_to(stem)
        total, kept = total + len(chunk), kept + len(fitting)
    return kept, total - kept


def tokenise_pairs(task: Task, records: Iterable[Sequence[str]], into: Sequence[Column]) -> None:
    """The same for a record of each of a task's pairs, with a word on what became of them."""
    kept, left = tokenise(records, into)
    if not kept:
        raise GraftError(
            f"Every {task.direction} pair is longer than {LONGEST_EXAMPLE} pieces. "
            "Split the corpus into sentences."
        )
    dropped = f" Left out, as empty or over {LONGEST_EXAMPLE} pieces: {left:,}." * (left > 0)
    say(f"{task.direction}: {kept:,} pairs to train on and {len(task.dev):,} for dev.{dropped}")


def chunks(items: Iterable[_Item], size: int = 10_000) -> Iterator[list[_Item]]:
    remaining = iter(items)
    while chunk := list(islice(remaining, size)):
        yield chunk


def _stems(stem: Path) -> tuple[Path, Path]:
    return stem.with_suffix(".source"), stem.with_suffix(".target")
