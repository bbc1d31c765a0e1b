"""T5, T5 v1.1, Flan-T5, mT5 and MADLAD: their network, and how each marks languages."""

import re
from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor

from graftmt.errors import GraftError
from graftmt.languages import Direction, directions_between, english_name, plain_tags
from graftmt.models.families.checkpoint import Checkpoint, Names, stacked, unstacked
from graftmt.models.families.conventions import IMPORTED, Conventions, Tokenizer
from graftmt.network.architecture import Architecture
from graftmt.network.transformer import Transformer
from graftmt.vocabulary.segmenters import WORD_START, SentencePieceSegmenter
from graftmt.vocabulary.table import Language, Markup

_TASK = re.compile(r"translation_(\w+)_to_(\w+)")
_PROMPT = re.compile(r"translate (\w+) to (\w+): ?")
_INSTRUCTION = (f"{WORD_START}translate", "{source}", f"{WORD_START}to", "{target}", ":")
_MADLAD_TAG = re.compile(r"<2[a-z][\w-]*>")  # Those in capitals name regions.


def read_network(checkpoint: Checkpoint) -> Transformer:
    embedding, head = checkpoint.tables()
    shape = _architecture(checkpoint.config, tied=head is None)
    tables = {"embedding": embedding, "head": head}
    ours = {name: t.to(torch.float32, copy=True) for name, t in tables.items() if t is not None}
    return Transformer.from_weights(shape, ours | stacked(checkpoint.weights, _names(shape)))


def write_network(network: Transformer) -> tuple[dict[str, Any], dict[str, Tensor]]:
    """transformers' config and weights."""
    shape, ours = network.shape, network.state_dict()
    theirs = unstacked(ours, _names(shape)) | {"shared.weight": ours["embedding"]}
    # To transformers, a tied output layer and a scaled one are the same thing.
    tied = shape.tied_output and shape.output_scale != 1
    if not tied:
        theirs["lm_head.weight"] = network.output_table.detach() * shape.output_scale
    config = {
        "model_type": "t5",
        "architectures": ["T5ForConditionalGeneration"],
        "d_model": shape.width,
        "num_heads": shape.heads,
        "d_kv": shape.head_width,
        "d_ff": shape.feed_forward,
        "num_layers": shape.encoder_layers,
        "num_decoder_layers": shape.decoder_layers,
        "layer_norm_epsilon": shape.norm_epsilon,
        "feed_forward_proj": "gated-gelu" if shape.gated else "relu",
        "relative_attention_num_buckets": shape.relative_buckets,
        "relative_attention_max_distance": shape.relative_distance,
        "tie_word_embeddings": tied,
    }
    return config, theirs


def conventions(checkpoint: Checkpoint) -> Conventions:
    config, tokenizer = checkpoint.config, _tokenizer(checkpoint)
    split, rows = tokenizer.segmenters[IMPORTED].split, tokenizer.rows(bool)

    def markup(*prompt: str) -> Markup:
        start, end = config.get("decoder_start_token_id") or 0, config.get("eos_token_id", 1)
        return Markup(start, end, tokenizer.unknown, prompt)

    def called(name: str | None) -> Language | None:
        """T5's tag for a language is its name in English."""
        return Language(IMPORTED, tuple(map(rows.__getitem__, split([name])[0]))) if name else None

    if tags := tokenizer.rows(_MADLAD_TAG.fullmatch):
        marked = {tag: Language(IMPORTED, (tags[code],)) for tag, code in plain_tags(tags).items()}
        before = split([next(iter(tags))])[0][:-1]  # Its tokenizer may start a word before the tag.
        every = directions_between(marked, marked)
        return Conventions(tokenizer, markup(*before, "{target}"), marked, every, tags.values())
    names: dict[str, str] = {}
    directions = []
    for task, parameters in (config.get("task_specific_params") or {}).items():
        codes, prompt = _TASK.fullmatch(task), _PROMPT.fullmatch(parameters.get("prefix", ""))
        if codes and prompt:
            directions.append(Direction.parse(":".join(codes.groups())))
            names |= dict(zip(directions[-1], prompt.groups(), strict=True))
    if not directions:
        unmarked = Language(IMPORTED, ())
        return Conventions(tokenizer, markup("{target}"), {}, [], stranger=lambda *_: unmarked)
    languages = {tag: language for tag, name in names.items() if (language := called(name))}
    return Conventions(
        tokenizer,
        markup(*_INSTRUCTION),
        languages,
        directions,
        stranger=lambda tag, _: called(english_name(tag)),
    )


def _tokenizer(checkpoint: Checkpoint) -> Tokenizer:
    if checkpoint.has("tokenizer.json"):
        return Tokenizer.of_json(checkpoint.read("tokenizer.json"))
    segmenter = SentencePieceSegmenter(checkpoint.read("spiece.model", "tokenizer.json"))
    pieces, ordinary = dict(enumerate(segmenter.table())), set(segmenter.pieces())
    special = {row for row, piece in pieces.items() if piece not in ordinary}
    return Tokenizer(pieces, special, segmenter.table().index("<unk>"), {IMPORTED: segmenter})


def _architecture(config: Mapping[str, Any], tied: bool) -> Architecture:
    feed_forward = config.get("feed_forward_proj", "relu")
    if feed_forward not in ("relu", "gated-gelu"):
        raise GraftError(
            f"This T5 has a '{feed_forward}' feed-forward layer. Use one with relu or gated-gelu."
        )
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


def _names(shape: Architecture) -> Names:
    expanders = {"expand": ["wi_0"], "gate": ["wi_1"]} if shape.gated else {"expand": ["wi"]}
    blocks = {
        "self_attention": ("SelfAttention", {"query_key_value": [*"qkv"], "output": ["o"]}),
        "cross_attention": (
            "EncDecAttention",
            {"query": ["q"], "key_value": [*"kv"], "output": ["o"]},
        ),
        "feed_forward": ("DenseReluDense", {**expanders, "output": ["wo"]}),
    }
    names = {}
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
    return {name: [f"{part}.weight" for part in parts] for name, parts in names.items()}
