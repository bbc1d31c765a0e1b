from dataclasses import replace

import pytest
import torch
from support import run, toy_corpus, use_shallow_models

from graftmt.models.loading import open_any
from graftmt.pivot import tuning
from graftmt.training import loop
from graftmt.training.loop import Trainer
from graftmt.training.recipe import Recipe


@pytest.fixture(params=["train", "add", "cascade"])
def command(request, toy_model, onward_model, tmp_path, monkeypatch):
    use_shallow_models(monkeypatch)
    monkeypatch.setattr(loop, "SECONDS_BETWEEN_CHECKPOINTS", 0)
    monkeypatch.setattr(Recipe, "dropout_at", lambda *_: 0.2)
    monkeypatch.setattr(
        tuning, "_best", lambda plain, keeping, event, *_: replace(keeping(1), history=(event,))
    )
    models = {"train": ["--size=tiny"], "add": [toy_model], "cascade": [toy_model, onward_model]}
    return [
        request.param,
        *models[request.param],
        "--data",
        toy_corpus(tmp_path, "qaa:qac", 200),
        "--steps=14",
        "--device=cpu",
    ]


def run_with(monkeypatch, step, event, *arguments):
    """Run a command, and call `event` with its trainer before that step's update."""
    update = Trainer._update

    def disturbed(trainer, *rest):
        if trainer._standing.step == step:
            event(trainer)
        update(trainer, *rest)

    with monkeypatch.context() as patch:
        patch.setattr(Trainer, "_update", disturbed)
        return run(*arguments)


def interrupt(_):
    raise KeyboardInterrupt


def poison(trainer):
    trainer._learner.networks[0].encoder.norm.weight.data.fill_(torch.nan)


@pytest.mark.parametrize(("event", "code"), [(interrupt, 130), (poison, 2)])
def test_a_broken_run_resumes_to_the_same_weights(command, tmp_path, monkeypatch, event, code):
    whole, broken = tmp_path / "whole", tmp_path / "broken"
    run(*command, "--out", whole)
    assert run_with(monkeypatch, 6, event, *command, "--out", broken).code == code
    assert not broken.exists()
    assert "not finished" in run("info", broken).err

    changed = run(*command, "--seed=2", "--out", broken)
    assert changed.code == 2
    assert "differs in seed" in changed.err

    assert "Resuming from step 6" in run(*command, "--out", broken).err
    assert open_any(broken).fingerprint() == open_any(whole).fingerprint()
    assert not (tmp_path / "broken.partial").exists()


def test_a_second_run_on_one_out_is_refused(command, tmp_path, monkeypatch):
    arguments, second = [*command, "--out", tmp_path / "out"], []
    run_with(monkeypatch, 2, lambda _: second.append(run(*arguments)), *arguments)
    assert second[0].code == 2
    assert "Another run is making" in second[0].err
    assert run("info", tmp_path / "out").code == 0
