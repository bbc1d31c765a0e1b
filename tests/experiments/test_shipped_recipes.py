"""What recipes/ holds."""

import json
import re
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
from support import SHARED, shared_lines, toy_sentences, write_lines

from graftmt.corpus.lines import read_lines
from graftmt.experiments.reading import read_recipe
from graftmt.experiments.running import experiment

RECIPES = Path(__file__).parents[2] / "recipes"


def test_every_recipe_is_valid():
    assert len([read_recipe(path) for path in RECIPES.rglob("*.toml")]) >= 15


@pytest.mark.usefixtures("minute_models", "little_general_text")
@pytest.mark.parametrize("name", ["ted-many-to-one", "ccmt-one-to-many"])
def test_the_papers_recipes_run_on_toy_data(name, tmp_path):
    """The other two have the same rows as these, and the same data turned around."""
    text = (RECIPES / f"paper/{name}.toml").read_text()
    text = text.replace("curves = true", "unmasked = false")
    # A teacher must at least learn to end its sentences.
    text = text.replace("[options]", "[options]\nsteps = 1\nrate = 8")
    text = text.replace("[[task]]", "[[task]]\nsteps = 20", 1)
    text = text.replace('kind = "joint"', 'kind = "joint"\noptions = { steps = 1 }')
    text = re.sub(r"(?s)(\[\[task\]\].*)\[\[task\]\].*?\n\n", r"\1", text)  # Two tasks will do.
    recipe = tomllib.loads(text)
    for task in recipe["task"]:
        (tmp_path / task["train"]).parent.mkdir(parents=True)
        for part, count in ("train", 20), ("dev", 2), ("test", 2):
            for tag in task["directions"].split(":"):
                lines = toy_sentences("qaa" if tag in ("en", "zh") else "qab", count, count)
                write_lines(tmp_path / f"{task[part]}.{tag}", [line[:9] for line in lines])
    tables = experiment(write_lines(tmp_path / "toy.toml", [text]), tmp_path, tmp_path / "out")
    assert all(f"| {row['name']} |" in tables for row in recipe["row"])


def test_the_script_cuts_the_captions_that_the_results_come_from(tmp_path):
    shared_lines("captions/dev.en")  # Skips where there are none.
    for ours, theirs in ("train", "train"), ("dev", "val"), ("test", "test_2016_flickr"):
        for tag in "en", "de", "fr", "cs":
            shutil.copy(SHARED / f"captions/{ours}.{tag}.gz", tmp_path / f"{theirs}.{tag}.gz")
    script = [sys.executable, RECIPES / "make_captions.py", tmp_path, "--raw", tmp_path]
    subprocess.run(script, check=True)
    for path in (SHARED / "captions").iterdir():
        assert list(read_lines(tmp_path / "captions" / path.name)) == list(read_lines(path))


@pytest.mark.usefixtures("minute_models")
def test_the_cascade_papers_recipe_runs_on_toy_data(tmp_path):
    """With the kinds of row that only our own recipes have. Zh-De has the same rows."""
    text = (RECIPES / "paper/wmt-fr-de.toml").read_text().replace("300000", "2")
    text = text.replace("[[leg]]", "[[leg]]\nsteps = 25").replace(
        "[options]", "[options]\nrate = 8"
    )
    rows = {
        "Apart": 'kind = "cascade"\nmethod = "pivot"\nown_vocabularies = true',
        "Narrow": 'kind = "cascade"\nmethod = "soft"\npivoting = { pivot_beam = 1, alpha = 2 }',
        "Student": 'kind = "distilled"\nteacher = "Narrow"\noptions = { text = "fr=text" }',
    }
    text += "".join(f'[[row]]\nname = "{name}"\n{row}\n' for name, row in rows.items())
    toys = {"fr": "qaa", "en": "qab", "de": "qac"}
    for seed, pair in enumerate(["fr-en", "en-de", "fr-de"]):
        (tmp_path / "wmt" / pair).mkdir(parents=True)
        for part, count in ("train", 40), ("dev", 2), ("test", 2):
            for tag in pair.split("-"):
                lines = [line[:9] for line in toy_sentences(toys[tag], count, count + seed)]
                write_lines(tmp_path / f"wmt/{pair}/{part}.{tag}", lines)
    write_lines(tmp_path / "text", [line[:9] for line in toy_sentences("qaa", 30, 9)])
    out = tmp_path / "out"
    tables = experiment(write_lines(tmp_path / "toy.toml", [text]), tmp_path, out)
    assert all(f"| {row['name']} |" in tables for row in tomllib.loads(text)["row"])
    assert "Δ pivot" in tables

    stages = {
        n: row["stages"][0] for n, row in json.loads((out / "toy.json").read_text())["rows"].items()
    }
    assert stages["Narrow"] == stages["Soft cascade"] == stages["Student"][:3]
    assert stages["Pivot"][:2] == stages["Narrow"][:2] != stages["Apart"][:2]
