"""The text on which old directions are rehearsed and checked. None of it is old training data."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from graftmt.corpus.sources import Text
from graftmt.errors import GraftError
from graftmt.evaluation.forced import LONGEST_EXAMPLE
from graftmt.languages import Direction, matching_tags
from graftmt.training.batches import Examples
from graftmt.training.preparation import chunks
from graftmt.training.sequences import Sequences
from graftmt.training.tasks import Task, hashed_sample
from graftmt.training.workspace import Workspace
from graftmt.vocabulary.table import Ids, Vocabulary

CORPUS, GENERAL, OWN = "new corpus", "general", "your text"
CHECK_SENTENCES = 200
FEWEST_CHECKED = 10  # With fewer, one changed word would decide a status.

_SHIPPED = Path(__file__).with_name("text")  # Model-written English: see the README there.


@dataclass(frozen=True)
class Excerpt:
    """One language's sentences of one kind, of which only those for checking are read yet."""

    kind: str
    language: str
    check: Sequence[str]
    files: Sequence[Text] = ()  # Where the rest are,
    task: Direction | None = None  # unless they are a side of this task.


@dataclass(frozen=True)
class Material:
    """An excerpt's whole text, tokenised. The sentences for checking are never rehearsed."""

    kind: str
    language: str
    rehearsal: Sequences
    check: Sequences


def general_sentences() -> list[str]:
    """English that no model has been rehearsed on."""
    return list(Text("en", _SHIPPED / "en.check.txt").sentences())


def excerpts(
    known: Collection[str], tasks: Iterable[Task], texts: Sequence[Text]
) -> Iterator[Excerpt]:
    """Of the new corpora's sides, the shipped text and the user's, in the `known` languages."""
    for task in tasks:
        for place, language in enumerate(task.direction):
            if language in known:
                check = hashed_sample((pair[place] for pair in task.dev), str, 1, CHECK_SENTENCES)
                yield Excerpt(CORPUS, language, check, task=task.direction)
    for language in known:
        if own := [text for text in texts if text.language == language]:
            sentences = (sentence for text in own for sentence in text.sentences())
            yield Excerpt(OWN, language, hashed_sample(sentences, str, 5, CHECK_SENTENCES), own)
        if matching_tags("en", [language]):
            files = [Text(language, _SHIPPED / "en.rehearse.txt")]
            yield Excerpt(GENERAL, language, general_sentences(), files)


def gather_material(
    wanted: Iterable[Excerpt], vocabulary: Vocabulary, new: Iterable[Examples], workspace: Workspace
) -> list[Material]:
    material: list[Material] = []
    by_task = {examples.direction: examples for examples in new}
    for excerpt in wanted:
        kind, language, task = excerpt.kind, excerpt.language, excerpt.task
        if task:
            text = by_task[task].sources if language == task.source else by_task[task].targets
        else:
            write = partial(_tokenise, excerpt.files, frozenset(excerpt.check), vocabulary)
            text = Sequences.open(workspace.once(f"{kind} {language}", write) / "text")
        # A corpus that is given both ways has each side twice.
        if not any(text.equals(other.rehearsal) for other in material):
            check = Sequences.of(_encoded(excerpt.check, language, vocabulary))
            material.append(Material(kind, language, text, check))
    return material


def _encoded(sentences: Sequence[str], language: str, vocabulary: Vocabulary) -> list[Ids]:
    encoded = vocabulary.encode(sentences, language)
    return [ids for ids in encoded if 0 < len(ids) <= LONGEST_EXAMPLE]


def _tokenise(
    texts: Iterable[Text], held_out: frozenset[str], vocabulary: Vocabulary, folder: Path
) -> None:
    for text in texts:
        kept = 0
        for chunk in chunks(text.sentences()):
            fitting = _encoded([s for s in chunk if s not in held_out], text.language, vocabulary)
            Sequences.of(fitting).append_to(folder / "text")
            kept += len(fitting)
        if not kept:
            raise GraftError(
                f"No line of {text.path} is short enough to rehearse on: the limit is "
                f"{LONGEST_EXAMPLE} pieces. Put each sentence on a line of its own."
            )
