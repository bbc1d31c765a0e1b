from functools import partial
from itertools import islice

import numpy as np
import pytest
from support import CPU, PAIR, toy_sentences

from graftmt.decoding.engine import Engine, Predictions
from graftmt.evaluation.forced import drift_probe
from graftmt.evaluation.report import Check, Limits, Scores, judge
from graftmt.lifelong.rehearsal import GREEDY, Rehearsal
from graftmt.lifelong.teacher import Teacher
from graftmt.lifelong.texts import excerpts, gather_material
from graftmt.models.loading import open_model
from graftmt.settings import Budget, Search
from graftmt.training.loop import Run
from graftmt.training.sequences import Sequences
from graftmt.training.workspace import Workspace


@pytest.fixture
def rehearsal(toy_model, tmp_path):
    model, run = open_model(toy_model), Run({}, Budget(), 1, CPU, Workspace(tmp_path, tmp_path))
    teacher = Teacher(model, model.vocabulary, run)
    return Rehearsal(teacher, None, model.vocabulary, [], {}, [], GREEDY, run)


def replayed(rehearsal, sentences, batches, search=GREEDY, guided=False):
    text = Sequences.of(rehearsal.vocabulary.encode(toy_sentences("qaa", sentences, 5), "qaa"))
    targets = (rehearsal.translated(text.select, PAIR, search, n) for n in range(search.n_best))
    replay = rehearsal.replay(PAIR, "test", text, text.select, *targets, guided=guided)
    return list(islice(replay.batches(100, rehearsal.run, visits=2), batches))


def texts(rehearsal, batch):
    sides = batch.examples.sources, batch.examples.targets
    decode = rehearsal.vocabulary.decode
    return list(zip(*(map(decode, side.select(batch.indices)) for side in sides), strict=True))


def test_replay_pairs_each_source_with_the_teachers_translation_and_distributions(rehearsal):
    truth = dict(zip(toy_sentences("qaa", 100, 5), toy_sentences("qab", 100, 5), strict=True))
    batches = replayed(rehearsal, 100, 5, guided=True)
    pairs = [pair for batch in batches for pair in texts(rehearsal, batch)]
    assert np.mean([truth[source] == target for source, target in pairs]) > 0.9
    for batch in batches:
        labels = rehearsal.vocabulary.labels(batch.examples.targets.select(batch.indices))
        assert np.mean(batch.teacher().rows[:, 0] == labels) > 0.98


def test_k_best_draws_a_translation_at_each_visit(rehearsal):
    drawn = {}
    for batch in replayed(rehearsal, 10, 30, Search(4, 2)):
        pairs = texts(rehearsal, batch)
        assert len({source for source, _ in pairs}) == len(pairs)
        for source, target in pairs:
            drawn.setdefault(source, set()).add(target)
    assert [len(targets) for targets in drawn.values()] == [2] * 10


def test_only_what_training_uses_is_made_and_only_once(rehearsal, monkeypatch):
    asked, search = [], Engine.search
    monkeypatch.setattr(Engine, "search", lambda *call: asked.extend(call[1]) or search(*call))
    first, again = (replayed(rehearsal, 5000, 3, guided=True) for _ in range(2))
    assert len(asked) == 250
    assert [texts(rehearsal, each) for each in again] == [texts(rehearsal, each) for each in first]


def test_the_shipped_text_checks_on_sentences_that_it_never_rehearses(t5_small, tmp_path):
    vocabulary = t5_small.vocabulary
    [general] = gather_material(
        excerpts(["en"], [], []), vocabulary, [], Workspace(tmp_path, tmp_path)
    )
    assert (len(general.rehearsal), len(general.check)) == (850, 200)
    rehearsed = {tuple(ids) for ids in general.rehearsal.select(range(850))}
    assert not rehearsed & {tuple(ids) for ids in general.check.select(range(200))}


def test_drift_is_the_teachers_probability_given_up():
    class Student:
        def predict(self, *_):
            rows = np.array([[7, 8], [8, 7], [9, 7], [5, 6]])
            return Predictions(rows, np.array([[0.7, 0.1]] * 4))

    odds = np.array([[0.9, 0.1], [0.5, 0.5], [0.6, 0.2], [0.8, 0.1]], np.float32)
    probe = drift_probe(PAIR, [], [], Predictions(np.array([[7, 8]] * 4), odds))
    assert probe.score(Student()) == pytest.approx(-100 * (0 + 0 + 0.6 + 0.8) / 4)
    assert probe.drifts(Student()) == pytest.approx((35, 35 - 100 * (0 + 0.6 + 0.6 + 0.7) / 4))


def test_a_direction_is_judged_by_its_worst_sign():
    sound, drifted = (
        Check("general", 200, 90.0, 4, 0.5, 70),
        Check("new corpus", 200, 60.0, 9, 0, 70),
    )
    before, slipped, fallen = (Scores(bleu, 50, 100, "", "") for bleu in (30.0, 28.5, 27.5))
    status = partial(judge, limits=Limits(5.0, 1.0))
    assert status((Check("general", 200, 90.0, 4, 1.5, 70),), None, None) == "damaged"
    guessed = Check("general", 200, 30.0, 9, 2, 25)
    assert (status((guessed,), None, None), status((guessed, sound), None, None)) == (
        "unchecked",
        "kept",
    )
    assert status((), None, None) == "unchecked"
    assert status((sound,), None, None) == status((), before, slipped) == "kept"
    assert status((sound, drifted), before, before) == status((sound,), before, fallen) == "damaged"
