"""The settings of training, which follow from the model and are not options."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray
from torch import Tensor

from graftmt.models.model import Model
from graftmt.training.batches import Examples
from graftmt.vocabulary.table import Vocabulary

_FEWEST_MUON_ROWS = 128
_SEASONED = 2  # Old tokens for each new one.


@dataclass(frozen=True)
class Recipe:
    rate: float  # The peak learning rate.
    new_row_rate: float  # The same, for the table's new rows.
    relative: bool  # Whether rates are multiples of each weight's own size. If not, Muon is used.
    weight_decay: float
    warmup_steps: int
    dropout: tuple[float, float]  # At the start, and once the data has been seen many times.
    dropout_epochs: float
    encoder_factor: float = 1.0  # On the encoder's rate.
    muon_rows: int = _FEWEST_MUON_ROWS

    def scaled(self, factor: float) -> "Recipe":
        return replace(self, rate=factor * self.rate, new_row_rate=factor * self.new_row_rate)

    def settling(self, step: int, steps_per_epoch: float) -> float:
        """A factor on the rate. A pretrained model learns most at first, and later strays."""
        held = max(steps_per_epoch / 2, 3 * self.warmup_steps)
        return math.sqrt(held / max(step, held)) if self.relative else 1.0

    def dropout_at(self, epoch: float) -> float:
        """Dropout slows learning and pays only against memorising, so it rises as data repeats."""
        first, last = self.dropout
        rate = first + (last - first) * min(epoch / self.dropout_epochs, 1.0)
        return round(rate * 40) / 40  # Each rate needs a pool of masks.


@dataclass(frozen=True)
class Trainee:
    """A model, and which of its weights learn how fast."""

    model: Model
    recipe: Recipe
    trained_rows: NDArray[np.bool_]  # [V]
    old_rows: int = 0  # Of the table, before it grew.
    frozen: tuple[str, ...] = ()  # How the names of the weights that stay as they are begin.
    stiffness: Mapping[str, Tensor] | None = None  # See `Optimizer`.

    @classmethod
    def of(cls, model: Model, examples: Sequence[Examples], old_rows: int = 0) -> "Trainee":
        rows = _trained_rows(model, examples, old_rows)
        return cls(model, recipe_for(model, examples), rows, old_rows)

    def at_dropout(self, rate: float) -> "Trainee":
        return replace(self, recipe=replace(self.recipe, dropout=(rate, rate)))


def recipe_for(model: Model, examples: Sequence[Examples]) -> Recipe:
    adapting, taught = model.network.adapting, [each.direction for each in examples]
    batch_tokens = sum(each.batch_tokens for each in examples)
    if model.pretrained:
        if adapting:
            return Recipe(0.01, 0.02, True, 0.0, 20, (0.0, 0.1), 4)
        read = {old.source for old in model.directions if old not in taught}
        # An encoder that already reads the source has little to learn, and does half the damage.
        encoder = 0.3 if all(new.source in read for new in taught) else 1.0
        # T5's weights differ in size by a factor of 500, so no one absolute rate suits them all.
        return Recipe(0.0015, 0.02, True, 0.0, 20, (0.0, 0.1), 4, encoder)
    rate = 0.006 * (128 / model.network.shape.width) ** 0.5
    # Each row of Muon's blocks costs as much as 3 tokens, so whole matrices need a large batch.
    rows = 2 ** int(math.log2(max(batch_tokens / 10, _FEWEST_MUON_ROWS)))
    fresh = Recipe(rate, rate, False, 0.1, 60, (0.0, 0.25), 20, muon_rows=rows)
    if adapting:
        return fresh.scaled(2)
    if model.history:
        # Old weights have something to lose, and would decay where replay does not reach.
        # Learning to write a language takes larger steps than learning to read one.
        earlier = _earlier_tokens(model.vocabulary, examples)
        writes = any(not earlier[new.target] for new in taught)
        factor = 0.6 if writes and not is_seasoned(model, model.vocabulary, examples) else 0.3
        return replace(fresh, rate=factor * rate, new_row_rate=2 * rate, weight_decay=0.0)
    return fresh


def is_seasoned(model: Model, grown: Vocabulary, new: Sequence[Examples]) -> bool:
    """Whether a direction has had so much more data than the new that it has only to lose by it."""
    earlier = _earlier_tokens(grown, new)
    most = max((min(earlier[tag] for tag in old) for old in model.directions), default=0)
    return model.pretrained or most > _SEASONED * sum(int(each.sizes.sum()) for each in new)


def _earlier_tokens(grown: Vocabulary, new: Sequence[Examples]) -> dict[str, int]:
    """In each language's training data, before the new."""
    tokens = {tag: sum(language.counts.values()) for tag, language in grown.languages.items()}
    for each in new:
        tokens[each.direction.source] -= len(each.sources.ids)
        tokens[each.direction.target] -= len(each.targets.ids)
    return tokens


def _trained_rows(model: Model, examples: Sequence[Examples], old_rows: int) -> NDArray[np.bool_]:
    """Most of a pretrained table never occurs in a small corpus. Adam would turn those rows' faint
    gradients into full steps, and rare words would be lost, so they stay as they are.
    """
    written = np.any([each.targets.counts(len(model.vocabulary)) for each in examples], axis=0)
    new = np.arange(len(written)) >= old_rows
    return new if model.network.adapting else new | written | (not model.pretrained)
