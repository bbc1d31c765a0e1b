"""Training on the captions, en-de: tokens a second, and time to 30 BLEU."""

from collections.abc import Iterator
from dataclasses import asdict
from functools import partial
from pathlib import Path

import sacrebleu
import torch
from corpora import grown_vocabulary, write_corpus
from harness import Bench, Result, table
from workers.common import T5, read_rows

import graftmt
from graftmt.languages import Direction
from graftmt.models.loading import open_model
from graftmt.models.model import HOME_FAMILY, Model
from graftmt.network.architecture import PRESETS
from graftmt.network.devices import fast_dtype
from graftmt.network.transformer import Transformer
from graftmt.vocabulary.table import blank_vocabulary

PAIR, TRAIN = "en:de", "captions/train"
BATCH_TOKENS = 2_000  # What `train` picks for this corpus.
STEPS = {"tiny": 24, "small": 12, "base": 4, T5: 4}
BFLOAT16 = fast_dtype(torch.device("cpu")) == torch.bfloat16
PEERS = {
    "transformers": {"bfloat16": BFLOAT16, "attention": "eager"},
    "eole": {"bfloat16": BFLOAT16},
}
# About each side's shortest run that reaches 30 BLEU. docs/performance.md lists what was tried.
OUR_STEPS = 300
PEER = "transformers"  # The faster of the two with the tiny model.
PEER_RUN = {"steps": 1250, "batch_tokens": 1000, "rate": 0.002, "dropout": 0.0}


def corpus(bench: Bench, size: str) -> Path:
    def make(folder: Path) -> None:
        if size == T5:
            return write_corpus(bench, open_model(T5), PAIR, TRAIN, folder)
        preset, spec = PRESETS[size], bench.spec(PAIR, TRAIN)
        vocabulary = grown_vocabulary(blank_vocabulary(), spec, preset.most_pieces, folder)
        network = Transformer.random(preset.architecture, len(vocabulary), 1)
        return write_corpus(bench, Model(network, vocabulary, HOME_FAMILY), PAIR, TRAIN, folder)

    return bench.made(f"corpus-{Path(size).name}", make)


def peer_job(bench: Bench, peer: str, size: str) -> dict:
    shape = None if size == T5 else asdict(PRESETS[size].architecture)
    return {"corpus": corpus(bench, size), "shape": shape, **PEERS[peer]}


def operations_per_token(folder: Path) -> float:
    """Those of the linear and output layers, forward and back, for each target token.

    Padding, attention's scores and the optimiser count for nothing.
    """
    model = open_model(folder / "model")
    sources, targets = (read_rows(folder / f"train.{side}") for side in ("source", "target"))
    ratio = sum(map(len, sources)) / (sum(map(len, targets)) + len(targets))
    layers = sum(
        weight.numel() * (ratio if "encoder" in name or ".key_value" in name else 1)
        for name, weight in model.network.named_parameters()
        if ".layers." in name and weight.ndim == 2
    )
    rows = len(model.vocabulary.routes[Direction.parse(PAIR)].writable)
    # Only rows that the targets use take a gradient in an imported model.
    learning = len({row for target in targets for row in target}) if model.pretrained else rows
    return 6 * layers + (4 * rows + 2 * learning) * model.network.shape.width


def throughput(bench: Bench) -> None:
    heading = "Model | graftmt | transformers | eole | Ratio | Of the matrix rate | Peak GB"
    peak = bench.in_turn({"": partial(bench.run, "graftmt", "multiply")})[""]["rate"]
    print(f"\nTarget tokens/s. A large matrix product runs at {peak:.0f} GFLOP/s.")
    table(heading, (_throughput_row(bench, size, peak) for size in STEPS))


def _throughput_row(bench: Bench, size: str, peak: float) -> str:
    folder, job = corpus(bench, size), {"steps": STEPS[size], "batch_tokens": BATCH_TOKENS}
    systems = {"graftmt": partial(bench.run, "graftmt", "update", corpus=folder, **job)}
    for peer in ["transformers"] if size == T5 else PEERS:
        own = peer_job(bench, peer, size)
        systems[peer] = partial(bench.run, peer, "train", rate=1e-4, twice=True, **job, **own)
    found = bench.in_turn(systems)
    ours, *theirs = (each["rate"] for each in found.values())
    rates = " | ".join(
        f"{found[s]['rate']:,.0f}" if s in found else "" for s in ["graftmt", *PEERS]
    )
    share = ours * operations_per_token(folder) / 1e9 / peak
    memory = " / ".join(f"{each['memory']:.1f}" for each in found.values())
    return f"{Path(size).name} | {rates} | {ours / max(theirs):.1f}x | {share:.0%} | {memory}"


def time_to_quality(bench: Bench) -> None:
    table("To 30 BLEU | Steps | Seconds | Test BLEU | Ratio | Peak GB", _quality_rows(bench))


def _our_run(bench: Bench, steps: int, turn: int) -> Result:
    out = bench.work / f"quick-{steps}-{turn}"
    job = {"data": bench.spec(PAIR, TRAIN), "size": "tiny", "steps": steps, "out": out}
    return bench.run("graftmt", "call", turn, function="train", **job) | {"model": out}


def quick_model(bench: Bench) -> Path:
    return _our_run(bench, 500, 0)["model"]


def _quality_rows(bench: Bench) -> Iterator[str]:
    def ours(turn: int) -> Result:
        result = _our_run(bench, OUR_STEPS, turn)
        scores = graftmt.evaluate(result["model"], bench.spec(PAIR, "captions/test"))[0].scores
        return result | {"bleu": scores.bleu, "steps": OUR_STEPS}

    found = bench.in_turn({"graftmt": ours, PEER: partial(peer_run, bench, PEER, PEER_RUN, "test")})
    for name, each in found.items():
        ratio = f"{found[PEER]['seconds'] / each['seconds']:.1f}x"
        figures = f"{each['steps']:,} | {each['seconds']:.0f} | {each['bleu']:.1f}"
        yield f"{name} | {figures} | {ratio} | {each['memory']:.1f}"


def peer_run(bench: Bench, peer: str, settings: dict, split: str, turn: int = 0) -> Result:
    """Train a tiny model with a peer, and score it on dev or test."""
    folder, job = corpus(bench, "tiny"), peer_job(bench, peer, "tiny") | settings
    result = bench.run(peer, "train", turn, test=folder / f"{split}.source", **job)
    translations = list(map(open_model(folder / "model").vocabulary.decode, result["rows"]))
    references = [target for _, target in bench.pairs(PAIR, f"captions/{split}")]
    bleu = sacrebleu.corpus_bleu(translations, [references]).score
    return result | {"bleu": bleu, "steps": settings["steps"]}
