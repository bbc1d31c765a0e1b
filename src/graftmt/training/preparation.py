"""Growing the vocabulary and tokenising the training pairs, once for each run."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import TypeVar

from graftmt.errors import GraftError
from graftmt.evaluation.forced import LONGEST_EXAMPLE
from graftmt.network.devices import release_freed_memory
from graftmt.progress import say
from graftmt.training.batches import Examples
from graftmt.training.sequences import Sequences
from graftmt.training.tasks import Task, survey_languages
from graftmt.training.workspace import Workspace
from graftmt.vocabulary.growth import grow, with_counts
from graftmt.vocabulary.storage import load_vocabulary, save_vocabulary
from graftmt.vocabulary.table import Vocabulary

_Item = TypeVar("_Item")


def prepare(
    old: Vocabulary,
    tasks: Sequence[Task],
    most_pieces: int,
    workspace: Workspace,
    merges: int | None = None,
) -> tuple[Vocabulary, list[Examples]]:
    """The grown vocabulary, and each task's examples, mapped from the workspace."""

    def write(folder: Path) -> None:
        directions = [task.direction for task in tasks]
        if task := next((task for task in tasks if next(task.pairs(), None) is None), None):
            raise GraftError(
                f"No {task.direction} pair is left once dev is held out, since they share their "
                "sentences. Give more varied data, or a dev set of your own with --dev."
            )
        vocabulary = grow(old, directions, survey_languages(tasks), most_pieces, merges)
        for number, task in enumerate(tasks):
            _tokenise(task, vocabulary, folder, number)
            sides = (
                Sequences.open(stem).counts(len(vocabulary)) for stem in _stems(folder, number)
            )
            vocabulary = with_counts(vocabulary, task.direction, *sides)
        save_vocabulary(vocabulary, folder)

    folder = workspace.once("prepared", write)
    release_freed_memory()
    examples = []
    for number, task in enumerate(tasks):
        sources, targets = map(Sequences.open, _stems(folder, number))
        examples.append(Examples(task.direction, sources, targets))
    return load_vocabulary(folder), examples


def chunks(items: Iterable[_Item], size: int = 10_000) -> Iterator[list[_Item]]:
    remaining = iter(items)
    while chunk := list(islice(remaining, size)):
        yield chunk


def _stems(folder: Path, number: int) -> tuple[Path, Path]:
    return folder / f"{number}.source", folder / f"{number}.target"


def _tokenise(task: Task, vocabulary: Vocabulary, folder: Path, number: int) -> None:
    total = kept = 0
    for chunk in chunks(task.pairs()):
        sides = [
            vocabulary.encode(texts, language)
            for texts, language in zip(zip(*chunk, strict=True), task.direction, strict=True)
        ]
        fitting = [
            index
            for index, (source, target) in enumerate(zip(*sides, strict=True))
            if 0 < len(source) <= LONGEST_EXAMPLE and 0 < len(target) <= LONGEST_EXAMPLE
        ]
        for side, stem in zip(sides, _stems(folder, number), strict=True):
            Sequences.of([side[index] for index in fitting]).append_to(stem)
        total, kept = total + len(chunk), kept + len(fitting)
    if not kept:
        raise GraftError(
            f"Every {task.direction} pair is longer than {LONGEST_EXAMPLE} pieces. "
            "Split the corpus into sentences."
        )
    dropped = f" Left out, as empty or over {LONGEST_EXAMPLE} pieces: {total - kept:,}." * (
        kept < total
    )
    say(f"{task.direction}: {kept:,} pairs to train on and {len(task.dev):,} for dev.{dropped}")
