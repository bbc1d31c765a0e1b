"""Reading recipes, and which stages they come to. Nothing is trained here."""

import shutil

import pytest

from graftmt.errors import GraftError
from graftmt.experiments import running
from graftmt.experiments.jobs import missing_jobs
from graftmt.experiments.plan import make_plan
from graftmt.experiments.store import Store

SINGLE, JOINT = 'name = "S"\nkind = "single"', 'name = "J"\nkind = "joint"'
TUNED = 'name = "F"\nmethod = "fine-tune"'


def keys(path, data):
    return [[stage.key for stage in trial.stages] for trial in make_plan(path, data).trials]


def test_rows_share_the_stages_that_they_have_in_common(recipe, data):
    rows = [
        SINGLE,
        TUNED,
        'name = "Defaults"\nmethod = "fine-tune"\nfirst = {reverse = false}\noptions = {rate = 1}',
        'name = "Slow"\nmethod = "fine-tune"\noptions = {rate = 0.5}',
        'name = "EWC"\nmethod = "ewc"\nfirst = {fisher = true}',
        'name = "Reseeded"\nmethod = "fine-tune"\nseeds = [2]',
    ]
    single, tuned, defaults, slow, ewc, reseeded = keys(recipe(*rows), data)
    assert single[0] == tuned[0] == slow[0]
    assert defaults == tuned
    assert len({*single, *tuned, *slow, *ewc, *reseeded}) == 2 + 1 + 1 + 2 + 2


def test_a_key_follows_the_training_data_but_not_its_place_or_the_test_set(recipe, data, tmp_path):
    path, moved = recipe(TUNED), shutil.copytree(data, tmp_path / "moved")
    (moved / "test.de").write_text("other\n" * 8)
    [before] = keys(path, data)
    assert keys(path, moved) == [before]
    (moved / "train-fr.fr").write_text("other\n" * 60)
    [after] = keys(path, moved)
    assert (after[0], after[1] != before[1]) == (before[0], True)
    (moved / "train-de.de").write_text("other\n" * 60)
    assert set(keys(path, moved)[0]).isdisjoint(after)


def test_tasks_learned_together_get_their_budgets_together(recipe, data):
    grown = f"{TUNED}\ninitial = 2\noptions = {{steps = 7}}"
    path = recipe(JOINT, grown, options="steps = 10\nk_best = 2", targets=("de", "fr", "cs"))
    joint, sequential = (trial.stages for trial in make_plan(path, data).trials)
    assert [stage.arguments for stage in joint + sequential] == [
        {"size": "tiny", "steps": 30, "seed": 1},
        {"size": "tiny", "steps": 20, "seed": 1},
        {"method": "fine-tune", "steps": 7, "k_best": 2, "seed": 1},
    ]


def test_tuning_never_reads_a_test_set(recipe, data):
    for path in data.glob("test.*"):
        path.unlink()
    top = 'score_on = "dev"\ntest = [{name = "X", directions = "de:fr", path = "test"}]'
    [trial] = make_plan(recipe(TUNED, top=top), data).trials
    assert {measure.test.path for measure in trial.measures} == {str(data / "dev")}


def test_the_longest_chain_starts_first(recipe, data, tmp_path):
    plan = make_plan(recipe(SINGLE, JOINT, TUNED, targets=("de", "fr", "cs")), data)
    jobs = missing_jobs([plan], Store(tmp_path / "out"))
    # Steps by directions: joint 6 x 3; the chain 2 x 1, 2 x 2 and 2 x 3; each other single 2 x 1.
    assert [job.chain_cost for job in jobs] == [18, 12, 10, 6, 2, 2]
    assert [job.after for job in jobs[1:4]] == [[], [jobs[1].stage.key], [jobs[2].stage.key]]


@pytest.mark.parametrize(
    ("row", "settings", "message"),
    [
        (SINGLE, {"top": "bean = 4"}, "takes no 'bean'. Use .*beam"),
        (SINGLE, {"top": "beam = true"}, "Give a whole number"),
        (SINGLE, {"top": "beam = 0"}, "The beam is 0"),
        (SINGLE, {"top": "beam ="}, "not TOML"),
        (SINGLE, {"top": "seeds = [1, 1]"}, "comes twice"),
        (SINGLE, {"options": "seed = 3"}, "takes no 'seed'"),
        (SINGLE, {"options": "steps = -1"}, "above 0"),
        (SINGLE, {"targets": ["it"]}, r"needs test\.en and test\.it"),
        ('kind = "single"', {}, "has no 'name'"),
        ('name = "A"', {}, "has no method"),
        ('name = "A"\nmethod = "magic"', {}, "Give one of .*distill"),
        ('name = "A"\nmethod = "ewc"', {}, "fisher = true"),
        (f"{TUNED}\noptions = {{reverse = true}}", {}, "takes no 'reverse'"),
        (f"{TUNED}\ninitial = 2", {}, "Give 1 to 1"),
        (f"{TUNED}\npivot = true", {}, "Set pivot"),
    ],
)
def test_a_mistake_is_named_before_any_work(recipe, data, tmp_path, row, settings, message):
    with pytest.raises(GraftError, match=f"toy.toml: .*{message}"):
        running.experiment(recipe(row, **settings), data, tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_a_missing_extra_is_named_before_any_work(recipe, data, tmp_path, monkeypatch):
    monkeypatch.setattr(running, "find_spec", lambda name: None)
    with pytest.raises(GraftError, match=r"graftmt\[experiments\]"):
        running.experiment(recipe(SINGLE, top="curves = true"), data, tmp_path / "out")
    assert not (tmp_path / "out").exists()
