import json
import shutil

import numpy as np
import pytest
import torch
from support import CPU, forced_logits, relative_error, shared_lines, their_logits

from graftmt.decoding.engine import Engine
from graftmt.decoding.translator import Translator
from graftmt.languages import Direction
from graftmt.models.folder import save_model
from graftmt.models.loading import open_model

NAME = "google-t5/t5-small"
NAMES = {"de": "German", "fr": "French", "ro": "Romanian"}
SENTENCES = [
    "A dog runs.",
    "The committee, which met in Zürich on 3 May, rejected both {proposals} by a wide margin.",
    "Why not?",
]


@pytest.fixture(scope="module")
def stock(t5_small):
    from transformers import AutoTokenizer, T5ForConditionalGeneration

    return AutoTokenizer.from_pretrained(NAME), T5ForConditionalGeneration.from_pretrained(NAME)


def prompts(lines, target):
    return [f"translate English to {NAMES[target]}: {line}" for line in lines]


def encoder_inputs(model, lines, target):
    direction = Direction("en", target)
    return model.vocabulary.encoder_inputs(
        model.vocabulary.encode_sources(lines, direction), direction
    )


@pytest.mark.parametrize("target", NAMES)
def test_inputs_are_the_stock_tokenizers(t5_small, stock, target):
    ours = [ids.tolist() for ids in encoder_inputs(t5_small, SENTENCES, target)]
    assert ours == stock[0](prompts(SENTENCES, target)).input_ids


@pytest.mark.parametrize("language", ["en", "ro", "zh", "ug"])
def test_real_text_is_cut_as_by_the_stock_tokenizer(t5_small, stock, language):
    lines = shared_lines(f"flores/dev.{language}")
    ours = [ids.tolist() for ids in encoder_inputs(t5_small, lines, "de")]
    assert ours == stock[0](prompts(lines, "de")).input_ids


def test_logits_match_transformers(t5_small, stock):
    lines = [*SENTENCES, " ".join(SENTENCES * 5)]  # Longer than the farthest relative position.
    sources = encoder_inputs(t5_small, lines, "de")
    targets = t5_small.vocabulary.encode(lines[::-1], "de")
    targets = t5_small.vocabulary.decoder_inputs(targets, Direction("en", "de"))
    theirs = their_logits(stock[1], sources, targets)
    assert relative_error(forced_logits(t5_small, sources, targets), theirs) < 1e-4


@pytest.mark.parametrize("beam", [1, 4])
def test_translations_match_transformers(t5_small, stock, beam):
    tokenizer, oracle = stock
    lines = [line.replace("{proposals}", "proposals") for line in SENTENCES]
    inputs = tokenizer(prompts(lines, "fr"), return_tensors="pt", padding=True)
    output = oracle.generate(**inputs, num_beams=beam, max_new_tokens=80)
    texts = tokenizer.batch_decode(
        output, skip_special_tokens=True, clean_up_tokenization_spaces=False
    )
    theirs = [" ".join(t.split()) for t in texts]
    assert Translator(Engine.exact(t5_small, CPU)).translate(lines, "en:fr", beam=beam) == theirs


def test_a_gated_untied_folder_imports_and_keeps_its_head(stock, tmp_path):
    from transformers import T5Config, T5ForConditionalGeneration

    config = T5Config(
        d_model=16, d_kv=8, d_ff=24, num_heads=3, num_layers=2, num_decoder_layers=1,
        feed_forward_proj="gated-gelu", tie_word_embeddings=False, decoder_start_token_id=0,
        task_specific_params=stock[1].config.task_specific_params,
    )  # fmt: skip
    torch.manual_seed(0)
    oracle = T5ForConditionalGeneration(config)
    oracle.lm_head.weight = torch.nn.Parameter(torch.randn(config.vocab_size, 16))
    for weight in oracle.parameters():
        weight.data += 0.1 * torch.randn_like(weight)
    oracle.save_pretrained(tmp_path / "theirs")
    stock[0].save_pretrained(tmp_path / "theirs")
    save_model(open_model(tmp_path / "theirs"), tmp_path / "ours")
    shutil.rmtree(tmp_path / "theirs")

    model = open_model(tmp_path / "ours")
    sources = encoder_inputs(model, SENTENCES, "ro")
    targets = [np.array([0, 17, 900][: n + 1], np.int32) for n in range(3)]
    theirs = their_logits(oracle, sources, targets)
    assert relative_error(forced_logits(model, sources, targets), theirs) < 1e-4
    history = json.loads((tmp_path / "ours/graftmt.json").read_text())["history"]
    assert history == [{"command": "import", "model": "theirs", "licence": None}]
