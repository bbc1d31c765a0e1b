"""Pre-training on monolingual text: restoring sentences with gaps in them, as BART does."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from graftmt.corpus.sources import Text
from graftmt.evaluation.forced import Probe, accuracy_probe
from graftmt.languages import Direction
from graftmt.models.model import Model
from graftmt.training.batches import Batch, Examples, seeded
from graftmt.training.loop import Course, Run, train_one
from graftmt.training.objectives import Exercise, Student, Supervised
from graftmt.training.preparation import tokenise
from graftmt.training.recipe import Trainee
from graftmt.training.sequences import Sequences
from graftmt.training.tasks import Task
from graftmt.vocabulary.table import Ids, Route, Vocabulary

_HIDDEN = 0.35  # The share of pieces, as in mBART.


@dataclass(frozen=True)
class Denoising:
    def __call__(self, batch: Batch, *students: Student) -> Exercise:
        (student,) = students
        whole = batch.examples.targets.select(batch.indices)
        gap = student.vocabulary.markup.unknown
        noisy = [with_gaps(sentence, gap, student.random) for sentence in whole]
        examples = Examples(batch.examples.direction, Sequences.of(noisy), Sequences.of(whole))
        return Supervised()(Batch(examples, np.arange(len(whole))), student)


def with_gaps(sentence: Ids, gap: int, random: np.random.Generator) -> Ids:
    """Each run of hidden pieces leaves one `gap`, so that its length is hidden too."""
    hidden = random.random(len(sentence)) < _HIDDEN
    continued = hidden & np.concatenate([[False], hidden[:-1]])
    noisy: Ids = np.where(hidden, gap, sentence).astype(np.int32)[~continued]
    return noisy


def pretrained(model: Model, tasks: Sequence[Task], texts: Sequence[Text], run: Run) -> Model:
    """The model, once it has learned to restore the tasks' sentences and the texts'."""
    vocabulary = model.vocabulary

    def sentences(language: str) -> Iterator[str]:
        for task in (task for task in tasks if language in task.direction):
            yield from (pair[task.direction.index(language)] for pair in task.pairs())
        for text in (text for text in texts if text.language == language):
            yield from (line for line in text.sentences() if line not in dev_sentences)

    def write(folder: Path) -> None:
        for language in vocabulary.languages:
            tokenise(zip(sentences(language)), [(vocabulary, language, folder / language)])

    dev_sentences = {side for task in tasks for pair in task.dev for side in pair}
    folder, examples, routes = run.workspace.once("text", write), [], {}
    for language in vocabulary.languages:
        text, within = Sequences.open(folder / language), Direction(language, language)
        examples.append(Examples(within, text, text))
        written = np.union1d(text.counts(len(vocabulary)).nonzero()[0], [vocabulary.markup.end])
        routes[within] = Route(len(vocabulary), written.astype(np.int32), 1.0)
    restorer = replace(model, vocabulary=replace(vocabulary, routes=routes))
    dev = [_probe(restorer.vocabulary, within, tasks) for within in routes]
    course = Course(examples, dev, objective=Denoising())
    restorer = train_one(Trainee.of(restorer, examples), course, run)
    return replace(model, network=restorer.network)


def _probe(vocabulary: Vocabulary, within: Direction, tasks: Sequence[Task]) -> Probe:
    task = next(task for task in tasks if within.source in task.direction)
    sentences = [pair[task.direction.index(within.source)] for pair in task.dev]
    probe = accuracy_probe(vocabulary, within, list(zip(sentences, sentences, strict=True)))
    gap, random = vocabulary.markup.unknown, seeded(0, "gaps")
    return replace(probe, sources=[with_gaps(sentence, gap, random) for sentence in probe.sources])
