"""A teacher's translations of some text, made once, in shards that outlive an interruption."""

import json
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import count
from pathlib import Path

from graftmt.corpus.sources import Corpus
from graftmt.decoding.translator import Translator
from graftmt.errors import GraftError
from graftmt.languages import Direction
from graftmt.progress import line_counter
from graftmt.training.preparation import chunks
from graftmt.training.workspace import Workspace

_SHARD = 4_096  # Sentences.
_FILE = "translations.json"


@dataclass(frozen=True)
class Labels:
    """One translation for each sentence, in order. One that never ended is left blank."""

    shards: list[Path]

    def __iter__(self) -> Iterator[str]:
        for shard in self.shards:
            yield from json.loads((shard / _FILE).read_bytes())


def label(
    teacher: Translator, pair: Direction | None, sentences: Iterable[str], workspace: Workspace
) -> Labels:
    direction = teacher.direction(pair)

    def write(lines: list[str], first: int, folder: Path) -> None:
        found = teacher.stream(lines, direction, advance=advance, numbers=count(first))
        texts = ["" if best[0].cut else best[0].text for best in found]
        (folder / _FILE).write_text(json.dumps(texts), "utf-8")

    with line_counter(f"Translating {direction} to learn from") as advance:
        labels = Labels([
            workspace.once(f"labels {number}", partial(write, lines, number * _SHARD + 1))
            for number, lines in enumerate(chunks(sentences, _SHARD))
        ])  # fmt: skip
    if not any(labels):
        raise GraftError(
            f"The model ends none of its {direction} translations, or leaves them blank, so there "
            "is nothing to learn from. Train it for longer."
        )
    return labels


def labelled_corpus(
    teacher: Translator,
    direction: Direction,
    sentences: Callable[[], Iterable[str]],
    workspace: Workspace,
) -> Corpus:
    """The sentences beside their translations, as files in the workspace."""
    sides = {"source": sentences(), "target": label(teacher, None, sentences(), workspace)}

    def write(folder: Path) -> None:
        for name, lines in sides.items():
            with (folder / name).open("w", encoding="utf-8") as file:
                file.writelines(f"{line}\n" for line in lines)

    folder = workspace.once("labelled", write)
    return Corpus(direction, tuple(folder / name for name in sides))
