"""Training a new model."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from graftmt.corpus.sources import Text
from graftmt.evaluation.forced import accuracy_probe
from graftmt.models.model import HOME_FAMILY, Model
from graftmt.network.architecture import Preset
from graftmt.network.transformer import Transformer
from graftmt.progress import say
from graftmt.training.batches import Examples
from graftmt.training.denoising import pretrained
from graftmt.training.fisher import fisher_information
from graftmt.training.loop import Course, Run, train_one
from graftmt.training.preparation import prepare
from graftmt.training.recipe import Trainee
from graftmt.training.tasks import Task
from graftmt.vocabulary.choosing import Policy
from graftmt.vocabulary.table import Vocabulary, blank_vocabulary


@dataclass(frozen=True)
class Blueprint:
    """What a new model starts from."""

    preset: Preset
    lender: Vocabulary | None = None  # Its segmenters serve the languages that it has.
    texts: Sequence[Text] = ()  # To pre-train on.

    def untrained(self, tasks: Sequence[Task], run: Run) -> tuple[Model, list[Examples]]:
        policy = Policy(self.preset.most_pieces, run.tuning.merges, lender=self.lender)
        vocabulary, examples = prepare(blank_vocabulary(), tasks, policy, run.workspace)
        network = Transformer.random(self.preset.architecture, len(vocabulary), run.seed)
        model = Model(network, vocabulary, HOME_FAMILY)
        say(f"The model has {len(vocabulary):,} pieces and {model.parameters:,} parameters.")
        return model, examples


def train_from_scratch(
    tasks: Sequence[Task],
    blueprint: Blueprint,
    run: Run,
    reverse: bool = False,
    fisher: bool = False,
) -> Model:
    """One model for all the tasks, with what later additions may need."""
    run = run.shared_by(1 + reverse)
    own = run.shared_by(1 + bool(blueprint.texts))
    model, examples = blueprint.untrained(tasks, own)
    if blueprint.texts:
        say("Pre-training by denoising.")
        model = pretrained(model, tasks, blueprint.texts, own.aside("denoising"))
        own = own.from_now()
    dev = [accuracy_probe(model.vocabulary, task.direction, task.dev) for task in tasks]
    model = train_one(Trainee.of(model, examples), Course(examples, dev), own)
    if fisher:
        model = replace(model, fisher=fisher_information(model, examples, run.seed, run.device))
    if reverse:
        say("Training the reverse model.")
        turned = [task.turned() for task in tasks]
        model = replace(model, reverse=train_from_scratch(turned, blueprint, run.of_reverse()))
    return model
