"""The pretrained families. Each is a map of weight names, and a way of marking languages."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from torch import Tensor

from graftmt.errors import GraftError
from graftmt.languages import Direction
from graftmt.models.families import bart, t5
from graftmt.models.families.checkpoint import Checkpoint
from graftmt.models.families.conventions import Conventions
from graftmt.models.families.marian import marian
from graftmt.models.families.tagged import m2m_100, mbart
from graftmt.models.model import Model
from graftmt.network.transformer import Transformer


class Family(NamedTuple):
    network: Callable[[Checkpoint], Transformer]
    conventions: Callable[[Checkpoint], Conventions]


_FAMILIES = {  # By the config's model_type.
    "marian": Family(bart.read_network, marian),
    "m2m_100": Family(bart.read_network, m2m_100),
    "mbart": Family(bart.read_network, mbart),
    "t5": Family(t5.read_network, t5.conventions),
    "mt5": Family(t5.read_network, t5.conventions),
}


def family_of(checkpoint: Checkpoint) -> str:
    family = str(checkpoint.config.get("model_type"))
    if family not in _FAMILIES:
        raise GraftError(
            f"{checkpoint.name} is a model of type '{family}', which graftmt cannot import. Use "
            f"one of type {', '.join(_FAMILIES)}, such as Helsinki-NLP/opus-mt-en-de, "
            "facebook/nllb-200-distilled-600M or google-t5/t5-small."
        )
    return family


def import_model(checkpoint: Checkpoint, directions: Sequence[Direction] = ()) -> Model:
    """With the `directions` that the user names, or else with those that the checkpoint does."""
    family = family_of(checkpoint)
    conventions = _FAMILIES[family].conventions(
        checkpoint
    )  # Its faults show before the weights load.
    network = _FAMILIES[family].network(checkpoint)
    vocabulary = conventions.vocabulary(len(network.embedding), directions)
    event = {"command": "import", "model": checkpoint.name, "licence": checkpoint.licence}
    return Model(network, vocabulary, family, (event,))


def as_transformers(network: Transformer) -> tuple[dict[str, Any], dict[str, Tensor]]:
    """The config and weights of the stock class that computes the same."""
    write = t5.write_network if network.shape.positions == "relative" else bart.write_network
    return write(network)
