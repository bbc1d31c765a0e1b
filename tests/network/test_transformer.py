import numpy as np
import pytest
import torch
from support import (
    PAIR,
    STOCK,
    forced_logits,
    random_model,
    random_sentences,
    relative_error,
    their_logits,
)

from graftmt.network.architecture import PRESETS
from graftmt.network.dropout import Dropout
from graftmt.network.quantized import Int8Linear, int8_pays
from graftmt.network.transformer import Transformer


def as_m2m100(network):
    from transformers import M2M100Config, M2M100ForConditionalGeneration

    shape = network.shape
    sizes = {"layers": 2, "attention_heads": shape.heads, "ffn_dim": shape.feed_forward}
    sizes = {f"{stack}_{key}": n for stack in ("encoder", "decoder") for key, n in sizes.items()}
    config = M2M100Config(vocab_size=len(network.embedding), d_model=shape.width, **sizes)
    oracle = M2M100ForConditionalGeneration(config)  # Its biases start at zero.
    oracle.model.shared.weight.data.copy_(network.embedding)

    def copy_block(ours, norm, matrices, *linears):
        norm.load_state_dict(ours.norm.state_dict())
        rows = torch.cat([matrix.weight for matrix in matrices])
        for linear, part in zip(linears[:-1], rows.chunk(len(linears) - 1), strict=True):
            linear.weight.data.copy_(part)
        linears[-1].weight.data.copy_(ours.output.weight)

    def projections(attention):
        return attention.q_proj, attention.k_proj, attention.v_proj, attention.out_proj

    for name in "encoder", "decoder":
        stack, their_stack = getattr(network, name), getattr(oracle.model, name)
        their_stack.layer_norm.load_state_dict(stack.norm.state_dict())
        for ours, theirs in zip(stack.layers, their_stack.layers, strict=True):
            own, feed = ours.self_attention, ours.feed_forward
            norm = theirs.self_attn_layer_norm
            copy_block(own, norm, [own.query_key_value], *projections(theirs.self_attn))
            copy_block(feed, theirs.final_layer_norm, [feed.expand], theirs.fc1, theirs.fc2)
            if name == "decoder":
                cross, norm = ours.cross_attention, theirs.encoder_attn_layer_norm
                matrices = [cross.query, cross.key_value]
                copy_block(cross, norm, matrices, *projections(theirs.encoder_attn))
    return oracle


def test_presets_are_exactly_m2m100():
    model = random_model(STOCK)
    sources = model.vocabulary.encoder_inputs(random_sentences(model, 9, seed=1), PAIR)
    targets = model.vocabulary.decoder_inputs(random_sentences(model, 9, seed=2), PAIR)
    theirs = their_logits(as_m2m100(model.network), sources, targets)
    assert relative_error(forced_logits(model, sources, targets), theirs) < 1e-5


def test_tiny_stays_under_three_million_parameters():
    tiny = PRESETS["tiny"]
    network = Transformer(tiny.architecture, tiny.most_pieces + 500)  # With single characters.
    assert sum(weight.numel() for weight in network.parameters()) <= 3_000_000


def test_dropout_keeps_the_mean_and_follows_its_seed():
    ones = torch.ones(1000, 128)
    dropout = Dropout(0.25, seed=1)
    first, second = dropout(ones), dropout.add(torch.zeros_like(ones), ones)
    for dropped in first, second:
        assert np.isclose((dropped == 0).float().mean(), 0.25, atol=0.01)
        assert np.isclose(dropped.mean(), 1.0, atol=0.01)
    assert not torch.equal(first, second)
    assert torch.equal(first, Dropout(0.25, seed=1)(ones))


needs_int8 = pytest.mark.skipif(
    not int8_pays(Transformer(PRESETS["base"].architecture, 1)), reason="needs int8 kernels"
)


@needs_int8
@pytest.mark.parametrize("rows", [1, 100])
def test_int8_products_do_not_overflow_at_the_largest_input(rows):
    weight = torch.randn(64, 129, generator=torch.Generator().manual_seed(0))
    weight[0], inputs = 1.0, torch.ones(rows, 129)
    torch.testing.assert_close(Int8Linear(weight)(inputs), inputs @ weight.T, rtol=0.01, atol=0.5)


@needs_int8
def test_int8_is_close_and_ignores_batch_mates():
    generator = torch.Generator().manual_seed(0)
    weight, rows = (
        torch.randn(96, 256, generator=generator),
        torch.randn(5, 256, generator=generator),
    )
    rows[1] *= 1000
    rows[2] = 0
    layer = Int8Linear(weight)
    together = layer(rows)
    assert relative_error(together[0], rows[0] @ weight.T) < 0.03
    assert not together[2].any()
    torch.testing.assert_close(together[:1], layer(rows[:1]))
