"""Recipes run for real, with minute models and a few steps."""

import functools
import shutil
from pathlib import Path

import pytest
import sacrebleu
from support import PAIR, random_model

import graftmt
from graftmt.api import teaching
from graftmt.errors import GraftError
from graftmt.experiments.plan import make_plan
from graftmt.experiments.running import experiment
from graftmt.experiments.store import Store, read_json
from graftmt.experiments.timing import Stopwatch

pytestmark = pytest.mark.usefixtures("minute_models", "little_general_text")

SINGLE, TUNED = 'name = "S"\nkind = "single"', 'name = "F"\nmethod = "fine-tune"'


@pytest.fixture
def calls(monkeypatch):
    """Each call of `train` or `add`: its name, and the corpora that it was given."""
    made = []

    def spy(function):
        @functools.wraps(function)
        def call(*arguments, **options):
            specs = [*options["data"], *options["dev"]]
            made.append([function.__name__, *(f"{x[:5]} {Path(x).name}" for x in specs)])
            return function(*arguments, **options)

        monkeypatch.setattr(teaching, function.__name__, call)

    spy(teaching.train)
    spy(teaching.add)
    return made


def test_stages_are_shared_see_only_their_task_and_are_not_needed_again(
    recipe, data, tmp_path, calls
):
    top, out = "curves = true\nbeam = 2", tmp_path / "out"
    paths = [recipe(SINGLE, top="beam = 2", name="a"), recipe(TUNED, top=top, name="b")]
    tables = experiment(paths, data, out)
    assert calls == [
        ["train", "en:de train-de", "en:de dev"],
        ["add", "en:fr train-fr", "en:fr dev"],
        ["train", "en:fr train-fr", "en:fr dev"],
    ]
    [trial] = make_plan(paths[1], data).trials
    record = read_json(Store(out).record(trial.finals[0]))
    assert list(record["curve"][-1]["bleu"]) == ["en:de", "en:fr"]
    assert 0 < record["curve"][-1]["cpu_seconds"] <= record["cpu_seconds"]
    assert {entry["direction"] for entry in record["report"]["directions"]} == {"en:de", "en:fr"}

    shutil.copytree(out / "results", tmp_path / "home/results")
    moved = shutil.move(data, tmp_path / "moved")
    assert experiment(paths, moved, tmp_path / "home") == tables
    assert len(calls) == 3
    Store(tmp_path / "home").result(trial.measures[1]).unlink()  # The second stage's.
    experiment(paths, moved, tmp_path / "home")
    assert calls[3:] == calls[:2]


def test_an_interrupted_run_goes_on_where_it_stopped(recipe, data, tmp_path, calls, monkeypatch):
    watch = Stopwatch.watch

    def interrupt(*arguments):
        watch(*arguments)
        if len(calls) == 2:
            raise KeyboardInterrupt

    monkeypatch.setattr(Stopwatch, "watch", interrupt)
    with pytest.raises(KeyboardInterrupt):
        experiment(recipe(TUNED), data, tmp_path / "out")
    assert "| F |" in experiment(recipe(TUNED), data, tmp_path / "out")
    assert [call[0] for call in calls] == ["train", "add", "add"]


def test_a_failure_in_one_process_stops_only_what_starts_from_it(recipe, data, tmp_path):
    path, out = recipe(SINGLE, TUNED), tmp_path / "out"
    first, other = make_plan(path, data).trials[0].stages
    Store(out).scratch(first).mkdir(parents=True)
    (Store(out).scratch(first) / "in the way").touch()
    with pytest.raises(GraftError, match=f"(?s)holds something else.*It starts from {first.key}"):
        experiment(path, data, out, jobs=2)
    assert [each.name for each in (out / "results").iterdir()] == [other.key]
    assert "**Unfinished, and left out:** S, seed 1; F, seed 1." in (out / "toy.md").read_text()


def test_a_base_model_is_scored_directly_and_through_the_pivot(recipe, data, tmp_path):
    specs = [f"{pair}={data}/train-de" for pair in ("de:en", "en:fr")]
    base = graftmt.load(teaching.train(specs, data / "base", size="tiny", steps=30, rate=5))
    extra = '{name = "X", directions = ["de:en", "de:fr"], path = "test", lines = 6}'
    top = f'base = "base"\npivot = "en"\nbeam = 2\ntest = [{extra}]'
    rows = 'name = "P"\nkind = "initial"\npivot = true', TUNED
    path, out = recipe(*rows, top=top, targets=["cs"]), tmp_path / "out"
    experiment(path, data, out)

    german, english = ((data / f"test.{tag}").read_text().splitlines()[:6] for tag in ("de", "en"))
    between = base.translate(german, "de:en", beam=2)
    direct, pivoted = make_plan(path, data).trials[0].measures[1:3]
    assert read_json(Store(out).result(direct))["hypotheses"] == between
    assert read_json(Store(out).result(pivoted))["hypotheses"] == base.translate(
        between, "en:fr", beam=2
    )
    table = read_json(out / "toy.json")["extras"]["X"]["rows"]
    before = round(sacrebleu.corpus_bleu(between, [english]).score, 2)
    assert table["P"]["bleu"]["de:en"] == before > 0
    assert table["F"]["worst_forgetting"] == pytest.approx(before - table["F"]["bleu"]["de:en"])
    assert (list(table["F"]["bleu"]), table["F"]["average"]) == (["de:en"], None)


def test_without_masks_a_direction_may_write_all_text_and_the_end_mark():
    model = random_model(words=3)  # Rows 0 to 3 are controls, and 2 is the end mark.
    assert model.unmasked().vocabulary.routes[PAIR].writable.tolist() == [2, 4, 5, 6, 7]
    assert model.vocabulary.routes[PAIR].writable.tolist() == [2, 5, 6, 7]
