"""Adding directions to a model, from start to report."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from graftmt.corpus.sources import Text
from graftmt.errors import GraftError
from graftmt.evaluation.forced import accuracy_probe
from graftmt.evaluation.report import Report
from graftmt.languages import Direction
from graftmt.lifelong.methods import METHODS, Rehearsal
from graftmt.lifelong.retention import baselines, retention_report
from graftmt.lifelong.teacher import Teacher
from graftmt.lifelong.texts import gather_material, languages_at_hand
from graftmt.models.model import Model
from graftmt.network.devices import release_freed_memory
from graftmt.progress import say
from graftmt.settings import MethodName, Search
from graftmt.training.loop import Course, Run, Trainer
from graftmt.training.preparation import prepare
from graftmt.training.tasks import Pair, Task

_MOST_NEW_PIECES = 30_000
_SENTENCES_CHECKED_IN_TRAINING = 600  # Over all old directions and texts.


@dataclass(frozen=True)
class Graft:
    """A request to add directions. Making one checks that it can be met."""

    base: Model
    tasks: Sequence[Task]
    references: Mapping[Direction, Sequence[Pair]]  # For the report, old directions' among them.
    texts: Sequence[Text]
    method: MethodName
    teacher_search: Search

    def __post_init__(self) -> None:
        for task in self.tasks:
            if task.direction in self.base.directions:
                raise GraftError(
                    f"The model already translates {task.direction}. Give --data for a new "
                    "direction; references for an old one go with --dev."
                )
        sources = {old.source for old in self.base.directions}
        for text in self.texts:
            if text.language not in sources:
                raise GraftError(
                    f"No direction of the model starts from {text.language}, so {text.path} "
                    f"is of no use. Give --text in {' or '.join(sorted(sources)) or 'no language'}."
                )
        if self.method == "multi-distill":
            missing = sources - {language for task in self.tasks for language in task.direction}
            remedy = "multi-distill needs it in the new corpus, so use --method distill with"
        else:
            missing, remedy = sources - languages_at_hand(sources, self.tasks, self.texts), "Give"
        if missing and self.method != "fine-tune":
            raise GraftError(
                f"The directions out of {min(missing)} would be forgotten, for there is no text to "
                f"rehearse them on. {remedy} --text {min(missing)}=PATH: a thousand sentences, "
                "with no translations."
            )

    def run(self, run: Run) -> tuple[Model, Report]:
        base, teacher = self.base, Teacher(self.base, run)
        vocabulary, examples = prepare(base.vocabulary, self.tasks, _MOST_NEW_PIECES, run.workspace)
        say(f"The vocabulary grows from {len(base.vocabulary):,} to {len(vocabulary):,} pieces.")
        corpora = list(zip(self.tasks, examples, strict=True))
        by_language = {
            language: gather_material(language, vocabulary, corpora, self.texts, run.workspace)
            for language in {old.source for old in base.directions}
        }
        material = {old: by_language[old.source] for old in base.directions}
        say(f"Noting how the model translates {', '.join(map(str, material)) or 'nothing'} now.")
        old = {each: list(baselines(teacher, each, material[each])) for each in material}

        tokens = sum(each.batch_tokens for each in examples)
        rehearsal = Rehearsal(teacher, material, self.teacher_search, tokens, run.seed)
        lessons = METHODS[self.method](rehearsal)
        # A method that rehearses nothing would only be rewarded for learning nothing.
        probes = [baseline.probe for each in old.values() for baseline in each] if lessons else []
        course = Course(
            examples,
            [accuracy_probe(vocabulary, task.direction, task.dev) for task in self.tasks],
            len(base.vocabulary),
            lessons,
            [probe.first(-(-_SENTENCES_CHECKED_IN_TRAINING // len(probes))) for probe in probes],
        )
        release_freed_memory()
        student = Trainer(base.grown(vocabulary, run.seed), course, run).train()
        release_freed_memory()
        references = {task.direction: task.dev for task in self.tasks} | dict(self.references)
        return student, retention_report(teacher, student, old, references, run)
