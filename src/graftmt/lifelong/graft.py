"""Adding directions to a model, from start to report."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

from torch import Tensor
from torch.nn import functional

from graftmt.evaluation.forced import Probe, accuracy_probe
from graftmt.evaluation.report import Report
from graftmt.languages import Direction
from graftmt.lifelong.distill import bridges
from graftmt.lifelong.methods import METHODS
from graftmt.lifelong.rehearsal import Rehearsal
from graftmt.lifelong.request import Request
from graftmt.lifelong.retention import Baseline, References, baselines, retention_report
from graftmt.lifelong.spelling import spellings
from graftmt.lifelong.teacher import Teacher
from graftmt.lifelong.texts import gather_material
from graftmt.models.model import Model
from graftmt.network.adapters import merged, taken_apart, with_factors
from graftmt.network.devices import release_freed_memory
from graftmt.progress import say
from graftmt.settings import EWC_STRENGTH, MethodName, Search
from graftmt.training.fisher import fisher_information
from graftmt.training.loop import Course, Run, train_one
from graftmt.training.preparation import prepare
from graftmt.training.recipe import Trainee
from graftmt.vocabulary.choosing import Policy
from graftmt.vocabulary.growth import with_bridges
from graftmt.vocabulary.table import Vocabulary

_SENTENCES_CHECKED_IN_TRAINING = 600  # Over all old directions and texts.


@dataclass(frozen=True)
class Graft:
    request: Request
    method: MethodName
    teacher_search: Search
    ewc_strength: float = EWC_STRENGTH
    related: Mapping[str, str] = field(default_factory=dict)  # For a new language, a known one.

    def run(self, run: Run, references: References) -> tuple[Model, Report]:
        """The grown model, and its report. `references` may be of old directions too."""
        run = run.shared_by(2) if self._for_reverse else run
        rehearsal = self._rehearsal(run)
        request = self.request
        spelt = tuple(spellings(request.base.vocabulary, rehearsal.vocabulary, request.tasks))
        for spelling in spelt:
            say(str(spelling))
        student, old = self._teach(rehearsal, references)
        if self._for_reverse:
            say("Bringing the reverse model up to date.")
            graft = self._for_reverse
            reverse, _ = graft._teach(graft._rehearsal(run.of_reverse()), {})
            student = replace(student, reverse=replace(reverse, reverse=None))
        elif student.reverse:
            say("The reverse model stays as it was, without the new directions.")
        references = {task.direction: task.dev for task in self.request.tasks} | dict(references)
        return student, replace(
            retention_report(rehearsal, student, old, references), spellings=spelt
        )

    @cached_property
    def _for_reverse(self) -> "Graft | None":
        """A reverse model that cannot be brought up to date still teaches what it knows."""
        request, method = self.request.turned(), METHODS[self.method].for_reverse
        if request and method and not METHODS[method].need(request):
            return replace(self, request=request, method=method)
        return None

    def _rehearsal(self, run: Run) -> Rehearsal:
        base, tasks = self.request.base, self.request.tasks
        policy = Policy(merges=run.tuning.merges, pieces=run.tuning.pieces)
        vocabulary, examples = prepare(base.vocabulary, tasks, policy, run.workspace)
        say(f"The vocabulary grows from {len(base.vocabulary):,} to {len(vocabulary):,} pieces.")
        bridged = bridges(base.directions, self.request.taught) if self.method == "distill" else {}
        if bridged:
            say(f"Replay also teaches {', '.join(map(str, bridged))}.")
        vocabulary = with_bridges(vocabulary, bridged)
        material = gather_material(self.request.excerpts, vocabulary, examples, run.workspace)
        teacher = Teacher(base, vocabulary, run)
        # It keeps its translations where the reverse model's own run will find them.
        reverse = Teacher(base.reverse, vocabulary, run.of_reverse()) if base.reverse else None
        return Rehearsal(
            teacher, reverse, vocabulary, examples, bridged, material, self.teacher_search, run
        )

    def _teach(
        self, rehearsal: Rehearsal, references: References
    ) -> tuple[Model, dict[Direction, list[Baseline]]]:
        """The student, and how each old direction that may have changed translated before."""
        base, vocabulary, run = self.request.base, rehearsal.vocabulary, rehearsal.run
        at_risk = (self.request.old if self.method != "adapter" else []) + self.request.adapted
        if at_risk:
            say(f"Noting how the model translates {', '.join(map(str, at_risk))} now.")
        old = {direction: list(baselines(rehearsal, direction)) for direction in at_risk}
        lessons = METHODS[self.method].lessons(rehearsal)
        course = Course(
            rehearsal.new,
            [accuracy_probe(vocabulary, task.direction, task.dev) for task in self.request.tasks],
            lessons,
            # A method that rehearses nothing would only be rewarded for learning nothing.
            _probes(old, references, vocabulary) if lessons else [],
        )
        release_freed_memory()
        # Fisher information holds only near the weights at which it was taken.
        start = replace(base.grown(vocabulary, run.seed, self.related), fisher=None)
        old_rows = len(base.vocabulary)
        trainee = Trainee.of(start, course.examples, old_rows)
        if self.method == "adapter":
            student = _adapt(start, old_rows, course, run)
        elif self.method == "ewc" and base.fisher:
            student = _consolidate(trainee, course, run, base.fisher, self.ewc_strength)
        else:
            student = train_one(trainee, course, run)
        release_freed_memory()
        return student, old


def _probes(
    old: Mapping[Direction, list[Baseline]], references: References, vocabulary: Vocabulary
) -> list[Probe]:
    """What checks the old directions in training: their drift, or failing that their references."""
    drifts = [baseline.probe for each in old.values() for baseline in each]
    return [probe.first(-(-_SENTENCES_CHECKED_IN_TRAINING // len(drifts))) for probe in drifts] + [
        accuracy_probe(vocabulary, direction, references[direction])
        for direction in old
        if direction in references and not old[direction]
    ]


def _adapt(start: Model, old_rows: int, course: Course, run: Run) -> Model:
    """Train one more adapter, on top of any that the directions have already."""
    taught = [each.direction for each in course.examples]
    network = with_factors(merged(start.network, start.adapters_of(taught[0])), run.seed)
    trainee = Trainee.of(replace(start, network=network), course.examples, old_rows)
    trained = train_one(trainee, course, run)
    network, adapter = taken_apart(trained.network, start.network, taught)
    return replace(trained, network=network, adapters=(*start.adapters, adapter))


def _consolidate(
    trainee: Trainee, course: Course, run: Run, fisher: Mapping[str, Tensor], strength: float
) -> Model:
    """Elastic weight consolidation. The new task's information joins the old, for next time."""
    weights = trainee.model.network.state_dict()
    fisher = {  # New rows are free.
        name: functional.pad(old, (0, 0) * (old.ndim - 1) + (0, len(weights[name]) - len(old)))
        for name, old in fisher.items()
    }
    stiffness = {name: strength * old for name, old in fisher.items()}
    student = train_one(replace(trainee, stiffness=stiffness), course, run)
    new = fisher_information(student, course.examples, run.seed, run.device)
    return replace(student, fisher={name: old + new[name] for name, old in fisher.items()})
