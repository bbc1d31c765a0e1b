"""Training a cascade on source-target pairs, and judging the result on dev."""

from collections.abc import Callable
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
from graftmt.models.model import Event, Model
from graftmt.network.transformer import TABLES, Transformer
from graftmt.pivot.end_to_end import Coupling, EndToEnd
from graftmt.pivot.rehearsing import rehearsal
from graftmt.pivot.triples import prepare_legs
from graftmt.progress import say
from graftmt.settings import Pivoting
from graftmt.training.batches import Examples
from graftmt.training.loop import Course, Run, Trainer
from graftmt.training.recipe import Trainee
from graftmt.training.tasks import Task

# For home-trained legs. The first one's dropout is noise in all that the second reads.
_RATE, _FIRST_DROPOUT, _DROPOUT = 0.3, 0.1, 0.2  # The rate is a factor on that of `add`.
_SHARES_KEPT = (1.0, 0.6)  # Of the change that training made.


def tune(plain: Cascade, task: Task, coupling: Coupling | None, run: Run) -> Cascade:
    """The trained cascade, or the plain one if training does not beat it on dev.

    Without a coupling it is joint training, in which only the second leg learns.
    """
    start, first, second = prepare_legs(plain, task, run)
    trainees = [leg_trainee(start.second, plain.second, second)]
    if coupling:
        start = replace(start, alpha=coupling.alpha)
        trainees.insert(0, leg_trainee(start.first, plain.first, first, _FIRST_DROPOUT))
        objective = EndToEnd(start, first, trainees[0].trained_rows, coupling)
        course = replace(_course(start, task, second), objective=objective)
    else:
        start = replace(start, first=plain.first)
        course = _course(start, task, second, Engine.as_trained(plain.first.model, run.device))
    lessons = rehearsal(plain.second, start.second.model.vocabulary, second, run)
    models = Trainer(trainees, replace(course, rehearsal=lessons), run).train()

    def keeping(share: float) -> Cascade:
        *writer, reader = map(partial(_between, share), trainees, models)
        first = replace(start.first, model=writer[0]) if writer else start.first
        return replace(start, first=first, second=replace(start.second, model=reader))

    return _best(plain, keeping, models[-1].history[-1], task, run)


def _course(cascade: Cascade, task: Task, examples: Examples, *fixed: Engine) -> Course:
    writer = cascade.second.model.vocabulary
    probe = accuracy_probe(reader_of(cascade), cascade.direction, task.dev, writer)
    return Course([examples], [probe], assemble=partial(CascadeEngine, cascade, Pivoting(), *fixed))


def leg_trainee(leg: Leg, before: Leg, examples: Examples, dropout: float = _DROPOUT) -> Trainee:
    """A few pairs say nothing of the pieces that they lack, so those rows stay as they are."""
    vocabulary = leg.model.vocabulary
    trainee = Trainee.of(leg.model, [examples], len(before.model.vocabulary))
    rows = sum(side.counts(len(vocabulary)) for side in (examples.sources, examples.targets)) > 0
    trainee = replace(trainee, trained_rows=trainee.trained_rows & rows)
    if leg.model.pretrained:
        return trainee
    return replace(trainee, recipe=trainee.recipe.scaled(_RATE)).at_dropout(dropout)


def _between(share: float, trainee: Trainee, trained: Model) -> Model:
    """Part of the way from the start often beats both ends. New rows have no start to keep."""
    start, weights = trainee.model.network.state_dict(), trained.network.state_dict()
    for name, weight in weights.items():
        old = slice(trainee.old_rows if name in TABLES else None)
        weights[name] = weight.clone()
        weights[name][old] = start[name][old].lerp(weight[old], share)
    return replace(trained, network=Transformer.from_weights(trained.network.shape, weights))


def _best(
    plain: Cascade, keeping: Callable[[float], Cascade], event: Event, task: Task, run: Run
) -> Cascade:
    """Each is scored as `evaluate` would score it."""

    def score(cascade: Cascade) -> Scores:
        translator = Translator(engine_for(cascade, run.device))
        return ranks.by_first(lambda: score_model(translator, cascade.direction, task.dev))

    def merit(scores: Scores) -> tuple[float, float]:
        return scores.bleu, scores.chrf

    before, scores = score(plain), {share: score(keeping(share)) for share in _SHARES_KEPT}
    share = max(scores, key=lambda share: merit(scores[share]))
    gained = merit(scores[share]) > merit(before)
    if not gained:
        say("Training did not beat the plain pivot on dev, so the plain pivot is kept.")
    verdict = {
        "plain": asdict(before),
        "trained": asdict(scores[share]),
        "share": share,
        "kept": "trained" if gained else "plain",
    }
    return replace(keeping(share) if gained else plain, history=({**event, "verdict": verdict},))
