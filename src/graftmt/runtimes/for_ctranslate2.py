"""CTranslate2's model, built from our network. Its own converters assume tables that never grew."""

from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from graftmt.models.model import Model
from graftmt.network.layers import Linear
from graftmt.network.transformer import Stack, Transformer

_ACTIVATIONS = {"relu": "RELU", "gelu": "GELU", "gelu-tanh": "GELUTanh", "swish": "SWISH"}
_NEVER_WRITTEN = -1e4
_FEWEST_POSITIONS = 2_048


@torch.no_grad()
def write_model(model: Model, folder: Path, int8: bool = False) -> None:
    from ctranslate2.specs import Activation, TransformerSpec

    network, shape, vocabulary = model.network, model.network.shape, model.vocabulary
    spec = TransformerSpec.from_config(
        (shape.encoder_layers, shape.decoder_layers),
        shape.heads,
        pre_norm=not shape.post_norm,
        activation=Activation[_ACTIVATIONS[shape.activation]],
        layernorm_embedding=shape.embedding_norm,
        relative_attention_bias=shape.positions == "relative",
        ffn_glu=shape.gated,
        rms_norm=shape.norm == "rms",
    )
    _set_stack(spec.encoder, network.encoder)
    _set_stack(spec.decoder, network.decoder)
    spec.encoder.embeddings[0].weight = spec.decoder.embeddings.weight = _array(network.embedding)
    _set_output(spec.decoder, network, vocabulary.barred)
    spec.register_source_vocabulary(list(vocabulary.pieces))
    spec.register_target_vocabulary(list(vocabulary.pieces))
    markup, config = vocabulary.markup, spec.config
    config.bos_token = config.decoder_start_token = vocabulary.pieces[markup.start]
    config.eos_token, config.unk_token = (
        vocabulary.pieces[r] for r in (markup.end, markup.unknown)
    )
    config.layer_norm_epsilon = shape.norm_epsilon
    spec.validate()
    spec.optimize(quantization="int8" if int8 else None)
    spec.save(str(folder))


def _set_stack(spec: Any, stack: Stack) -> None:
    shape = stack.shape
    spec.scale_embeddings = shape.embedding_scale
    if stack.relative_bias is None:
        count = shape.longest if shape.positions == "learned" else _FEWEST_POSITIONS
        spec.position_encodings.encodings = _array(stack.position_table(torch.arange(count)))
    if not shape.post_norm:
        _set_norm(spec.layer_norm, stack.norm)
    if shape.embedding_norm:
        _set_norm(spec.layernorm_embedding, stack.embedding_norm)
    layers: list[Any] = list(stack.layers)
    for theirs, ours in zip(spec.layer, layers, strict=True):
        own, forward = ours.self_attention, ours.feed_forward
        blocks = [(theirs.self_attention, own, [own.query_key_value, own.output])]
        if stack.causal:
            cross = ours.cross_attention
            blocks.append((theirs.attention, cross, [cross.query, cross.key_value, cross.output]))
        for attention, block, linears in blocks:
            attention.queries_scale = shape.attention_scale
            _set_norm(attention.layer_norm, block.norm)
            for place, linear in zip(attention.linear, linears, strict=True):
                _set_linear(place, linear)
        if stack.relative_bias is not None:
            theirs.self_attention.relative_attention_bias = _array(stack.relative_bias)
            theirs.self_attention.relative_attention_max_distance = np.int32(
                shape.relative_distance
            )
        _set_norm(theirs.ffn.layer_norm, forward.norm)
        _set_linear(theirs.ffn.linear_0, forward.expand)
        _set_linear(theirs.ffn.linear_1, forward.output)
        if shape.gated:
            _set_linear(theirs.ffn.linear_0_noact, forward.gate)


def _set_output(spec: Any, network: Transformer, barred: list[int]) -> None:
    bias = np.zeros(len(network.embedding), np.float32)
    if network.output_bias is not None:
        bias += _array(network.output_bias)[:, 0]
    bias[barred] = _NEVER_WRITTEN
    spec.projection.weight, spec.projection.bias = _array(network.output_table), bias
    spec.scale_outputs = network.shape.output_scale


def _set_linear(spec: Any, linear: Linear) -> None:
    spec.weight = _array(linear.weight)
    if linear.bias is not None:
        spec.bias = _array(linear.bias)


def _set_norm(spec: Any, norm: nn.Module) -> None:
    for name, weight in norm.state_dict().items():
        setattr(spec, "gamma" if name == "weight" else "beta", _array(weight))


def _array(weight: Tensor) -> np.ndarray:
    return weight.detach().numpy()
