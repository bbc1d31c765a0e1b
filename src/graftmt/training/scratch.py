"""Training a new model."""

from collections.abc import Sequence

from graftmt.evaluation.forced import accuracy_probe
from graftmt.models.model import HOME_FAMILY, Model
from graftmt.network.architecture import Preset
from graftmt.network.transformer import Transformer
from graftmt.progress import say
from graftmt.training.loop import Course, Run, Trainer
from graftmt.training.preparation import prepare
from graftmt.training.tasks import Task
from graftmt.vocabulary.table import blank_vocabulary


def train_from_scratch(tasks: Sequence[Task], preset: Preset, run: Run) -> Model:
    """One model for all the tasks."""
    vocabulary, examples = prepare(blank_vocabulary(), tasks, preset.most_pieces, run.workspace)
    network = Transformer.random(preset.architecture, len(vocabulary), run.seed)
    model = Model(network, vocabulary, HOME_FAMILY)
    say(f"The model has {len(vocabulary):,} pieces and {model.parameters:,} parameters.")
    dev = [accuracy_probe(vocabulary, task.direction, task.dev) for task in tasks]
    return Trainer(model, Course(examples, dev), run).train()
