"""Translating, beside CTranslate2 in int8 and beside exact search."""

import json
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import sacrebleu
import torch
from harness import Bench, Result, table
from safetensors.torch import save_file
from training import PAIR, quick_model
from workers.common import CORES, T5

from graftmt.languages import Direction
from graftmt.models.loading import open_model
from graftmt.network.positions import sinusoids


@dataclass(frozen=True)
class Case:
    title: str
    prefix: str
    lines: int
    beam: int
    workers: int  # CTranslate2's, each with its share of the cores.
    batch: int  # CTranslate2's, in sentences.
    tiny: bool = False
    singly: bool = False


CAPTIONS = Case("t5-small, captions, beam 4", "captions/test", 1000, 4, CORES, 32)
CASES = [
    CAPTIONS,
    Case("t5-small, news, beam 4", "news/test-de", 500, 4, CORES, 32),
    Case("t5-small, captions, greedy", "captions/test", 1000, 1, CORES, 64),
    Case("tiny, captions, beam 4", "captions/test", 1000, 4, CORES, 32, tiny=True),
    Case("t5-small, one caption at a time", "captions/test", 50, 4, 1, 1, singly=True),
]


def speed(bench: Bench) -> None:
    heading = "Sentences/s | graftmt | CTranslate2 | Ratio | BLEU: graftmt / exact / CT2 | Peak GB"
    table(heading, (_row(bench, case) for case in CASES))


def parity(bench: Bench) -> None:
    """Search quality beside transformers, which is too slow to be the peer for speed."""
    systems = {
        "transformers": run(bench, CAPTIONS, "transformers", model=T5),
        "graftmt --exact": run(bench, CAPTIONS, "graftmt", model=T5, exact=True),
        "graftmt": run(bench, CAPTIONS, "graftmt", model=T5),
    }
    rows = (f"{name} | {each['bleu']:.2f} | {each['rate']:.1f}" for name, each in systems.items())
    table(f"{CAPTIONS.title} | BLEU | Sentences/s", rows)


def _row(bench: Bench, case: Case) -> str:
    model = quick_model(bench) if case.tiny else T5
    peer = {"model": converted(bench, model), "workers": case.workers, "batch": case.batch}
    peer |= {"segmenter": model / "segmenters/en.spm"} if case.tiny else {}
    systems = {
        "graftmt": partial(run, bench, case, "graftmt", model=model),
        "ctranslate2": partial(run, bench, case, "ctranslate2", **peer),
    }
    ours, theirs = bench.in_turn(systems).values()
    exact = run(bench, case, "graftmt", model=model, exact=True)
    rates = f"{ours['rate']:,.1f} | {theirs['rate']:,.1f} | {ours['rate'] / theirs['rate']:.2f}x"
    bleu = " / ".join(f"{each['bleu']:.2f}" for each in (ours, exact, theirs))
    return f"{case.title} | {rates} | {bleu} | {ours['memory']:.1f} / {theirs['memory']:.1f}"


def run(bench: Bench, case: Case, system: str, turn: int = 0, **job: object) -> Result:
    sources, references = zip(*bench.pairs(PAIR, case.prefix, case.lines), strict=True)
    job |= {"target": "de", "lines": sources, "beam": case.beam, "singly": case.singly}
    result = bench.run(system, "translate", turn, **job)
    bleu = sacrebleu.corpus_bleu(result["translations"], [references]).score
    return result | {"bleu": bleu, "rate": len(sources) / result["seconds"]}


def converted(bench: Bench, model: str | Path) -> Path:
    out = bench.work / f"ctranslate2-{Path(model).name}"
    source = T5 if model == T5 else bench.made(f"{out.name}-source", partial(unpack, model))
    bench.run("ctranslate2", "convert", model=source, out=out)
    return out


def unpack(name: Path, folder: Path) -> None:
    """A home-trained model as plain arrays, for a worker that has no graftmt."""
    model = open_model(name)
    shape, route = model.network.shape, model.vocabulary.routes[Direction.parse(PAIR)]
    positions = sinusoids(torch.arange(1024), shape.width)
    save_file(model.network.state_dict() | {"positions": positions}, folder / "weights")
    facts = {"layers": shape.encoder_layers, "heads": shape.heads}
    facts |= {"pieces": model.vocabulary.pieces, "writable": route.writable.tolist()}
    (folder / "facts").write_text(json.dumps(facts))
