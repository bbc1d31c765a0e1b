"""The one training loop. It checks, keeps the best weights, saves and resumes."""

import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict, dataclass, field, replace
from itertools import chain, islice, repeat

import numpy as np
import torch
from torch import Tensor

from graftmt import ranks
from graftmt.decoding.cascade import AnyEngine
from graftmt.decoding.engine import Engine
from graftmt.decoding.translator import Translator
from graftmt.errors import GraftError
from graftmt.evaluation.forced import Probe
from graftmt.models.model import Model
from graftmt.progress import bar, say
from graftmt.settings import Budget, Tuning
from graftmt.training.batches import Batch, Examples, epochs
from graftmt.training.laps import Laps
from graftmt.training.learner import Learner
from graftmt.training.objectives import Objective, Supervised
from graftmt.training.recipe import Trainee
from graftmt.training.schedule import Schedule, Standing
from graftmt.training.workspace import CHECKPOINT, Job, Workspace

SECONDS_BETWEEN_CHECKPOINTS = 60.0
_TOKENS_TRAINED_PER_TOKEN_CHECKED = 6  # Which holds checks to about a twentieth of the time.
_FEWEST_STEPS_BETWEEN_CHECKS = 50

Lesson = Iterator[tuple[Batch, Objective]]  # Gives one batch to every update.
Watch = Callable[[int, Translator], None]  # Is shown the step and the model at every check.


@dataclass(frozen=True)
class Run:
    """What every training command is given."""

    job: Job
    budget: Budget
    seed: int
    device: torch.device
    workspace: Workspace
    tuning: Tuning = field(default_factory=Tuning)
    watch: Watch | None = None
    began: float = field(default_factory=time.monotonic)
    laps: Laps = field(default_factory=Laps)

    def shared_by(self, trainings: int) -> "Run":
        """Each of several trainings gets all the steps, and an equal share of the minutes."""
        minutes = self.budget.minutes
        return replace(self, budget=replace(self.budget, minutes=minutes and minutes / trainings))

    def aside(self, name: str) -> "Run":
        """The run of a further training, which begins now."""
        return replace(self.from_now(), workspace=self.workspace.within(name), watch=None)

    def from_now(self) -> "Run":
        return replace(self, began=time.monotonic())

    def of_reverse(self) -> "Run":
        return self.aside("reverse")


@dataclass(frozen=True)
class Course:
    """What a model is taught, and how its checkpoints are judged."""

    examples: Sequence[Examples]
    dev: Sequence[Probe]
    rehearsal: Sequence[Lesson] = ()
    old_directions: Sequence[Probe] = ()
    objective: Objective = field(default_factory=Supervised)  # For the examples.
    # From the trainees' engines, the one that is checked.
    assemble: Callable[..., AnyEngine] = lambda engine: engine

    def score(self, engine: AnyEngine) -> float:
        """The mean gain on the new directions, less the mean drift of the old, both in points."""
        groups = filter(None, (self.dev, self.old_directions))
        return sum(float(np.mean([probe.score(engine) for probe in group])) for group in groups)

    @property
    def steps_between_checks(self) -> int:
        checked = sum(probe.tokens for probe in (*self.dev, *self.old_directions))
        trained = sum(examples.batch_tokens for examples in self.examples)
        steps = _TOKENS_TRAINED_PER_TOKEN_CHECKED * checked // trained
        return max(steps, _FEWEST_STEPS_BETWEEN_CHECKS, round(self.steps_per_epoch / 4))

    @property
    def steps_per_epoch(self) -> float:
        return float(np.mean([each.sizes.sum() / each.batch_tokens for each in self.examples]))


