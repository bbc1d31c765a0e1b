from dataclasses import replace

import pytest
import torch
from support import toy_sentences, write_lines

from graftmt.lifelong import texts
from graftmt.network.architecture import PRESETS, stock_architecture

# Toy languages under real tags, so that py3langid and the general text come into play.
TOYS = {"en": "qaa", "de": "qab", "fr": "qac", "cs": "qad"}


@pytest.fixture
def data(tmp_path):
    """A folder with the prefixes train-de, train-fr, train-cs, dev and test."""
    folder = tmp_path / "data"
    folder.mkdir()
    sizes = {"train-de": 60, "train-fr": 60, "train-cs": 60, "dev": 5, "test": 8}
    for seed, (prefix, count) in enumerate(sizes.items()):
        for language, toy in TOYS.items():
            write_lines(folder / f"{prefix}.{language}", toy_sentences(toy, count, seed))
    return folder


@pytest.fixture
def recipe(tmp_path):
    """Writes a recipe with a task from English into each of `targets`, and gives its path."""

    def write(*rows, top="", options="steps = 2", targets=("de", "fr"), name="toy"):
        tasks = ", ".join(
            f'{{name = "{tag}", directions = "en:{tag}", train = "train-{tag}", '
            'dev = "dev", test = "test"}'
            for tag in targets
        )
        size = "" if "base =" in top else 'size = "tiny"'
        lines = ['title = "Toy"', top, f"task = [{tasks}]", "[options]", size, options]
        return write_lines(tmp_path / f"{name}.toml", lines + [f"[[row]]\n{row}" for row in rows])

    return write


@pytest.fixture
def minute_models(monkeypatch):
    shape = stock_architecture(width=32, heads=2, feed_forward=32, layers=1)
    for size in "tiny", "base":
        monkeypatch.setitem(PRESETS, size, replace(PRESETS["tiny"], architecture=shape))
    threads = torch.get_num_threads()
    torch.set_num_threads(1)  # At this size, threads only wait for one another.
    yield
    torch.set_num_threads(threads)


@pytest.fixture
def little_general_text(monkeypatch, tmp_path_factory):
    """An untrained teacher writes every sentence up to its length limit, which is slow."""
    folder = tmp_path_factory.mktemp("general")
    for seed, purpose in enumerate(["check", "rehearse"]):
        write_lines(folder / f"en.{purpose}.txt", toy_sentences("qaa", 4, seed))
    monkeypatch.setattr(texts, "_SHIPPED", folder)
