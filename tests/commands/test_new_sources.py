"""Toy languages through the real commands: new source languages, and many to many."""

import pytest
import torch
from support import add_toy, run, statuses, toy_bleu, toy_corpus, use_shallow_models

import graftmt
from graftmt.models.loading import open_model


def train(folder, directions, *options):
    data = [f"--data={toy_corpus(folder, each)}" for each in directions.split()]
    with pytest.MonkeyPatch.context() as patch:
        use_shallow_models(patch)
        outcome = run("train", *data, "--size=tiny", "--out", folder / "model", *options)
    assert outcome.code == 0, outcome.err
    return folder / "model"


@pytest.fixture(autouse=True, scope="module")
def small_fisher_sample():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("graftmt.training.fisher._SENTENCES", 50)
        yield


@pytest.fixture(scope="module")
def prepared(tmp_path_factory):
    folder = tmp_path_factory.mktemp("prepared")
    return train(folder, "qaa:qab", "--steps=120", "--reverse", "--fisher")


def test_the_reverse_student_is_stored_and_teaches_the_next_addition(prepared, tmp_path):
    second, third = tmp_path / "second", tmp_path / "third"
    assert add_toy(prepared, "qac:qab", second, "--method=reverse-teacher", "--steps=80").code == 0
    assert graftmt.info(second)["reverse"] == ["qab:qaa", "qab:qac"]
    assert min(toy_bleu(second / "reverse", pair, tmp_path) for pair in ("qab:qaa", "qab:qac")) > 85
    outcome = add_toy(second, "qad:qab", third, "--steps=80")
    assert "new corpus, from qab" in outcome.out
    assert statuses(third) == {"qaa:qab": "kept", "qac:qab": "kept", "qad:qab": "new"}
    assert min(toy_bleu(third, pair, tmp_path) for pair in statuses(third)) > 90
    assert graftmt.info(third)["reverse"] == ["qab:qaa", "qab:qac", "qab:qad"]


@pytest.mark.parametrize("method", ["pseudo-input", "distill"])
def test_an_old_source_is_kept_with_no_reverse_model(toy_model, tmp_path, method):
    add_toy(toy_model, "qac:qab", tmp_path / "out", f"--method={method}", "--steps=80")
    assert min(toy_bleu(tmp_path / "out", pair, tmp_path) for pair in ("qaa:qab", "qac:qab")) > 90


def test_ewc_holds_important_weights_and_adds_up_their_information(prepared, tmp_path):
    old, drifts = open_model(prepared), []
    for strength in 1, 10**8:
        out = tmp_path / str(strength)
        add_toy(
            prepared, "qac:qab", out, "--method=ewc", f"--ewc-strength={strength}", "--steps=15"
        )
        new = open_model(out)
        name = "decoder.layers.0.feed_forward.expand.weight"
        drift = new.network.state_dict()[name] - old.network.state_dict()[name]
        drifts.append((old.fisher[name] * drift**2).sum())
        assert (new.fisher[name] >= old.fisher[name]).all()
        assert not torch.equal(new.fisher[name], old.fisher[name])
    assert drifts[1] < drifts[0] / 4


def test_a_language_that_is_added_both_ways_is_joined_to_the_old_ones(tmp_path):
    model, out = train(tmp_path, "qaa:qab qab:qaa", "--steps=100"), tmp_path / "out"
    assert add_toy(model, "qaa:qac qac:qaa", out, "--steps=100").code == 0
    assert statuses(out) == {
        **dict.fromkeys(("qaa:qab", "qab:qaa"), "kept"),
        **dict.fromkeys(("qaa:qac", "qac:qaa", "qab:qac", "qac:qab"), "new"),
    }
    assert min(toy_bleu(out, pair, tmp_path) for pair in statuses(out)) > 85
