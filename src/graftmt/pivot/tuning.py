"""Training a cascade on source-target pairs, and judging the result on dev."""

from dataclasses import asdict, replace
from functools import partial

from graftmt import ranks
from graftmt.decoding.cascade import CascadeEngine, engine_for, reader_of
from graftmt.decoding.engine import Engine
from graftmt.decoding.translator import Translator
from graftmt.evaluation.forced import accuracy_probe
from graftmt.evaluation.report import Scores
from graftmt.evaluation.scores import score_model
from graftmt.models.cascade import Cascade, Leg
from graftmt.pivot.end_to_end import Coupling, EndToEnd
from graftmt.pivot.triples import prepare_legs
from graftmt.progress import say
from graftmt.settings import Pivoting
from graftmt.training.batches import Examples
from graftmt.training.loop import Course, Run, Trainer
from graftmt.training.recipe import Trainee
from graftmt.training.tasks import Task

_HOME_RATE, _HOME_DROPOUT = 0.5, 0.2  # The rate is a factor on that of `add`.


def tune(plain: Cascade, task: Task, coupling: Coupling | None, run: Run) -> Cascade:
    """The trained cascade, or the plain one if training does not beat it on dev.

    Without a coupling it is joint training, in which only the second leg learns.
    """
    start, first, second = prepare_legs(plain, task, run)
    reader = _trainee(start.second, plain.second, second)
    if coupling:
        start = replace(start, alpha=coupling.alpha)
        writer = _trainee(start.first, plain.first, first)
        objective = EndToEnd(start, first, writer.trained_rows, coupling)
        course = replace(_course(start, task, second), objective=objective)
        models = Trainer([writer, reader], course, run).train()
    else:
        start = replace(start, first=plain.first)
        course = _course(start, task, second, Engine.as_trained(plain.first.model, run.device))
        models = [plain.first.model, *Trainer([reader], course, run).train()]
    legs = Leg(models[0], plain.first.direction), Leg(models[1], plain.second.direction)
    return _better(plain, Cascade(*legs, start.alpha, models[1].history[-1:]), task, run)


def _course(cascade: Cascade, task: Task, examples: Examples, *fixed: Engine) -> Course:
    writer = cascade.second.model.vocabulary
    probe = accuracy_probe(reader_of(cascade), cascade.direction, task.dev, writer)
    return Course([examples], [probe], assemble=partial(CascadeEngine, cascade, Pivoting(), *fixed))


def _trainee(leg: Leg, before: Leg, examples: Examples) -> Trainee:
    """A few pairs say nothing of the pieces that they lack, so those rows stay as they are."""
    vocabulary = leg.model.vocabulary
    trainee = Trainee.of(leg.model, [examples], len(before.model.vocabulary))
    rows = sum(side.counts(len(vocabulary)) for side in (examples.sources, examples.targets)) > 0
    trainee = replace(trainee, trained_rows=trainee.trained_rows & rows)
    if leg.model.pretrained:
        return trainee
    return replace(trainee, recipe=trainee.recipe.scaled(_HOME_RATE)).at_dropout(_HOME_DROPOUT)


def _better(plain: Cascade, trained: Cascade, task: Task, run: Run) -> Cascade:
    """Each is scored as `evaluate` would score it."""

    def score(cascade: Cascade) -> Scores:
        translator = Translator(engine_for(cascade, run.device))
        return score_model(translator, cascade.direction, task.dev)

    before, after = ranks.by_first(lambda: (score(plain), score(trained)))
    gained = (after.bleu, after.chrf) > (before.bleu, before.chrf)
    if not gained:
        say("Training did not beat the plain pivot on dev, so the plain pivot is kept.")
    dev = {
        "plain": asdict(before),
        "trained": asdict(after),
        "kept": "trained" if gained else "plain",
    }
    return replace(trained if gained else plain, history=({**trained.history[-1], "verdict": dev},))