class Trainer:
    def __init__(self, trainees: Sequence[Trainee], course: Course, run: Run) -> None:
        self._models, self._course, self._run = [each.model for each in trainees], course, run
        trainees = [replace(each, recipe=each.recipe.scaled(run.tuning.rate)) for each in trainees]
        self._learner = Learner(trainees, run.seed, run.device)
        self._optimizers = self._learner.optimizers
        self._schedule = Schedule(run.budget, max(each.recipe.warmup_steps for each in trainees))
        self._best = [
            [master.to("cpu", copy=True) for master in each.masters] for each in self._optimizers
        ]
        self._standing = Standing(
            preparation_seconds=ranks.by_first(lambda: time.monotonic() - run.began)
        )
        self._steps_per_epoch = course.steps_per_epoch
        run.laps["preparation"].append(self._standing.preparation_seconds)
        run.laps["epoch"].append(course.steps_per_epoch)
        run.laps["between checks"].append(course.steps_between_checks)
        run.laps["lessons"].append(len(course.rehearsal))

    def train(self) -> list[Model]:
        """The models at the best check, with this run added to their histories."""
        self._resume()
        standing, course, laps = self._standing, self._course, self._run.laps
        objective = repeat(course.objective)
        new = (
            zip(epochs(each, self._run.seed), objective, strict=False) for each in course.examples
        )
        every_update = zip(*new, *course.rehearsal, strict=True)
        between_checks, tokens = course.steps_between_checks, 0
        began = saved = ranks.by_first(time.monotonic)
        earlier_seconds = standing.seconds
        updates = islice(every_update, standing.step, None)
        with bar("Training", self._schedule.fraction_done(standing) or 0.0) as show:
            while not self._schedule.finished(standing):
                batches = next(updates)
                with laps.timing("update"):
                    self._update(batches)
                tokens += sum(batch.target_tokens for batch, _ in batches)
                elapsed = ranks.by_first(time.monotonic) - began
                standing.step, standing.seconds = standing.step + 1, earlier_seconds + elapsed
                finished = self._schedule.finished(standing)
                if finished or standing.step % between_checks == 0:
                    with laps.timing("check"):
                        self._check()
                if finished or began + elapsed - saved >= SECONDS_BETWEEN_CHECKPOINTS:
                    self._save()
                    saved = ranks.by_first(time.monotonic)
                dev = f", dev score {standing.curve[-1][1]:.1f}" if standing.curve else ""
                note = f"step {standing.step:,}, {tokens / elapsed:,.0f} tokens/s{dev}"
                show(self._schedule.fraction_done(standing), note)
        return self._result()

    def _update(self, batches: Sequence[tuple[Batch, Objective]]) -> None:
        rate_factor = self._schedule.rate_factor(self._standing)
        self._learner.update(self._standing.step, batches, rate_factor, self._steps_per_epoch)

    def _check(self) -> None:
        self._require_health()
        vocabularies = (model.vocabulary for model in self._models)
        engine = self._course.assemble(*map(Engine, self._learner.networks, vocabularies))
        score = ranks.by_first(lambda: self._course.score(engine))
        self._schedule.record(self._standing, round(score, 3))
        if self._standing.best[0] == self._standing.step:
            for best, optimizer in zip(self._best, self._optimizers, strict=True):
                for kept, master in zip(best, optimizer.masters, strict=True):
                    kept.copy_(master)
        if self._run.watch:
            self._run.watch(self._standing.step, Translator(engine))

    def _require_health(self) -> None:
        if self._learner.diverged:
            raise GraftError(
                f"Training diverged by step {self._standing.step:,}: a gradient is not a number. "
                "Any earlier checkpoint is kept. "
                "Check the data and the model, or try another --seed with a new --out."
            )

    def _tensors(self) -> list[Tensor]:
        return list(chain(*(each.state() for each in self._optimizers), *self._best))

    def _save(self) -> None:
        self._require_health()
        state = {"standing": asdict(self._standing), "tensors": self._tensors()}
        self._run.workspace.replace(CHECKPOINT, lambda path: torch.save(state, path))

    def _resume(self) -> None:
        if not self._run.workspace.has(CHECKPOINT):
            return
        state = torch.load(
            self._run.workspace.folder / CHECKPOINT, "cpu", weights_only=True, mmap=True
        )
        self._standing = Standing(**state["standing"])
        for tensor, stored in zip(self._tensors(), state["tensors"], strict=True):
            tensor.copy_(stored)
        for optimizer in self._optimizers:
            optimizer.publish()
        say(f"Resuming from step {self._standing.step:,}.")

    def _result(self) -> list[Model]:
        standing = self._standing
        step, score = standing.best
        say(f"Trained {standing.step:,} steps. Keeping step {step:,}, with dev score {score:.1f}.")
        if (minutes := self._run.budget.minutes) and standing.preparation_seconds > 30 * minutes:
            say(
                f"Preparation took {standing.preparation_seconds:.0f} s, over half of the budget, "
                "so the model has learned little. Give more --minutes."
            )
        outcome = {
            "steps": standing.step,
            "kept_step": step,
            "seconds": round(standing.preparation_seconds + standing.seconds, 1),
            "curve": standing.curve,
        }
        event = {**self._run.job, "outcome": outcome}
        return [
            replace(model, network=optimizer.network(best), history=(*model.history, event))
            for model, optimizer, best in zip(
                self._models, self._optimizers, self._best, strict=True
            )
        ]


def train_one(trainee: Trainee, course: Course, run: Run) -> Model:
    return Trainer([trainee], course, run).train()[0]
