"""Opening whatever a user names as a model: our folder, a Hugging Face folder, or a hub name."""

import json
import re
from contextlib import suppress
from pathlib import Path

from safetensors import SafetensorError
from safetensors.torch import load_file

from graftmt.errors import GraftError
from graftmt.models.cascade import Cascade
from graftmt.models.folder import MANIFEST, load_folder
from graftmt.models.model import Model
from graftmt.models.t5 import import_t5

_IMPORTERS = {"t5": import_t5, "mt5": import_t5}  # By the config's model_type.
_HUB_NAME = re.compile(r"(\w[\w.-]*/)?\w[\w.-]*", re.ASCII)
_WEIGHT_FILES = "model*.safetensors"
_FILES = ["config.json", "tokenizer.json", _WEIGHT_FILES]


def open_model(name: str | Path) -> Model:
    """A single model, which a cascade is not."""
    if isinstance(model := open_any(name), Cascade):
        raise GraftError(
            f"{name} is a cascade of two models, and this needs a single one. Distil it into one: "
            f"graftmt train --teacher {name} --text {model.direction.source}=PATH --out DIR"
        )
    return model


def open_any(name: str | Path) -> Model | Cascade:
    folder = Path(name).expanduser()
    if not folder.exists():
        folder = _download(name)
    try:
        if (folder / MANIFEST).is_file():
            return load_folder(folder)
        if (folder / "config.json").is_file():
            return _import(folder, str(name) if not Path(name).exists() else folder.resolve().name)
    except (OSError, SafetensorError, LookupError, TypeError, ValueError, RuntimeError) as error:
        raise GraftError(
            f"The model {name} is damaged or incomplete ({type(error).__name__}: {error}). "
            "Copy or download it again."
        ) from error
    raise GraftError(
        f"{name} is not a model's folder: it holds neither {MANIFEST} nor config.json. "
        "Name a folder that graftmt or transformers wrote, or a model on the Hugging Face hub."
    )


def _import(folder: Path, name: str) -> Model:
    config = json.loads((folder / "config.json").read_bytes())
    family = _family(config, name)
    files = sorted(folder.glob(_WEIGHT_FILES))
    if not files:
        raise GraftError(
            f"{name} has no model.safetensors. Load it with transformers, and write the file "
            "with save_pretrained."
        )
    weights = {key: weight for file in files for key, weight in load_file(file).items()}
    network, vocabulary = _IMPORTERS[family](folder, config, weights)
    return Model(network, vocabulary, family, ({"command": "import", "model": name},))


def _family(config: dict[str, object], name: str | Path) -> str:
    family = str(config.get("model_type"))
    if family not in _IMPORTERS:
        raise GraftError(
            f"{name} is a model of type '{family}', which graftmt cannot import. "
            f"Use one of type {' or '.join(_IMPORTERS)}, such as google-t5/t5-small."
        )
    return family


def _download(name: str | Path) -> Path:
    path = Path(name)
    if path.with_name(f"{path.name}.partial").exists():
        raise GraftError(f"{name} is not finished. Run the command that makes it again, to resume.")
    remedy = "Check the path, or name a model on the Hugging Face hub, such as google-t5/t5-small."
    if isinstance(name, Path) or not _HUB_NAME.fullmatch(name):
        raise GraftError(f"There is no folder {name}. {remedy}")

    from huggingface_hub import constants, hf_hub_download, snapshot_download

    # People set a huge timeout to mean none, and one of over 24 days overflows the HTTP client.
    constants.HF_HUB_ETAG_TIMEOUT = min(constants.HF_HUB_ETAG_TIMEOUT, 86_400)
    try:
        with suppress(OSError):  # A model that is already here opens without the network.
            cached = Path(snapshot_download(name, allow_patterns=_FILES, local_files_only=True))
            if all(any(cached.glob(pattern)) for pattern in _FILES):
                return cached
        # The config comes first, so that a model of no use is refused before its weights come.
        _family(json.loads(Path(hf_hub_download(name, "config.json")).read_bytes()), name)
        return Path(snapshot_download(name, allow_patterns=_FILES))
    except (OSError, ValueError) as error:
        raise GraftError(
            f"There is no folder {name}, and the hub gave no model of that name "
            f"({type(error).__name__}). {remedy} A first download needs the network."
        ) from error
