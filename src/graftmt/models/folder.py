"""A model's folder. docs/models.md describes the format."""

import json
from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any

from safetensors.torch import load_file, save_file
from torch import Tensor

from graftmt.errors import GraftError
from graftmt.languages import Direction
from graftmt.models.cascade import Cascade, Leg
from graftmt.models.model import Model
from graftmt.network.adapters import Adapter
from graftmt.network.architecture import Architecture
from graftmt.network.transformer import Transformer
from graftmt.vocabulary.storage import load_vocabulary, save_vocabulary

FORMAT_VERSION = 1
MANIFEST = "graftmt.json"
_WEIGHTS, _FISHER = "weights.safetensors", "fisher.safetensors"
_ADAPTER, _REVERSE = "adapter-{}.safetensors", "reverse"
_FIRST, _SECOND = "first", "second"


def save_model(model: Model, folder: Path) -> None:
    save_vocabulary(model.vocabulary, folder)
    files: dict[str, Mapping[str, Tensor]] = {_WEIGHTS: model.network.state_dict()}
    manifest: dict[str, Any] = {
        "family": model.family,
        "architecture": asdict(model.network.shape),
        "history": model.history,
    }
    for number, adapter in enumerate(model.adapters, 1):
        manifest.setdefault("adapters", []).append(list(map(str, adapter.directions)))
        files[_ADAPTER.format(number)] = adapter.factors
    if model.fisher:
        manifest["fisher"], files[_FISHER] = True, model.fisher
    if model.reverse:
        manifest["reverse"] = True
        save_model(model.reverse, folder / _REVERSE)
    _write_manifest(folder, manifest)
    for name, weights in files.items():
        save_weights(weights, folder / name, like=folder / MANIFEST)


def save_weights(weights: Mapping[str, Tensor], path: Path, like: Path) -> None:
    save_file({name: each.contiguous() for name, each in weights.items()}, path, {"format": "pt"})
    # safetensors writes for the owner alone, and a model is often served by another account.
    path.chmod(like.stat().st_mode)


def save_cascade(cascade: Cascade, folder: Path) -> None:
    """Each leg is a model's folder. One model that is both legs is stored once."""
    first, second = cascade.first, cascade.second
    save_model(first.model, folder / _FIRST)
    if second.model is not first.model:
        save_model(second.model, folder / _SECOND)
    legs = {
        "first": str(first.direction),
        "second": str(second.direction),
        "one_model": second.model is first.model,
        "alpha": cascade.alpha,
    }
    _write_manifest(folder, {"cascade": legs, "history": cascade.history})


def read_manifest(folder: Path) -> dict[str, Any]:
    manifest: dict[str, Any] = json.loads((folder / MANIFEST).read_bytes())
    if manifest["format_version"] > FORMAT_VERSION:
        raise GraftError(
            f"{folder} has format version {manifest['format_version']}, and this graftmt reads "
            f"up to {FORMAT_VERSION}. Upgrade graftmt."
        )
    return manifest


def load_folder(folder: Path) -> Model | Cascade:
    manifest = read_manifest(folder)
    if (legs := manifest.get("cascade")) is None:
        return load_model(folder)
    first = load_model(folder / _FIRST)
    second = first if legs["one_model"] else load_model(folder / _SECOND)
    both = Leg(first, _direction(legs["first"])), Leg(second, _direction(legs["second"]))
    if any(leg.direction not in leg.model.vocabulary.routes for leg in both):
        raise ValueError("a leg lacks its direction")
    return Cascade(*both, legs["alpha"], tuple(manifest["history"]))


def load_model(folder: Path) -> Model:
    manifest = read_manifest(folder)
    shape = Architecture(**manifest["architecture"])
    network = Transformer.from_weights(shape, load_file(folder / _WEIGHTS))
    vocabulary = load_vocabulary(folder)
    if len(vocabulary) != len(network.embedding):
        raise ValueError("the vocabulary and the weights differ in size")
    adapters = tuple(
        Adapter(
            tuple(map(_direction, directions)),
            load_file(folder / _ADAPTER.format(number)),
        )
        for number, directions in enumerate(manifest.get("adapters", ()), 1)
    )
    return Model(
        network,
        vocabulary,
        manifest["family"],
        tuple(manifest["history"]),
        adapters,
        reverse=load_model(folder / _REVERSE) if manifest.get("reverse") else None,
        fisher=load_file(folder / _FISHER) if manifest.get("fisher") else None,
    )


def _write_manifest(folder: Path, entries: Mapping[str, Any]) -> None:
    manifest = {"format_version": FORMAT_VERSION, **entries}
    (folder / MANIFEST).write_text(json.dumps(manifest, indent=2) + "\n", "utf-8")


def _direction(name: str) -> Direction:
    return Direction(*name.split(":"))
