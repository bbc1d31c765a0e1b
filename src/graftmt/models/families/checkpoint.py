"""The files of a Hugging Face checkpoint. Reading them runs no code of theirs."""

import json
import pickle
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import load_file
from torch import Tensor

from graftmt.errors import GraftError

Names = Mapping[str, Sequence[str]]  # For each of our weights, those of theirs that it stacks.

SAFE_WEIGHTS, PICKLED_WEIGHTS = "model*.safetensors", "pytorch_model*.bin"
TOKENIZER_FILES = ["tokenizer.json", "*.spm", "*.model", "vocab.json"]
SETTINGS_FILES = ["config.json", "tokenizer_config.json", "special_tokens_map.json", "README.md"]

_LICENCE = re.compile(r"\A---\n(?:(?!---\n).*\n)*?license:\s*(?:- )?['\"]?([\w.+-]+)")


@dataclass(frozen=True)
class Checkpoint:
    folder: Path
    name: str

    @cached_property
    def config(self) -> dict[str, Any]:
        return self.settings("config.json")

    @cached_property
    def weights(self) -> dict[str, Tensor]:
        if files := sorted(self.folder.glob(SAFE_WEIGHTS)):
            return {key: weight for file in files for key, weight in load_file(file).items()}
        if not (files := sorted(self.folder.glob(PICKLED_WEIGHTS))):
            raise GraftError(
                f"{self.name} has neither model.safetensors nor pytorch_model.bin. Copy its "
                "weights there, or write them with transformers' save_pretrained."
            )
        try:
            loaded = [torch.load(file, "cpu", weights_only=True) for file in files]
        except (pickle.UnpicklingError, EOFError) as error:
            raise GraftError(
                f"The pytorch_model.bin of {self.name} is damaged, or holds more than weights and "
                "so could run code. Download it again, or get a model.safetensors for it."
            ) from error
        return {key: weight for each in loaded for key, weight in each.items()}

    @property
    def licence(self) -> str | None:
        card = self.folder / "README.md"
        found = _LICENCE.match(card.read_text("utf-8", "replace")) if card.is_file() else None
        return found[1] if found else None

    def has(self, name: str) -> bool:
        return (self.folder / name).is_file()

    def read(self, name: str, *others: str) -> bytes:
        """A tokenizer's file. `others` would have done in its place."""
        if not self.has(name):
            raise GraftError(
                f"{self.name} lacks its tokenizer's file {' or '.join([*others, name])}. Copy it "
                "from the model that this one was made from, or write it with the tokenizer's "
                "save_pretrained."
            )
        return (self.folder / name).read_bytes()

    def settings(self, name: str) -> dict[str, Any]:
        return dict(json.loads(self.read(name))) if self.has(name) else {}

    def tables(self, prefix: str = "") -> tuple[Tensor, Tensor | None]:
        """The embedding, and the output layer if that differs.

        A file may keep a tied table under any of its names, and recent configs always claim tying.
        """
        parts = "shared", "encoder.embed_tokens", "decoder.embed_tokens"
        names = [*(f"{prefix}{part}.weight" for part in parts), "lm_head.weight"]
        embedding = self.weights[next(filter(self.weights.__contains__, names), names[0])]
        head = self.weights.get("lm_head.weight", embedding)
        return embedding, None if head is embedding or torch.equal(head, embedding) else head

    def special_tokens(self) -> list[str]:
        """The further ones that the tokenizer's settings list, in order."""
        for name in "special_tokens_map.json", "tokenizer_config.json":
            settings = self.settings(name)
            added = list(settings.get("added_tokens_decoder", {}).values())
            keys = "additional_special_tokens", "extra_special_tokens"
            if listed := next(filter(None, map(settings.get, keys)), added):
                return [each if isinstance(each, str) else each["content"] for each in listed]
        return []


def stacked(theirs: Mapping[str, Tensor], names: Names) -> dict[str, Tensor]:
    """Our weights, in float32 and with memory of their own."""
    return {
        name: torch.cat([theirs[part] for part in parts]).float() for name, parts in names.items()
    }


def unstacked(ours: Mapping[str, Tensor], names: Names) -> dict[str, Tensor]:
    return {
        part: share.clone() if len(parts) > 1 else share
        for name, parts in names.items()
        for part, share in zip(parts, ours[name].chunk(len(parts)), strict=True)
    }
