"""The text on which old directions are rehearsed and checked. None of it is old training data."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import partial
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
from graftmt.vocabulary.table import Vocabulary

CORPUS, GENERAL, OWN = "new corpus", "general", "your text"
CHECK_SENTENCES = 200

_SHIPPED = Path(__file__).with_name("text")  # Model-written English: see the README there.


@dataclass(frozen=True)
class Material:
    """One language's sentences of one kind. Those for checking are never rehearsed."""

    kind: str
    rehearsal: Sequences
    check: Sequence[str]


def languages_at_hand(
    wanted: Iterable[str], tasks: Iterable[Task], texts: Iterable[Text]
) -> set[str]:
    """Those of the wanted languages of which there is some text."""
    given = {language for task in tasks for language in task.direction}
    given |= {text.language for text in texts}
    return {language for language in wanted if language in given or _is_english(language)}


def gather_material(
    language: str,
    vocabulary: Vocabulary,
    tasks: Sequence[tuple[Task, Examples]],
    texts: Sequence[Text],
    workspace: Workspace,
) -> list[Material]:
    """The new corpora's sides in a language, the shipped text, and the user's."""
    material = [
        Material(CORPUS, side, hashed_sample((p[place] for p in task.dev), str, 1, CHECK_SENTENCES))
        for task, examples in tasks
        for place, side in enumerate((examples.sources, examples.targets))
        if task.direction[place] == language
    ]
    monolingual: list[tuple[str, list[Text], Sequence[str]]] = []
    if _is_english(language):
        check = list(Text(language, _SHIPPED / "en.check.txt").sentences())
        monolingual.append((GENERAL, [Text(language, _SHIPPED / "en.rehearse.txt")], check))
    if own := [text for text in texts if text.language == language]:
        sentences = (sentence for text in own for sentence in text.sentences())
        monolingual.append((OWN, own, hashed_sample(sentences, str, 5, CHECK_SENTENCES)))
    for kind, files, held_out in monolingual:
        write = partial(_tokenise, files, frozenset(held_out), vocabulary)
        stem = workspace.once(f"{kind} {language}", write) / "text"
        material.append(Material(kind, Sequences.open(stem), held_out))
    return material


def _is_english(language: str) -> bool:
    return bool(matching_tags("en", [language]))


def _tokenise(
    texts: Iterable[Text], held_out: frozenset[str], vocabulary: Vocabulary, folder: Path
) -> None:
    for text in texts:
        kept = 0
        for chunk in chunks(text.sentences()):
            encoded = vocabulary.encode([s for s in chunk if s not in held_out], text.language)
            fitting = [ids for ids in encoded if 0 < len(ids) <= LONGEST_EXAMPLE]
            Sequences.of(fitting).append_to(folder / "text")
            kept += len(fitting)
        if not kept:
            raise GraftError(
                f"No line of {text.path} is short enough to rehearse on: the limit is "
                f"{LONGEST_EXAMPLE} pieces. Put each sentence on a line of its own."
            )
