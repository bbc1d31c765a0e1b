"""Opening whatever a user names as a model: our folder, a Hugging Face folder, or a hub name."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from safetensors import SafetensorError

from graftmt.errors import GraftError
from graftmt.languages import Direction, find_direction
from graftmt.models.cascade import Cascade
from graftmt.models.families import family_of, import_model
from graftmt.models.families.checkpoint import (
    PICKLED_WEIGHTS,
    SAFE_WEIGHTS,
    SETTINGS_FILES,
    TOKENIZER_FILES,
    Checkpoint,
)
from graftmt.models.folder import MANIFEST, load_folder
from graftmt.models.model import Model

EXPORT_INDEX = "directions.json"  # Which every export holds.

_HUB_NAME = re.compile(r"(\w[\w.-]*/)?\w[\w.-]*", re.ASCII)
_WITH_DIRECTIONS = re.compile(r"(.+)@([^@/\\]+:[^@/\\]+)")


def open_model(name: str | Path) -> Model:
    """A single model, which a cascade is not."""
    if isinstance(model := open_any(name), Cascade):
        raise GraftError(
            f"{name} is a cascade of two models, and this needs a single one. Distil it into one: "
            f"graftmt train --teacher {name} --text {model.direction.source}=PATH --out DIR"
        )
    return model


def open_any(name: str | Path) -> Model | Cascade:
    """`NAME@fr:en,es:en` is the model NAME with just those directions."""
    name, directions = split_name(name)
    folder, label = Path(name).expanduser(), str(name)
    if folder.exists():
        label = folder.resolve().name
    else:
        folder = _download(name)
    try:
        if (folder / MANIFEST).is_file():
            return _narrowed(load_folder(folder), directions)
        if (folder / EXPORT_INDEX).is_file():
            raise GraftError(f"{name} is an export. Name the graftmt folder that it was made from.")
        if (folder / "config.json").is_file():
            return import_model(Checkpoint(folder, label), directions)
    except (OSError, SafetensorError, LookupError, TypeError, ValueError, RuntimeError) as error:
        raise GraftError(
            f"The model {name} is damaged or incomplete ({type(error).__name__}: {error}). "
            "Copy or download it again."
        ) from error
    raise GraftError(
        f"{name} is not a model's folder: it holds neither {MANIFEST} nor config.json. "
        "Name a folder that graftmt or transformers wrote, or a model on the Hugging Face hub."
    )


def split_name(name: str | Path) -> tuple[str | Path, list[Direction]]:
    """The folder or hub name, and any directions that follow it."""
    found = _WITH_DIRECTIONS.fullmatch(str(name))
    if not found or Path(name).expanduser().exists():
        return name, []
    return found[1], [Direction.parse(each) for each in found[2].split(",")]


def _narrowed(model: Model | Cascade, wanted: Sequence[Direction]) -> Model | Cascade:
    directions = [find_direction(each, model.directions) for each in wanted]
    if not directions or isinstance(model, Cascade):
        return model
    routes = {each: model.vocabulary.routes[each] for each in directions}
    adapters = tuple(each for each in model.adapters if routes.keys() & each.directions)
    return replace(model, vocabulary=replace(model.vocabulary, routes=routes), adapters=adapters)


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

    def fetch(local: bool) -> Path:
        """Weights come last, so that a folder which has them has the rest."""
        for patterns in [*SETTINGS_FILES, *TOKENIZER_FILES], [SAFE_WEIGHTS], [PICKLED_WEIGHTS]:
            folder = Path(snapshot_download(name, allow_patterns=patterns, local_files_only=local))
            if _is_whole(folder):
                break
        return folder

    try:
        with suppress(OSError):  # A model that is already here opens without the network.
            if _is_whole(cached := fetch(local=True)):
                return cached
        # The config comes first, so that a model of no use is refused before its weights come.
        family_of(Checkpoint(Path(hf_hub_download(name, "config.json")).parent, name))
        return fetch(local=False)
    except (OSError, ValueError) as error:
        raise GraftError(
            f"There is no folder {name}, and the hub gave no model of that name "
            f"({type(error).__name__}). {remedy} A first download needs the network."
        ) from error


def _is_whole(folder: Path) -> bool:
    """Whether it has a tokenizer, and every shard of its weights."""
    shards = list(folder.glob(SAFE_WEIGHTS)) or list(folder.glob(PICKLED_WEIGHTS))
    count = re.search(r"-of-(\d+)", shards[0].name) if shards else None
    tokenizer = any(any(folder.glob(pattern)) for pattern in TOKENIZER_FILES)
    return tokenizer and len(shards) >= (int(count[1]) if count else 1)
