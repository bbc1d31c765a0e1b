"""Corpora as rows of graftmt's vocabulary, so that every system trains on the same tokens."""

from collections.abc import Sequence
from pathlib import Path

from harness import Bench
from safetensors.torch import save_file
from workers.common import write_rows

from graftmt.api.inputs import by_direction
from graftmt.languages import Direction
from graftmt.models.folder import save_model
from graftmt.models.model import Model
from graftmt.training.preparation import prepare
from graftmt.training.tasks import make_tasks
from graftmt.training.workspace import Workspace
from graftmt.vocabulary.choosing import Policy
from graftmt.vocabulary.table import Ids, Vocabulary


def grown_vocabulary(old: Vocabulary, spec: str, most_pieces: int, folder: Path) -> Vocabulary:
    tasks = make_tasks(by_direction(spec), {})
    return prepare(old, tasks, Policy(most_pieces), Workspace(folder, folder))[0]


def framed(vocabulary: Vocabulary, direction: str, sources: Sequence[str]) -> list[Ids]:
    pair = Direction.parse(direction)
    return vocabulary.encoder_inputs(vocabulary.encode_sources(sources, pair), pair)


def write_corpus(bench: Bench, model: Model, direction: str, prefix: str, folder: Path) -> None:
    """The model that training starts from, and the captions, for the workers' `corpus`."""
    vocabulary, pair = model.vocabulary, Direction.parse(direction)
    (folder / "model").mkdir()
    save_model(model, folder / "model")
    save_file({"table": model.network.embedding.detach()}, folder / "table.safetensors")
    sources, targets = zip(*bench.pairs(direction, prefix), strict=True)
    write_rows(folder / "bare.source", vocabulary.encode_sources(sources, pair))
    write_rows(folder / "train.source", framed(vocabulary, direction, sources))
    write_rows(folder / "train.target", vocabulary.encode(targets, pair.target))
    for name in "dev", "test":
        sources = [source for source, _ in bench.pairs(direction, f"captions/{name}")]
        write_rows(folder / f"{name}.source", framed(vocabulary, direction, sources))
