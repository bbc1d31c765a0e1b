"""The T5 family (T5, T5 v1.1, Flan-T5, mT5): its weights' names, and how it marks languages."""

import json
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from graftmt.errors import GraftError
from graftmt.languages import Direction
from graftmt.network.architecture import Architecture
from graftmt.network.transformer import Transformer
from graftmt.vocabulary.segmenters import WORD_START, TokenizersSegmenter
from graftmt.vocabulary.table import Language, Markup, Route, Vocabulary

_TASK = re.compile(r"translation_(\w+)_to_(\w+)")
_PROMPT = re.compile(r"translate (\w+) to (\w+): ?")
_LENGTH_RATIO = 1.3  # A checkpoint does not say. Its French runs longest, at about this.


def import_t5(
    folder: Path, config: Mapping[str, Any], weights: Mapping[str, Tensor]
) -> tuple[Transformer, Vocabulary]:
    shape = _architecture(config, weights)
    network = Transformer.from_weights(shape, _renamed(weights, shape))
    return network, _vocabulary(folder, config, len(network.embedding))


def _architecture(config: Mapping[str, Any], weights: Mapping[str, Tensor]) -> Architecture:
    feed_forward = config.get("feed_forward_proj", "relu")
    if feed_forward not in ("relu", "gated-gelu"):
        raise GraftError(
            f"This T5 has a '{feed_forward}' feed-forward layer. Use one with relu or gated-gelu."
        )
    # Recent configs always claim a tied head, so the tensors decide.
    head = weights.get("lm_head.weight")
    tied = head is None or torch.equal(head, weights["shared.weight"])
    rescaled = config["model_type"] == "t5" and config.get(
        "scale_decoder_outputs", config.get("tie_word_embeddings", True)
    )
    return Architecture(
        width=config["d_model"],
        heads=config["num_heads"],
        head_width=config["d_kv"],
        feed_forward=config["d_ff"],
        encoder_layers=config["num_layers"],
        decoder_layers=config.get("num_decoder_layers") or config["num_layers"],
        embedding_scale=1.0,
        attention_scale=1.0,
        output_scale=config["d_model"] ** -0.5 if rescaled else 1.0,
        norm="rms",
        norm_epsilon=config.get("layer_norm_epsilon", 1e-6),
        activation="relu" if feed_forward == "relu" else "gelu-tanh",
        gated=feed_forward != "relu",
        positions="relative",
        relative_buckets=config.get("relative_attention_num_buckets", 32),
        relative_distance=config.get("relative_attention_max_distance", 128),
        tied_output=tied,
    )


def _renamed(weights: Mapping[str, Tensor], shape: Architecture) -> dict[str, Tensor]:
    """Our weights, each the concatenation of one or more of T5's."""
    expanders = {"expand": ["wi_0"], "gate": ["wi_1"]} if shape.gated else {"expand": ["wi"]}
    blocks = {
        "self_attention": ("SelfAttention", {"query_key_value": [*"qkv"], "output": ["o"]}),
        "cross_attention": (
            "EncDecAttention",
            {"query": ["q"], "key_value": [*"kv"], "output": ["o"]},
        ),
        "feed_forward": ("DenseReluDense", {**expanders, "output": ["wo"]}),
    }
    names = {"embedding": ["shared"]} | ({} if shape.tied_output else {"head": ["lm_head"]})
    for stack, layers in (("encoder", shape.encoder_layers), ("decoder", shape.decoder_layers)):
        first_attention = f"{stack}.block.0.layer.0.SelfAttention"
        names[f"{stack}.relative_bias"] = [f"{first_attention}.relative_attention_bias"]
        names[f"{stack}.norm.weight"] = [f"{stack}.final_layer_norm"]
        present = [block for block in blocks if stack == "decoder" or block != "cross_attention"]
        for layer in range(layers):
            for place, block in enumerate(present):
                ours = f"{stack}.layers.{layer}.{block}"
                theirs = f"{stack}.block.{layer}.layer.{place}"
                module, matrices = blocks[block]
                names[f"{ours}.norm.weight"] = [f"{theirs}.layer_norm"]
                for matrix, parts in matrices.items():
                    names[f"{ours}.{matrix}.weight"] = [f"{theirs}.{module}.{p}" for p in parts]
    return {
        name: torch.cat([weights[f"{part}.weight"] for part in parts]).float()
        for name, parts in names.items()
    }


def _vocabulary(folder: Path, config: Mapping[str, Any], size: int) -> Vocabulary:
    if not (folder / "tokenizer.json").is_file():
        raise GraftError(
            f"{folder} has no tokenizer.json. Load its tokenizer with transformers' AutoTokenizer, "
            "and write the file with save_pretrained."
        )
    tokenizer = json.loads((folder / "tokenizer.json").read_bytes())
    tokenizer["truncation"] = tokenizer["padding"] = None  # A saved setting would cut long text.
    named = {row: piece for row, (piece, _) in enumerate(tokenizer["model"]["vocab"])}
    named |= {token["id"]: token["content"] for token in tokenizer["added_tokens"]}
    pieces = tuple(named.get(row, f"<spare_{row}>") for row in range(size))
    special = {token["id"] for token in tokenizer["added_tokens"] if token["special"]}

    segmenter = TokenizersSegmenter(json.dumps(tokenizer).encode())
    languages, routes = {}, {}
    route = Route(size, np.arange(size, dtype=np.int32), _LENGTH_RATIO)
    for task, parameters in (config.get("task_specific_params") or {}).items():
        codes, names = _TASK.fullmatch(task), _PROMPT.fullmatch(parameters.get("prefix", ""))
        if codes and names:
            direction = Direction.parse(":".join(codes.groups()))
            routes[direction] = route
            # T5's tag for a language is its name in English.
            for language, name in zip(direction, segmenter.split(names.groups()), strict=True):
                languages[language] = Language("imported", tuple(map(pieces.index, name)))

    prompt = (f"{WORD_START}translate", "{source}", f"{WORD_START}to", "{target}", ":")
    return Vocabulary(
        pieces=pieces,
        controls=frozenset(special | set(range(size)) - set(named)),
        markup=Markup(
            start=config.get("decoder_start_token_id", 0),
            end=config.get("eos_token_id", 1),
            unknown=tokenizer["model"]["unk_id"],
            prompt=prompt if routes else ("{target}",),
        ),
        segmenters={"imported": segmenter},
        languages=languages,
        routes=routes,
    )
