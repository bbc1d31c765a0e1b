"""Adapters through the real commands, and how `add` chooses them."""

from dataclasses import replace

import pytest
import torch
from support import add_toy, run, statuses, toy_bleu, toy_corpus, toy_sentences, write_lines

import graftmt
from graftmt.decoding.engine import Engine
from graftmt.decoding.search import Hypothesis
from graftmt.lifelong import choice
from graftmt.models.folder import save_model
from graftmt.models.loading import open_model


def n_best(model, pair):
    """With scores, and with input in letters that only later languages have."""
    lines = toy_sentences("qaa", 20, 5) + toy_sentences("qad", 5, 5)
    return list(graftmt.translate(model, lines, pair, n_best=2))


@pytest.fixture(scope="module")
def adapted(toy_model, tmp_path_factory):
    out = tmp_path_factory.mktemp("adapted") / "model"
    assert add_toy(toy_model, "qaa:qac", out, "--method=adapter", "--steps=100").code == 0
    return out


def test_old_directions_stay_identical_through_any_number_of_additions(
    toy_model, adapted, tmp_path
):
    out = tmp_path / "out"
    outcome = add_toy(adapted, "qad:qab", out, "--steps=100")
    assert "adapter: a model with adapters grows only by adapters" in outcome.err
    assert statuses(out) == {"qaa:qab": "frozen", "qaa:qac": "frozen", "qad:qab": "new"}
    assert n_best(out, "qaa:qab") == n_best(toy_model, "qaa:qab")
    assert n_best(out, "qaa:qac") == n_best(adapted, "qaa:qac")
    assert min(toy_bleu(out, pair, tmp_path) for pair in ("qaa:qac", "qad:qab")) > 90
    assert "qaa:qac; qad:qab" in run("info", out).out


def test_more_data_for_an_adapters_direction_starts_from_what_it_knows(adapted, tmp_path):
    assert add_toy(adapted, "qaa:qac", tmp_path / "out", "--steps=2").code == 0
    assert statuses(tmp_path / "out")["qaa:qac"] == "adapted"
    assert toy_bleu(tmp_path / "out", "qaa:qac", tmp_path) > 90


@pytest.mark.parametrize(
    ("directions", "method", "message"),
    [
        ("qaa:qad", "distill", "grows only by adapters"),
        ("qaa:qac qaa:qad", "auto", "different adapters"),
    ],
)
def test_what_would_harm_an_adapter_is_refused(adapted, tmp_path, directions, method, message):
    outcome = add_toy(adapted, directions, tmp_path / "out", f"--method={method}")
    assert (outcome.code, message in outcome.err) == (2, True)


def test_an_imported_untied_model_keeps_every_old_weight(toy_model, tmp_path):
    model = open_model(toy_model)
    weights = model.network.state_dict() | {"head": model.network.embedding.detach().clone()}
    network = model.network.from_weights(replace(model.network.shape, tied_output=False), weights)
    save_model(replace(model, network=network, family="t5"), tmp_path / "base")
    add_toy(tmp_path / "base", "qaa:qac", tmp_path / "out", "--method=adapter", "--steps=2")
    grown = open_model(tmp_path / "out")
    for name, weight in grown.network.state_dict().items():
        assert torch.equal(weight[: len(weights[name])], weights[name])
    assert all(factor.any() for factor in grown.adapters[0].factors.values())


def reason(model, direction, folder, *options):
    outcome = add_toy(model, direction, folder / "out", "--steps=1", *options)
    return next(line for line in outcome.err.splitlines() if line.startswith("Using"))


def test_it_distils_what_it_can_rehearse_and_check(toy_model, tmp_path):
    assert "distill: every old direction" in reason(toy_model, "qaa:qac", tmp_path)


def test_a_direction_with_too_little_text_needs_references_to_be_distilled(toy_model, tmp_path):
    text = write_lines(tmp_path / "text", toy_sentences("qaa", 3, 3))
    assert "adapter: there is too little" in reason(
        toy_model, "qac:qab", tmp_path, f"--text=qaa={text}"
    )
    (other := tmp_path / "other").mkdir()
    dev = toy_corpus(other, "qaa:qab", 20)
    assert "distill: " in reason(toy_model, "qac:qab", other, f"--dev={dev}")


def test_too_many_directions_get_an_adapter(toy_model, tmp_path, monkeypatch):
    monkeypatch.setattr(choice, "MOST_REHEARSED", 0)
    assert "adapter: 1 old directions are too many" in reason(toy_model, "qaa:qac", tmp_path)


def test_a_model_that_copies_its_input_is_no_teacher(toy_model, tmp_path, monkeypatch):
    def copy(_, sources, *__):
        return [[Hypothesis(source, 0.0, False)] for source in sources]

    monkeypatch.setattr(Engine, "search", copy)
    assert "adapter: the model is no sound teacher" in reason(toy_model, "qaa:qac", tmp_path)
