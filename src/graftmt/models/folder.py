"""A model's folder. docs/models.md describes the format."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Any

from safetensors.torch import load_file, save_file

from graftmt.errors import GraftError
from graftmt.models.model import Model
from graftmt.network.architecture import Architecture
from graftmt.network.transformer import Transformer
from graftmt.vocabulary.storage import load_vocabulary, save_vocabulary

FORMAT_VERSION = 1
MANIFEST = "graftmt.json"
_WEIGHTS = "weights.safetensors"


def save_model(model: Model, folder: Path) -> None:
    save_vocabulary(model.vocabulary, folder)
    save_file(model.network.state_dict(), folder / _WEIGHTS)
    manifest = {
        "format_version": FORMAT_VERSION,
        "family": model.family,
        "architecture": asdict(model.network.shape),
        "history": model.history,
    }
    (folder / MANIFEST).write_text(json.dumps(manifest, indent=2) + "\n", "utf-8")
    # safetensors writes for the owner alone, and a model is often served by another account.
    (folder / _WEIGHTS).chmod((folder / MANIFEST).stat().st_mode)


def read_manifest(folder: Path) -> dict[str, Any]:
    manifest: dict[str, Any] = json.loads((folder / MANIFEST).read_bytes())
    if manifest["format_version"] > FORMAT_VERSION:
        raise GraftError(
            f"{folder} has format version {manifest['format_version']}, and this graftmt reads "
            f"up to {FORMAT_VERSION}. Upgrade graftmt."
        )
    return manifest


def load_model(folder: Path) -> Model:
    manifest = read_manifest(folder)
    shape = Architecture(**manifest["architecture"])
    network = Transformer.from_weights(shape, load_file(folder / _WEIGHTS))
    vocabulary = load_vocabulary(folder)
    if len(vocabulary) != len(network.embedding):
        raise ValueError("the vocabulary and the weights differ in size")
    return Model(network, vocabulary, manifest["family"], tuple(manifest["history"]))
