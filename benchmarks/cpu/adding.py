"""Adding Czech: beside the paper's recipe, and beside fine-tuning."""

import shutil
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from statistics import mean

import torch
from corpora import framed, grown_vocabulary, write_corpus
from harness import Bench, Result, table
from huggingface_hub import hf_hub_download
from training import PEERS
from translation import converted
from workers.common import CORES, T5, read_rows, write_rows

from graftmt.decoding.engine import Engine
from graftmt.decoding.translator import Translator
from graftmt.evaluation.scores import score_model
from graftmt.languages import Direction
from graftmt.models.folder import save_model
from graftmt.models.loading import open_model
from graftmt.models.model import Model
from graftmt.settings import Search

NEW, TASK = "en:cs", "captions/task-cs"
OLD = ["en:de", "en:fr", "en:ro"]
OUR_STEPS = 160  # Enough to pass the recipe in BLEU, new and old.
# One pass over the joined corpus, so that none of the teacher's work is wasted.
# Its rates are about graftmt's. With one rate of 1e-3, new rows hardly move and Czech gets 1 BLEU.
RECIPE = {"steps": 620, "batch_tokens": 1_200, "rate": 5e-4, "new_row_rate": 0.4, "dropout": 0.0}
OLD_MODEL_STEPS, TINY_STEPS = 500, 400


def bleu(bench: Bench, model: Model, direction: str, prefix: str) -> float:
    """By greedy search, on at most 1,000 lines."""
    translator = Translator(Engine.fast(model, torch.device("cpu")))
    pairs = bench.pairs(direction, prefix, 1000)
    return score_model(translator, Direction.parse(direction), pairs, Search(beam=1)).bleu


def against_recipe(bench: Bench) -> None:
    def scored(result: Result, model: Model) -> Result:
        news = mean(bleu(bench, model, old, f"news/test-{old[-2:]}") for old in OLD)
        return result | {"new": bleu(bench, model, NEW, "captions/test"), "old": news}

    def ours(turn: int) -> Result:
        job = {"model": T5, "data": bench.spec(NEW, TASK), "steps": OUR_STEPS}
        out = bench.work / f"czech-{OUR_STEPS}-{turn}"
        result = bench.run("graftmt", "call", turn, function="add", out=out, **job)
        return scored(result, open_model(out))

    found = bench.in_turn({"graftmt": ours, "recipe": lambda turn: scored(*recipe(bench, turn))})
    rows = (
        f"{name} | {each['seconds']:.0f} | {found['recipe']['seconds'] / each['seconds']:.1f}x"
        f" | {each['new']:.1f} | {each['old']:.1f} | {each['memory']:.1f}"
        for name, each in found.items()
    )
    table("Adding Czech | Seconds | Ratio | Czech BLEU | Old BLEU, news | Peak GB", rows)


def recipe(bench: Bench, turn: int) -> tuple[Result, Model]:
    """CTranslate2 translates the corpus into each old language, and transformers trains on all.

    The recipe is given graftmt's grown vocabulary, free of charge.
    """

    def make(folder: Path) -> None:
        base = open_model(T5)
        vocabulary = grown_vocabulary(base.vocabulary, bench.spec(NEW, TASK), 30_000, folder)
        write_corpus(bench, base.grown(vocabulary, 1), NEW, TASK, folder)
        english = [source for source, _ in bench.pairs(NEW, TASK)]
        write_rows(folder / "asked", (x for old in OLD for x in framed(vocabulary, old, english)))

    new, out = bench.made("corpus-czech", make), bench.work / f"recipe-{RECIPE['steps']}-{turn}"
    search = {"model": converted(bench, T5), "beam": 1, "workers": CORES, "batch": 64}
    teacher = bench.run(
        "ctranslate2", "teach", turn, sources=new / "asked", out=new / "answered", **search
    )

    def join(folder: Path) -> None:
        shutil.copy(new / "table.safetensors", folder)
        for name, replayed in ("train.source", "asked"), ("train.target", "answered"):
            write_rows(folder / name, read_rows(new / name) + read_rows(new / replayed))

    job = {"corpus": bench.made("corpus-recipe", join), "shape": None, "out": out}
    job["new_rows"] = len(open_model(new / "model").vocabulary) - len(open_model(T5).vocabulary)
    student = bench.run("transformers", "train", turn, **job, **RECIPE, **PEERS["transformers"])
    shutil.copy(hf_hub_download(T5, "tokenizer.json"), out)
    model = replace(open_model(new / "model"), network=open_model(out).network)
    return student | {"seconds": teacher["seconds"] + student["seconds"]}, model


def distillation_cost(bench: Bench) -> None:
    heading = "Old directions | `fine-tune`, s | `distill`, s | Ratio"
    table(f"{heading} | Old BLEU: before / after | Czech BLEU: each", _cost_rows(bench))


def _cost_rows(bench: Bench) -> Iterator[str]:
    data = bench.made("eight", partial(_write_eight_languages, bench))
    old = [f"en:{path.suffix[1:]}" for path in sorted(data.glob("test.q*"))]
    specs = [f"{each}={data}/train" for each in old]
    job = {"data": specs, "steps": OLD_MODEL_STEPS, "out": data / "model"}
    bench.run("graftmt", "call", function="train", **job)
    own = replace(bench, data=data)
    for count in 1, 3, 8:
        base = bench.made(f"eight-{count}", partial(_keep_directions, data / "model", old[:count]))

        def add(method: str, turn: int, base: Path = base) -> Result:
            job = {"model": base, "data": bench.spec(NEW, TASK), "steps": TINY_STEPS}
            job |= {"method": method, "out": f"{base}-{method}-{turn}"}
            return bench.run("graftmt", "call", turn, function="add", **job)

        found = bench.in_turn({method: partial(add, method) for method in ("fine-tune", "distill")})
        plain, distilled = (each["training"] for each in found.values())
        models = [open_model(f"{base}{end}") for end in ("", "-fine-tune-0", "-distill-0")]
        kept = [mean(bleu(own, m, each, "test") for each in old[:count]) for m in models[::2]]
        new = [bleu(bench, model, NEW, "captions/test") for model in models[1:]]
        scores = " | ".join(f"{first:.1f} / {second:.1f}" for first, second in (kept, new))
        yield f"{count} | {plain:.0f} | {distilled:.0f} | {distilled / plain:.2f}x | {scores}"


def _write_eight_languages(bench: Bench, folder: Path) -> None:
    """German and French, each in four alphabets. The captions have no eight languages."""
    for split, prefix in ("train", "captions/train"), ("test", "captions/test"):
        for number in range(8):
            pairs = bench.pairs(("en:de", "en:fr")[number % 2], prefix, 4_000)
            letters = {
                ord("a") + n: (0x61, 0x3B1, 0x430, 0x561)[number // 2] + n for n in range(26)
            }
            texts = {
                "en": [source for source, _ in pairs],
                f"qa{'abcdefgh'[number]}": [target.translate(letters) for _, target in pairs],
            }
            for language, lines in texts.items():
                (folder / f"{split}.{language}").write_text("\n".join(lines) + "\n", "utf-8")


def _keep_directions(name: Path, directions: list[str], folder: Path) -> None:
    model = open_model(name)
    routes = {key: each for key, each in model.vocabulary.routes.items() if str(key) in directions}
    save_model(replace(model, vocabulary=replace(model.vocabulary, routes=routes)), folder)
