"""Training a new model."""

from collections.abc import Sequence
from dataclasses import replace

from graftmt.evaluation.forced import accuracy_probe
from graftmt.models.model import HOME_FAMILY, Model
from graftmt.network.architecture import Preset
from graftmt.network.transformer import Transformer
from graftmt.progress import say
from graftmt.training.fisher import fisher_information
from graftmt.training.loop import Course, Run, Trainer
from graftmt.training.preparation import prepare
from graftmt.training.tasks import Task
from graftmt.vocabulary.table import blank_vocabulary


def train_from_scratch(
    tasks: Sequence[Task], preset: Preset, run: Run, reverse: bool = False, fisher: bool = False
) -> Model:
    """One model for all the tasks, with what later additions may need."""
    run = run.halved() if reverse else run
    vocabulary, examples = prepare(
        blank_vocabulary(), tasks, preset.most_pieces, run.workspace, run.tuning.merges
    )
    network = Transformer.random(preset.architecture, len(vocabulary), run.seed)
    model = Model(network, vocabulary, HOME_FAMILY)
    say(f"The model has {len(vocabulary):,} pieces and {model.parameters:,} parameters.")
    dev = [accuracy_probe(vocabulary, task.direction, task.dev) for task in tasks]
    model = Trainer(model, Course(examples, dev), run).train()
    if fisher:
        model = replace(model, fisher=fisher_information(model, examples, run.seed, run.device))
    if reverse:
        say("Training the reverse model.")
        turned = [task.turned() for task in tasks]
        model = replace(model, reverse=train_from_scratch(turned, preset, run.of_reverse()))
    return model
