"""Toy languages through the real commands: fine-tuning forgets, and distillation does not."""

import json
from dataclasses import replace

import pytest
from support import contents, run, toy_corpus, toy_sentences, write_lines

from graftmt.network.architecture import PRESETS, stock_architecture


def bleu(model, direction, folder):
    outcome = run("evaluate", model, "--data", toy_corpus(folder, direction, 100, 99), "--json")
    return json.loads(outcome.out)[0]["scores"]["bleu"]


def statuses(model):
    report = json.loads(run("info", model, "--json").out)["report"]
    return {entry["direction"]: entry["status"] for entry in report["directions"]}


def add(model, direction, out, *options):
    data = toy_corpus(out.parent, direction, seed=1)
    return run("add", model, "--data", data, "--out", out, *options)


def test_fine_tuning_forgets_and_the_report_says_so(toy_model, tmp_path):
    before, out = contents(toy_model), tmp_path / "out"
    outcome = add(toy_model, "qaa:qac", out, "--method=fine-tune", "--steps=100")
    assert bleu(toy_model, "qaa:qab", tmp_path) > 95
    assert bleu(out, "qaa:qac", tmp_path) > 90
    assert bleu(out, "qaa:qab", tmp_path) < 50
    assert outcome.code == 1
    assert "Damaged: qaa:qab" in outcome.err
    assert statuses(out) == {"qaa:qab": "damaged", "qaa:qac": "new"}
    assert contents(toy_model) == before
    again = add(toy_model, "qaa:qac", out, "--method=fine-tune", "--steps=100")
    assert (again.code, again.out) == (1, outcome.out)


def test_distillation_keeps_every_language_through_two_additions(toy_model, tmp_path):
    references = toy_corpus(tmp_path, "qaa:qab", 50, seed=7)
    second, third = tmp_path / "second", tmp_path / "third"
    first_outcome = add(toy_model, "qaa:qac", second, "--steps=100", "--dev", references)
    assert (first_outcome.code, add(second, "qaa:qad", third, "--steps=120").code) == (0, 0)
    assert "->" in first_outcome.out
    assert statuses(third) == {"qaa:qab": "kept", "qaa:qac": "kept", "qaa:qad": "new"}
    for direction in statuses(third):
        assert bleu(third, direction, tmp_path) > 95


@pytest.mark.parametrize("options", [["--teacher-beam=1"], []], ids=["greedy", "beam"])
def test_multi_distill_keeps_the_old_language(toy_model, tmp_path, options):
    out = tmp_path / "out"
    assert (
        add(toy_model, "qaa:qac", out, "--method=multi-distill", "--steps=80", *options).code == 0
    )
    assert min(bleu(out, direction, tmp_path) for direction in ("qaa:qab", "qaa:qac")) > 95


def test_a_direction_with_no_text_is_refused_rehearsed_or_shown_unchecked(toy_model, tmp_path):
    refused = add(toy_model, "qac:qab", tmp_path / "a", "--steps=1")
    assert refused.code == 2
    assert "--text qaa=PATH" in refused.err

    unchecked = add(toy_model, "qac:qab", tmp_path / "a", "--steps=1", "--method=fine-tune")
    assert (unchecked.code, statuses(tmp_path / "a")["qaa:qab"]) == (0, "unchecked")
    assert "unchecked" in unchecked.out

    text = write_lines(tmp_path / "text.txt", toy_sentences("qaa", 800, 3))
    kept = add(toy_model, "qac:qab", tmp_path / "b", "--steps=100", f"--text=qaa={text}")
    assert (kept.code, statuses(tmp_path / "b")["qaa:qab"]) == (0, "kept")
    assert "your text" in kept.out
    assert bleu(tmp_path / "b", "qaa:qab", tmp_path) > 95


def test_a_joint_model_follows_the_tag_and_stops_by_itself(tmp_path, monkeypatch):
    shallow = stock_architecture(width=128, heads=4, feed_forward=128, layers=2)  # To save time.
    monkeypatch.setitem(PRESETS, "tiny", replace(PRESETS["tiny"], architecture=shallow))
    data = [f"--data={toy_corpus(tmp_path, pair, 600)}" for pair in ("qaa:qab", "qaa:qac")]
    assert run("train", *data, "--size=tiny", "--out", tmp_path / "out").code == 0
    assert min(bleu(tmp_path / "out", pair, tmp_path) for pair in ("qaa:qab", "qaa:qac")) > 90
