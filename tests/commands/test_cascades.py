"""`cascade`, its baselines and its distillation, through the real commands."""

import json

import pytest
import torch
from support import (
    add_toy,
    contents,
    run,
    toy_bleu,
    toy_corpus,
    toy_sentences,
    train_toy,
    write_lines,
)

import graftmt
from graftmt.models.loading import open_any, open_model
from graftmt.pivot import transfer


@pytest.fixture(scope="module")
def plain(toy_model, onward_model, tmp_path_factory):
    out = tmp_path_factory.mktemp("plain") / "cascade"
    assert run("cascade", toy_model, onward_model, "--via=qab", "--out", out).code == 0
    return out


def restyled(folder, count, seed):
    """qaa:qac pairs whose targets end in a character that neither model has seen."""
    sides = toy_sentences("qaa", count, seed), toy_sentences("qac", count, seed)
    lines = (f"{source}\t{target} ß" for source, target in zip(*sides, strict=True))
    return f"qaa:qac={write_lines(folder / f'{seed}.tsv', lines)}"


def test_a_cascade_is_a_model_like_any_other(plain, tmp_path):
    assert toy_bleu(plain, "qaa:qac", tmp_path) > 90
    facts = json.loads(run("info", plain, "--json").out)
    assert (facts["directions"], facts["via"]) == (["qaa:qac"], "qab")
    assert [leg["direction"] for leg in facts["legs"]] == ["qaa:qab", "qab:qac"]
    assert "qab, read as plain text" in run("info", plain).out

    source, pivot, target = (toy_sentences(tag, 1, 3)[0] for tag in ("qaa", "qab", "qac"))
    shown = run("translate", plain, "--show-pivot", stdin=f"{source}\n\n".encode())
    assert shown.out == f"{target}\t{pivot}\n\t\n"
    listed = json.loads(
        run("translate", plain, "--n-best=3", "--pivots=2", stdin=source.encode()).out
    )
    assert (listed[0]["text"], listed[0]["pivot"]) == (target, pivot)
    assert len({each["text"] for each in listed}) == 3


@pytest.mark.parametrize("method", ["soft", "joint"])
def test_training_learns_the_pairs_style(method, toy_model, onward_model, tmp_path):
    before, out = (contents(toy_model), contents(onward_model)), tmp_path / "out"
    data = restyled(tmp_path, 300, 1)
    verdict = graftmt.cascade(
        toy_model, onward_model, out, data=data, method=method, rate=8, steps=80
    )
    assert verdict.gained
    assert (
        graftmt.evaluate(out, restyled(tmp_path, 100, 2))[0].scores.bleu > 90 > verdict.plain.bleu
    )
    trained = open_any(out)
    assert trained.alpha == (1 if method == "soft" else None)
    untouched = trained.first.model.fingerprint() == open_model(toy_model).fingerprint()
    assert untouched == (method == "joint")
    assert (contents(toy_model), contents(onward_model)) == before
    assert (
        graftmt.cascade(toy_model, onward_model, out, data=data, method=method, rate=8, steps=80)
        == verdict
    )


def test_training_that_does_harm_gives_the_plain_pivot(plain, toy_model, onward_model, tmp_path):
    data, out = toy_corpus(tmp_path, "qaa:qac", 200), tmp_path / "out"
    outcome = run(
        "cascade", toy_model, onward_model, "--data", data, "--rate=300", "--steps=5", "--out", out
    )
    assert outcome.out.splitlines()[1].split()[::5] == ["Plain", "kept"]
    assert open_any(out).fingerprint() == open_any(plain).fingerprint()
    assert "plain pivot was kept" in run("info", out).out


def test_one_model_with_an_adapter_is_both_legs(toy_model, tmp_path):
    both = tmp_path / "both"
    add_toy(toy_model, "qab:qac", both, "--method=adapter", "--steps=200")
    run("cascade", both, both, "--out", tmp_path / "plain")
    assert not (tmp_path / "plain/second").exists()
    assert toy_bleu(tmp_path / "plain", "qaa:qac", tmp_path) > 80
    verdict = graftmt.cascade(
        both, both, tmp_path / "out", data=restyled(tmp_path, 300, 1), rate=8, steps=80
    )
    assert verdict.trained.bleu > max(85, verdict.plain.bleu)
    legs = graftmt.info(tmp_path / "out")["legs"]
    assert [leg["directions"] for leg in legs] == [["qaa:qab"], ["qab:qac"]]


def test_a_lent_vocabulary_cuts_the_shared_language_alike(onward_model, tmp_path):
    data = toy_corpus(tmp_path, "qaa:qab", 100)
    lent = train_toy(tmp_path / "lent", "--data", data, "--vocabulary", onward_model, steps=1)
    ours, theirs = (open_model(each).vocabulary for each in (lent, onward_model))
    assert ours.segmenter("qab").content == theirs.segmenter("qab").content
    assert "qac" not in ours.languages


@pytest.mark.parametrize("into", ["a new model", "an old one"])
def test_a_cascade_is_distilled_from_source_text(into, plain, toy_model, tmp_path):
    sentences, out = toy_sentences("qaa", 1200, 7), tmp_path / "out"
    options = "--teacher", plain, "--text", f"qaa={write_lines(tmp_path / 'text', sentences)}"
    if into == "a new model":
        train_toy(out, *options)
    else:
        assert run("add", toy_model, *options, "--steps=200", "--out", out).code == 0
        assert toy_bleu(out, "qaa:qab", tmp_path) > 90
    assert toy_bleu(out, "qaa:qac", tmp_path) > 85
    assert "qaa:qac (" in run("info", out).out
    assert not any(sentences[0].encode() in content for content in contents(out).values())


@pytest.mark.parametrize("kind", ["step-wise", "triangular"])
def test_transfer_freezes_what_its_paper_does(kind, tmp_path, monkeypatch):
    changed, train = [], transfer._Phase.train

    def watched(phase, start, *rest):
        model = train(phase, start, *rest)
        before, after = start.network.state_dict(), model.network.state_dict()
        moved = {".".join(n.split(".")[:3]) for n in before if not torch.equal(before[n], after[n])}
        pivot_rows = list(start.vocabulary.languages["qab"].counts)
        rows = not torch.equal(before["embedding"][pivot_rows], after["embedding"][pivot_rows])
        changed.append((sorted(name for name in moved if "layers" in name), rows))
        return model

    monkeypatch.setattr(transfer._Phase, "train", watched)
    data = [
        f"--data={toy_corpus(tmp_path, pair, 600, n)}"
        for n, pair in enumerate(["qab:qac", "qaa:qab"])
    ]
    start = train_toy(tmp_path / "start", *data, f"--transfer={kind}", steps=100)
    d0, d1, e0, e1 = (f"{stack}.layers.{n}" for stack in ("decoder", "encoder") for n in (0, 1))
    assert (
        changed
        == {
            "step-wise": [([d0, d1, e0, e1], True), ([d0, d1], False)],
            "triangular": [([d1, e0, e1], False), ([d0, d1, e1], False)],
        }[kind]
    )
    assert graftmt.info(start)["directions"] == ["qaa:qac"]
    add_toy(start, "qaa:qac", tmp_path / "tuned", "--method=fine-tune", "--steps=100")
    assert toy_bleu(tmp_path / "tuned", "qaa:qac", tmp_path) > 70
