"""Toy languages, small random models, and a way to run the real commands."""

import contextlib
import io
import json
import random
import sys
from dataclasses import dataclass, replace
from pathlib import Path
from unittest import mock

import numpy as np
import pytest
import torch

from graftmt.cli.commands import main
from graftmt.corpus.lines import read_lines
from graftmt.languages import Direction
from graftmt.models.model import HOME_FAMILY, Model
from graftmt.network.architecture import PRESETS, stock_architecture
from graftmt.network.layout import Tokens
from graftmt.network.transformer import Transformer
from graftmt.vocabulary.table import Language, Route, blank_vocabulary

CPU = torch.device("cpu")
DEVICES = ["cpu", *["cuda"] * torch.cuda.is_available()]
PAIR = Direction("qaa", "qab")
SHARED = Path(__file__).parents[2] / "shared/data"

STOCK = stock_architecture(width=32, heads=4, feed_forward=48, layers=2)
T5_LIKE = replace(STOCK, norm="rms", positions="relative", gated=True, tied_output=False)

# Each toy language has the same 16 words, in letters of its own, and the same word order.
_SYLLABLES = {
    "qaa": ("bdfg", "aeio"),
    "qab": ("klmn", "aeio"),
    "qac": ("prst", "aeuy"),
    "qad": ("čřšž", "áéíů"),
}


def toy_sentences(language, count, seed):
    consonants, vowels = _SYLLABLES[language]
    words = [(consonant + vowel) * 2 for consonant in consonants for vowel in vowels]
    draws = random.Random(seed)
    return [" ".join(draws.sample(words, draws.randint(4, 6))) for _ in range(count)]


def write_lines(path, lines):
    path.write_text("".join(f"{line}\n" for line in lines), "utf-8")
    return path


def use_shallow_models(monkeypatch):
    """Make `tiny` far smaller, which is still enough for the toy languages."""
    shallow = stock_architecture(width=64, heads=2, feed_forward=128, layers=2)
    monkeypatch.setitem(PRESETS, "tiny", replace(PRESETS["tiny"], architecture=shallow))


def toy_corpus(folder, direction, count=1500, seed=0):
    """Write a line-aligned corpus, and give the option's value that names it."""
    prefix = folder / f"toy-{count}-{seed}"
    for language in direction.split(":"):
        write_lines(Path(f"{prefix}.{language}"), toy_sentences(language, count, seed))
    return f"{direction}={prefix}"


def shared_lines(name):
    if not SHARED.exists():
        pytest.skip("needs ../shared")
    return list(read_lines(SHARED / f"{name}.gz"))


@dataclass
class Outcome:
    code: int
    out: str
    err: str


def run(*arguments, stdin=b""):
    out, err = io.TextIOWrapper(io.BytesIO(), "utf-8", write_through=True), io.StringIO()
    with (
        mock.patch.object(sys, "argv", ["graftmt", *map(str, arguments)]),
        mock.patch.object(sys, "stdin", io.TextIOWrapper(io.BufferedReader(io.BytesIO(stdin)))),
        contextlib.redirect_stdout(out),
        contextlib.redirect_stderr(err),
        pytest.raises(SystemExit) as stopped,
    ):
        main()
    return Outcome(stopped.value.code or 0, out.buffer.getvalue().decode(), err.getvalue())


def toy_bleu(model, direction, folder):
    outcome = run("evaluate", model, "--data", toy_corpus(folder, direction, 100, 99), "--json")
    return json.loads(outcome.out)[0]["scores"]["bleu"]


def statuses(model):
    report = json.loads(run("info", model, "--json").out)["report"]
    return {entry["direction"]: entry["status"] for entry in report["directions"]}


def train_toy(out, *options, steps=200):
    with pytest.MonkeyPatch.context() as patch:
        use_shallow_models(patch)
        outcome = run("train", "--size=tiny", f"--steps={steps}", "--out", out, *options)
    assert outcome.code == 0, outcome.err
    return out


def add_toy(model, directions, out, *options):
    data = [f"--data={toy_corpus(out.parent, each, seed=1)}" for each in directions.split()]
    return run("add", model, *data, "--out", out, *options)


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def random_model(shape=STOCK, words=20, seed=0):
    """A model with every weight random, which may write its words and the end mark."""
    blank = blank_vocabulary()
    pieces = (*blank.pieces, "<2qab>", *(f"▁w{number}" for number in range(words)))
    writable = np.array([blank.markup.end, *range(5, len(pieces))], np.int32)
    vocabulary = replace(
        blank,
        pieces=pieces,
        languages=dict.fromkeys(PAIR, Language("none", (4,))),
        routes={PAIR: Route(len(pieces), writable, 1.0)},
    )
    network = Transformer.random(shape, len(pieces), seed)
    generator = torch.Generator().manual_seed(seed)
    for weight in network.state_dict().values():
        weight += 0.2 * torch.randn(weight.shape, generator=generator)
    return Model(network, vocabulary, HOME_FAMILY)


def random_sentences(model, count, seed=0):
    draws = np.random.default_rng(seed)
    size = len(model.vocabulary)
    return [draws.integers(5, size, draws.integers(1, 14), np.int32) for _ in range(count)]


def forced_logits(model, encoder_inputs, decoder_inputs):
    """[real target tokens, V], by one plain forward pass."""
    inputs, rows = Tokens.of(decoder_inputs, CPU), torch.arange(len(model.vocabulary))
    with torch.no_grad():
        states = model.network(Tokens.of(encoder_inputs, CPU), inputs)
        return states[: inputs.layout.real.sum()] @ model.network.output_rows(rows).T


def their_logits(oracle, encoder_inputs, decoder_inputs):
    """The same from a transformers model, one sentence at a time."""
    with torch.no_grad():
        return torch.cat([
            oracle.eval()(
                input_ids=torch.tensor(source)[None].long(),
                decoder_input_ids=torch.tensor(target)[None].long(),
            ).logits[0]
            for source, target in zip(encoder_inputs, decoder_inputs, strict=True)
        ])  # fmt: skip


def relative_error(ours, theirs):
    return float((ours - theirs).abs().max() / theirs.abs().max())
