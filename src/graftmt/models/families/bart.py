"""The network of Marian, M2M-100, NLLB and mBART, which transformers names alike."""

from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from graftmt.errors import GraftError
from graftmt.models.families.checkpoint import Checkpoint, Names, stacked, unstacked
from graftmt.network.architecture import Activation, Architecture
from graftmt.network.transformer import Transformer

_ACTIVATIONS: dict[str, Activation] = {
    "relu": "relu",
    "gelu": "gelu",
    "gelu_new": "gelu-tanh",
    "swish": "swish",
    "silu": "swish",
}
_TYPES: dict[str, tuple[str, dict[str, Any]]] = {  # transformers' class, and what it always has.
    "marian": ("MarianMTModel", {"positions": "marian", "post_norm": True}),
    "m2m_100": ("M2M100ForConditionalGeneration", {"positions": "sinusoid"}),
    "mbart": ("MBartForConditionalGeneration", {"positions": "learned", "embedding_norm": True}),
}
_STACKS = ("encoder", "decoder")
_UNUSED_POSITIONS = 2  # At the start of a learned table.


def read_network(checkpoint: Checkpoint) -> Transformer:
    config, theirs = checkpoint.config, checkpoint.weights
    _check(checkpoint)
    (embedding, head), bias = checkpoint.tables("model."), theirs.get("final_logits_bias")
    width, heads = config["d_model"], config["encoder_attention_heads"]
    shape = Architecture(
        width=width,
        heads=heads,
        head_width=width // heads,
        feed_forward=config["encoder_ffn_dim"],
        encoder_layers=config["encoder_layers"],
        decoder_layers=config["decoder_layers"],
        embedding_scale=width**0.5 if config.get("scale_embedding") else 1.0,
        attention_scale=(width // heads) ** -0.5,
        biases=True,
        activation=_ACTIVATIONS[config["activation_function"]],
        longest=config["max_position_embeddings"],
        tied_output=head is None,
        output_bias=bias is not None and bool(bias.any()),
        **_TYPES[config["model_type"]][1],
    )
    ours = stacked(theirs, _names(shape))
    tables = {
        "embedding": embedding,
        "head": head,
        "output_bias": bias.T if bias is not None and shape.output_bias else None,
    }
    for stack in _STACKS if shape.positions == "learned" else ():
        tables[f"{stack}.positions"] = theirs[_positions(stack)][_UNUSED_POSITIONS:]
    ours |= {name: t.to(torch.float32, copy=True) for name, t in tables.items() if t is not None}
    return Transformer.from_weights(shape, ours)


def write_network(network: Transformer) -> tuple[dict[str, Any], dict[str, Tensor]]:
    """transformers' config and weights. Where we have no biases, theirs are zero."""
    shape, ours = network.shape, network.state_dict()
    kind = next(kind for kind, (_, own) in _TYPES.items() if own["positions"] == shape.positions)
    for name, linear in network.linears.items():
        ours.setdefault(f"{name}.bias", torch.zeros(len(linear.weight)))
    theirs = unstacked(ours, _names(shape)) | {"model.shared.weight": ours["embedding"]}
    if not shape.tied_output:
        theirs["lm_head.weight"] = ours["head"]
        theirs |= {f"model.{s}.embed_tokens.weight": ours["embedding"].clone() for s in _STACKS}
    if kind != "m2m_100":
        bias = ours.get("output_bias", torch.zeros(len(ours["embedding"]), 1))
        theirs["final_logits_bias"] = bias.reshape(1, -1)
    for stack in _STACKS if shape.positions == "learned" else ():
        table = ours[f"{stack}.positions"]
        theirs[_positions(stack)] = functional.pad(table, (0, 0, _UNUSED_POSITIONS, 0))
    sizes = {"attention_heads": shape.heads, "ffn_dim": shape.feed_forward, "layerdrop": 0.0}
    config = {
        "model_type": kind,
        "architectures": [_TYPES[kind][0]],
        "d_model": shape.width,
        "encoder_layers": shape.encoder_layers,
        "decoder_layers": shape.decoder_layers,
        **{f"{stack}_{key}": size for stack in _STACKS for key, size in sizes.items()},
        "activation_function": next(k for k, v in _ACTIVATIONS.items() if v == shape.activation),
        "scale_embedding": shape.embedding_scale != 1,
        "max_position_embeddings": shape.longest,
        "tie_word_embeddings": shape.tied_output,
        "forced_eos_token_id": None,
    }
    return config, theirs


def _check(checkpoint: Checkpoint) -> None:
    config, fault = checkpoint.config, None
    if config["activation_function"] not in _ACTIVATIONS:
        fault = f"the activation {config['activation_function']}"
    if any(
        config[f"encoder_{k}"] != config[f"decoder_{k}"] for k in ("attention_heads", "ffn_dim")
    ):
        fault = "layers of one size in its encoder, and of another in its decoder"
    if config.get("share_encoder_decoder_embeddings") is False:
        fault = "one vocabulary for its source, and another for its target"
    if fault:
        raise GraftError(
            f"{checkpoint.name} has {fault}, which graftmt cannot run. Use another model."
        )


def _names(shape: Architecture) -> Names:
    query, key, value = "q_proj", "k_proj", "v_proj"
    attention = {
        "self_attention": ("self_attn", {"query_key_value": [query, key, value]}),
        "cross_attention": ("encoder_attn", {"query": [query], "key_value": [key, value]}),
    }
    modules: dict[str, list[str]] = {}
    for stack, layers in zip(_STACKS, (shape.encoder_layers, shape.decoder_layers), strict=True):
        if not shape.post_norm:
            modules[f"{stack}.norm"] = [f"model.{stack}.layer_norm"]
        if shape.embedding_norm:
            modules[f"{stack}.embedding_norm"] = [f"model.{stack}.layernorm_embedding"]
        layer = {
            "feed_forward.norm": ["final_layer_norm"],
            "feed_forward.expand": ["fc1"],
            "feed_forward.output": ["fc2"],
        }
        for block in attention if stack == "decoder" else ["self_attention"]:
            module, matrices = attention[block]
            layer[f"{block}.norm"] = [f"{module}_layer_norm"]
            for matrix, parts in (matrices | {"output": ["out_proj"]}).items():
                layer[f"{block}.{matrix}"] = [f"{module}.{part}" for part in parts]
        for place in (f"{stack}.layers.{number}" for number in range(layers)):
            for name, parts in layer.items():
                modules[f"{place}.{name}"] = [f"model.{place}.{part}" for part in parts]
    return {
        f"{name}.{kind}": [f"{part}.{kind}" for part in parts]
        for name, parts in modules.items()
        for kind in ("weight", "bias")
    }


def _positions(stack: str) -> str:
    return f"model.{stack}.embed_positions.weight"
