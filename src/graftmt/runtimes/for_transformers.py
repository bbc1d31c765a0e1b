"""Weights and settings as transformers loads them."""

from pathlib import Path

from graftmt.models.families import as_transformers
from graftmt.models.folder import save_weights
from graftmt.models.model import Model
from graftmt.runtimes.tokenizers import marks, write_json
from graftmt.settings import Search


def write_model(model: Model, folder: Path) -> None:
    (config, weights), vocabulary = as_transformers(model.network), model.vocabulary
    ids = {f"{name}_id": marks(vocabulary)[name] for name in ("eos_token", "pad_token")}
    ids["decoder_start_token_id"] = vocabulary.markup.start
    write_json(folder / "config.json", config | ids | {"vocab_size": len(vocabulary)})
    generation = {"num_beams": Search.beam, "suppress_tokens": vocabulary.barred or None}
    write_json(folder / "generation_config.json", ids | generation)
    save_weights(weights, folder / "model.safetensors", like=folder / "config.json")
