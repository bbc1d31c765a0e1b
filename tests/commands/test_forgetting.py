"""Toy languages through the real commands: fine-tuning forgets, and distillation does not."""

import pytest
from support import (
    add_toy,
    contents,
    run,
    statuses,
    toy_bleu,
    toy_corpus,
    toy_sentences,
    use_shallow_models,
    write_lines,
)

import graftmt


def test_fine_tuning_forgets_and_the_report_says_so(toy_model, tmp_path):
    before, out = contents(toy_model), tmp_path / "out"
    outcome = add_toy(toy_model, "qaa:qac", out, "--method=fine-tune", "--steps=100")
    assert toy_bleu(toy_model, "qaa:qab", tmp_path) > 95
    assert toy_bleu(out, "qaa:qac", tmp_path) > 90
    assert toy_bleu(out, "qaa:qab", tmp_path) < 50
    assert outcome.code == 1
    assert "Damaged: qaa:qab" in outcome.err
    assert statuses(out) == {"qaa:qab": "damaged", "qaa:qac": "new"}
    assert contents(toy_model) == before
    again = add_toy(toy_model, "qaa:qac", out, "--method=fine-tune", "--steps=100")
    assert (again.code, again.out) == (1, outcome.out)
    assert "never overwritten" in add_toy(toy_model, "qaa:qac", out, "--steps=100").err


def test_distillation_keeps_every_language_through_two_additions(toy_model, tmp_path):
    references = toy_corpus(tmp_path, "qaa:qab", 50, seed=7)
    second, third = tmp_path / "second", tmp_path / "third"
    first_outcome = add_toy(toy_model, "qaa:qac", second, "--steps=100", "--dev", references)
    assert (first_outcome.code, add_toy(second, "qaa:qad", third, "--steps=120").code) == (0, 0)
    assert "->" in first_outcome.out
    assert statuses(third) == {"qaa:qab": "kept", "qaa:qac": "kept", "qaa:qad": "new"}
    for direction in statuses(third):
        assert toy_bleu(third, direction, tmp_path) > 95


@pytest.mark.parametrize("options", [["--teacher-beam=1"], []], ids=["greedy", "beam"])
def test_multi_distill_keeps_the_old_language(toy_model, tmp_path, options):
    out = tmp_path / "out"
    assert (
        add_toy(toy_model, "qaa:qac", out, "--method=multi-distill", "--steps=80", *options).code
        == 0
    )
    assert min(toy_bleu(out, direction, tmp_path) for direction in ("qaa:qab", "qaa:qac")) > 95


def test_a_direction_with_no_text_is_shown_unchecked_or_rehearsed_on_the_users(toy_model, tmp_path):
    unchecked = add_toy(toy_model, "qac:qab", tmp_path / "a", "--steps=1", "--method=fine-tune")
    assert (unchecked.code, statuses(tmp_path / "a")["qaa:qab"]) == (0, "unchecked")
    assert "unchecked" in unchecked.out

    text = write_lines(tmp_path / "text.txt", toy_sentences("qaa", 800, 3))
    kept = add_toy(toy_model, "qac:qab", tmp_path / "b", "--steps=100", f"--text=qaa={text}")
    assert (kept.code, statuses(tmp_path / "b")["qaa:qab"]) == (0, "kept")
    assert "your text" in kept.out
    assert toy_bleu(tmp_path / "b", "qaa:qab", tmp_path) > 95


def test_a_joint_model_follows_the_tag_and_stops_by_itself(tmp_path, monkeypatch):
    use_shallow_models(monkeypatch)
    data = [f"--data={toy_corpus(tmp_path, pair, 600)}" for pair in ("qaa:qab", "qaa:qac")]
    assert run("train", *data, "--size=tiny", "--out", tmp_path / "out").code == 0
    assert min(toy_bleu(tmp_path / "out", pair, tmp_path) for pair in ("qaa:qab", "qaa:qac")) > 90


def test_new_data_for_an_old_direction_adapts_it_and_keeps_the_others(toy_model, tmp_path):
    both, out = tmp_path / "both", tmp_path / "out"
    add_toy(toy_model, "qaa:qac", both, "--steps=80")
    for name, count, seed in ("style", 1000, 2), ("test", 50, 3):
        write_lines(tmp_path / f"{name}.qaa", toy_sentences("qaa", count, seed))
        targets = toy_sentences("qab", count, seed)
        write_lines(tmp_path / f"{name}.qab", [each.replace("kaka", "ζ") for each in targets])
    outcome = run("add", both, f"--data=qaa:qab={tmp_path / 'style'}", "--steps=80", "--out", out)
    assert (outcome.code, statuses(out)) == (0, {"qaa:qab": "adapted", "qaa:qac": "kept"})
    before, after = (
        graftmt.evaluate(model, f"qaa:qab={tmp_path / 'test'}")[0].scores.bleu
        for model in (both, out)
    )
    assert before < 90 < after
    assert toy_bleu(out, "qaa:qac", tmp_path) > 90
