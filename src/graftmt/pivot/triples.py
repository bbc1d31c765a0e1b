"""Source-target pairs with a pseudo-pivot between them, as examples for each leg."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path

from graftmt.decoding.cascade import engine_for
from graftmt.decoding.translator import Translator
from graftmt.models.cascade import Cascade, Leg
from graftmt.network.adapters import merged
from graftmt.training.batches import Examples
from graftmt.training.labelling import label
from graftmt.training.loop import Run
from graftmt.training.preparation import columns, counted, open_examples, tokenise_pairs
from graftmt.training.tasks import Task
from graftmt.vocabulary.choosing import Policy, Survey
from graftmt.vocabulary.growth import grow
from graftmt.vocabulary.storage import load_vocabulary, save_vocabulary
from graftmt.vocabulary.table import Vocabulary

_EXAMPLES = "examples"


def prepare_legs(plain: Cascade, task: Task, run: Run) -> tuple[Cascade, Examples, Examples]:
    """The cascade as it starts its training, and its legs' examples, which are in one order."""
    legs = {"first": plain.first, "second": plain.second}
    teacher = Translator(engine_for(plain.first.model, run.device))
    sources = (source for source, _ in task.pairs())
    pivots = label(teacher, plain.first.direction, sources, run.workspace)
    del teacher

    def records() -> Iterator[tuple[str, ...]]:
        for (source, target), pivot in zip(task.pairs(), pivots, strict=True):
            yield source, pivot, pivot, target

    def write(folder: Path) -> None:
        grown = {
            "first": _spelling(plain.first, (record[:2] for record in records())),
            "second": _spelling(plain.second, (record[2:] for record in records())),
        }
        into = []
        for name, leg in legs.items():
            (folder / name).mkdir()
            into += columns(grown[name], leg.direction, folder / name / _EXAMPLES)
        tokenise_pairs(task, records(), into)
        for name, leg in legs.items():
            examples = open_examples(leg.direction, folder / name / _EXAMPLES)
            save_vocabulary(counted(grown[name], examples), folder / name)

    folder = run.workspace.once("prepared", write)
    first, second = (_alone(leg, load_vocabulary(folder / n), run.seed) for n, leg in legs.items())
    there, onward = (
        open_examples(leg.direction, folder / n / _EXAMPLES) for n, leg in legs.items()
    )
    return Cascade(first, second), there, onward


def _spelling(leg: Leg, pairs: Iterable[tuple[str, ...]]) -> Vocabulary:
    """The leg's vocabulary with any new characters, and without the directions that may suffer."""
    surveys: dict[str, Survey] = defaultdict(Survey)
    for pair in pairs:
        for language, sentence in zip(leg.direction, pair, strict=True):
            surveys[language].alphabet.update(sentence)
    vocabulary = leg.model.vocabulary
    vocabulary = replace(vocabulary, routes={leg.direction: vocabulary.routes[leg.direction]})
    return grow(vocabulary, [leg.direction], surveys, Policy(ascii=False))


def _alone(leg: Leg, vocabulary: Vocabulary, seed: int) -> Leg:
    """A copy of the leg, whose weights are its own to change."""
    model = leg.model
    network = merged(model.network, model.adapters_of(leg.direction))
    model = replace(model, network=network, adapters=(), reverse=None, fisher=None)
    return replace(leg, model=model.grown(vocabulary, seed))
