"""The text on which old directions are rehearsed and checked. None of it is old training data."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import islice
from pathlib import Path

from graftmt.corpus.sources import Text
from graftmt.errors import GraftError
from graftmt.evaluation.forced import LONGEST_EXAMPLE
from graftmt.languages import matching_tags
from graftmt.training.batches import Examples
from graftmt.training.preparation import chunks
from graftmt.training.sequences import Sequences
from graftmt.training.tasks import Task, hashed_sample
from graftmt.training.workspace import Workspace
from graftmt.vocabulary.table import Ids, Vocabulary

CORPUS, GENERAL, OWN = "new corpus", "general", "your text"
CHECK_SENTENCES = 200

_SHIPPED = Path(__file__).with_name("text")  # Model-written English: see the README there.


@dataclass(frozen=True)
class Material:
    """One language's sentences of one kind. Those for checking are never rehearsed."""

    kind: str
    language: str
    rehearsal: Sequences
    check: Sequences


def samples_at_hand(
    known: Iterable[str], tasks: Iterable[Task], texts: Iterable[Text]
) -> dict[str, list[str]]:
    """Some sentences of each language that has any text. The new corpus's are preferred."""
    files = [*(_general(language, "check") for language in known if _is_english(language)), *texts]
    samples = {text.language: list(islice(text.sentences(), CHECK_SENTENCES)) for text in files}
    for task in tasks:
        samples |= {
            language: _dev_side(task, place) for place, language in enumerate(task.direction)
        }
    return samples


def gather_material(
    known: Collection[str],
    vocabulary: Vocabulary,
    tasks: Iterable[tuple[Task, Examples]],
    texts: Sequence[Text],
    workspace: Workspace,
) -> list[Material]:
    """The new corpora's sides, the shipped text and the user's, in the `known` languages."""
    material = [
        Material(
            CORPUS, language, side, Sequences.of(_encoded(_dev_side(task, n), language, vocabulary))
        )
        for task, examples in tasks
        for n, side in enumerate((examples.sources, examples.targets))
        if (language := task.direction[n]) in known
    ]
    for language in known:
        for kind, files, held_out in _monolingual(language, texts):
            write = partial(_tokenise, files, frozenset(held_out), vocabulary)
            stem = workspace.once(f"{kind} {language}", write) / "text"
            check = Sequences.of(_encoded(held_out, language, vocabulary))
            material.append(Material(kind, language, Sequences.open(stem), check))
    # A corpus that is given both ways has each side twice.
    return [
        text
        for number, text in enumerate(material)
        if not any(text.rehearsal.equals(other.rehearsal) for other in material[:number])
    ]


def _dev_side(task: Task, place: int) -> list[str]:
    return hashed_sample((pair[place] for pair in task.dev), str, 1, CHECK_SENTENCES)


def _monolingual(
    language: str, texts: Iterable[Text]
) -> Iterator[tuple[str, list[Text], list[str]]]:
    """Each kind's files, and its sentences for checking."""
    if _is_english(language):
        check = list(_general(language, "check").sentences())
        yield GENERAL, [_general(language, "rehearse")], check
    if own := [text for text in texts if text.language == language]:
        sentences = (sentence for text in own for sentence in text.sentences())
        yield OWN, own, hashed_sample(sentences, str, 5, CHECK_SENTENCES)


def _general(language: str, purpose: str) -> Text:
    return Text(language, _SHIPPED / f"en.{purpose}.txt")


def _is_english(language: str) -> bool:
    return bool(matching_tags("en", [language]))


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
