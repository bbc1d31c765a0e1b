"""Exports, run by the stock libraries as their cards say, beside graftmt's own exact output."""

import json
import re
import subprocess
import sys

import pytest
import replicas
import torch
from replicas import FAMILIES, corpus, sentences
from support import add_toy, run, toy_sentences

import graftmt
from graftmt.api import exporting
from graftmt.models.loading import open_model
from graftmt.runtimes.checking import snippet

FORMATS = ["transformers", "ctranslate2"]


def without_mask(export):
    """So that what training left in the weights is what is tested."""
    settings = json.loads((export / "generation_config.json").read_text())
    (export / "generation_config.json").write_text(json.dumps(settings | {"suppress_tokens": None}))


def agreement(model, export, runtime, direction, lines):
    """The lines, of 100, on which the two agree."""
    ours = graftmt.load(model, exact=True).translate(lines, direction, beam=1)
    theirs = snippet(runtime).Translator(str(export)).translate(lines, direction, beam=1)
    return 100 * sum(map(str.__eq__, ours, theirs)) / len(lines)


@pytest.mark.parametrize("family", FAMILIES)
def test_a_grown_checkpoint_translates_alike_in_both_runtimes(family, tmp_path):
    base, out = replicas.taught(family, tmp_path / "base").folder, tmp_path / "grown"
    data = [corpus(tmp_path, "en:qad"), corpus(tmp_path, "qad:de", seed=2)]
    report = graftmt.add(
        f"{base}@en:de", data, out, method="distill", merges=60, rate=10, steps=150
    )
    assert min(each.after.bleu for each in report.directions if each.after) > 80
    if family == "marian":  # Its start row must stay zero.
        model = open_model(out)
        assert not model.network.embedding[model.vocabulary.markup.start].any()
    for runtime in FORMATS:
        assert run("export", out, "--format", runtime, "--out", tmp_path / runtime).code == 0
        if runtime == "transformers":
            without_mask(tmp_path / runtime)
        for direction in "en:de", "en:qad", "qad:de":
            lines = sentences(direction.partition(":")[0], 200, 9)
            assert agreement(out, tmp_path / runtime, runtime, direction, lines) >= 98


@pytest.mark.parametrize("runtime", FORMATS)
def test_a_cards_snippet_runs_with_no_code_of_ours(toy_model, tmp_path, runtime):
    graftmt.export(toy_model, runtime, tmp_path / "out", int8=runtime == "ctranslate2")
    card = (tmp_path / "out/README.md").read_text()
    source, target = (toy_sentences(tag, 1, 3)[0] for tag in ("qaa", "qab"))
    code = re.search(r"(?s)```python\n(.*?)```", card)[1].replace("Your sentence.", source)
    command = [sys.executable, "-c", f"import sys; sys.modules['graftmt'] = None\n{code}"]
    done = subprocess.run(
        command, cwd=tmp_path / "out", capture_output=True, text=True, check=False
    )
    assert done.stdout == f"['{target}']\n", done.stderr
    assert 'language: ["qaa", "qab"]' in card and "train qaa:qab" in card


def test_each_adapter_is_merged_into_an_export_of_its_own(toy_model, tmp_path):
    grown, out = tmp_path / "grown", tmp_path / "out"
    add_toy(toy_model, "qaa:qad", grown, "--method=adapter", "--steps=150")
    assert [each.direction for each in graftmt.export(grown, "ctranslate2", out)] == [
        "qaa:qab",
        "qaa:qad",
    ]
    lines = toy_sentences("qaa", 200, 9)
    assert agreement(grown, out, "ctranslate2", "qaa:qab", lines) == 100
    assert agreement(grown, out / "qaa_qad", "ctranslate2", "qaa:qad", lines) >= 98
    rows = json.loads((out / "shared_vocabulary.json").read_text())
    assert rows == list(open_model(toy_model).vocabulary.pieces)
    assert "| qaa:qad | new |" in (out / "qaa_qad/README.md").read_text()


def test_a_barely_trained_model_exports_with_its_mask(toy_model, tmp_path):
    """With no mask it would write the old language, and with one it loops."""
    add_toy(toy_model, "qaa:qad", tmp_path / "grown", "--method=adapter", "--steps=3")
    _, new = graftmt.export(tmp_path / "grown", "transformers", tmp_path / "out")
    assert new.identical == new.sentences


def test_an_export_that_translates_otherwise_is_not_kept(toy_model, tmp_path, monkeypatch):
    def faulty(model, folder):
        model = model.grown(model.vocabulary, 0)
        model.network.embedding = torch.nn.Parameter(model.network.embedding.roll(1, 0))
        exporting.for_ctranslate2.write_model(model, folder)

    monkeypatch.setitem(exporting._WRITERS, "ctranslate2", faulty)
    outcome = run("export", toy_model, "--format=ctranslate2", "--out", tmp_path / "out")
    assert (outcome.code, list(tmp_path.iterdir())) == (2, [])
    assert "only 0 of 20" in outcome.err
