from functools import partial
from itertools import islice

import numpy as np
import pytest
from support import CPU, PAIR, toy_sentences

from graftmt.decoding.engine import Engine, Predictions
from graftmt.evaluation.forced import drift_probe
from graftmt.evaluation.report import Check, Scores, judge
from graftmt.lifelong.replay import Replay
from graftmt.lifelong.teacher import Teacher
from graftmt.lifelong.texts import gather_material
from graftmt.models.loading import open_model
from graftmt.settings import Budget, Search
from graftmt.training.loop import Run
from graftmt.training.sequences import Sequences
from graftmt.training.workspace import Workspace


@pytest.fixture
def teacher(toy_model, tmp_path):
    return Teacher(open_model(toy_model), Run({}, Budget(), 1, CPU, Workspace(tmp_path, tmp_path)))


def replayed(teacher, replay, sentences, batches):
    vocabulary = teacher.model.vocabulary
    sources = Sequences.of(vocabulary.encode(toy_sentences("qaa", sentences, 5), "qaa"))
    return list(islice(replay.batches(teacher, PAIR, "test", sources, 100, seed=1), batches))


def texts(teacher, batch):
    sides = batch.examples.sources, batch.examples.targets
    decode = teacher.model.vocabulary.decode
    return list(zip(*(map(decode, side.select(batch.indices)) for side in sides), strict=True))


def test_replay_pairs_each_source_with_the_teachers_translation_and_distributions(teacher):
    truth = dict(zip(toy_sentences("qaa", 100, 5), toy_sentences("qab", 100, 5), strict=True))
    batches = replayed(teacher, Replay(Search(beam=1), True, 1), 100, 5)
    pairs = [pair for batch in batches for pair in texts(teacher, batch)]
    assert np.mean([truth[source] == target for source, target in pairs]) > 0.9
    for batch in batches:
        labels = teacher.model.vocabulary.labels(batch.examples.targets.select(batch.indices))
        assert np.mean(batch.teacher().rows[:, 0] == labels) > 0.98


def test_k_best_draws_a_translation_at_each_visit(teacher):
    drawn = {}
    for batch in replayed(teacher, Replay(Search(4, 2), False, 1), 10, 30):
        pairs = texts(teacher, batch)
        assert len({source for source, _ in pairs}) == len(pairs)
        for source, target in pairs:
            drawn.setdefault(source, set()).add(target)
    assert [len(targets) for targets in drawn.values()] == [2] * 10


def test_only_what_training_uses_is_made_and_only_once(teacher, tmp_path, monkeypatch):
    replay = Replay(Search(beam=1), True, 2)
    first = replayed(teacher, replay, 5000, 3)
    assert len(list(tmp_path.iterdir())) == 1
    monkeypatch.setattr(Engine, "search", None)
    again = replayed(teacher, replay, 5000, 3)
    assert [texts(teacher, batch) for batch in again] == [texts(teacher, batch) for batch in first]


def test_the_shipped_text_checks_on_sentences_that_it_never_rehearses(t5_small, tmp_path):
    vocabulary = t5_small.vocabulary
    [general] = gather_material("en", vocabulary, [], [], Workspace(tmp_path, tmp_path))
    assert (len(general.rehearsal), len(general.check)) == (850, 200)
    rehearsed = {tuple(ids) for ids in general.rehearsal.select(range(850))}
    assert not rehearsed & {tuple(ids) for ids in vocabulary.encode(general.check, "en")}


def test_drift_is_the_teachers_probability_given_up():
    class Student:
        def predict(self, *_):
            return Predictions(np.array([[7], [8], [9], [5]]), None)

    odds = np.array([[0.9, 0.1], [0.5, 0.5], [0.6, 0.2], [0.8, 0.1]], np.float32)
    probe = drift_probe(PAIR, [], [], Predictions(np.array([[7, 8]] * 4), odds))
    assert probe.score(Student()) == pytest.approx(-100 * (0 + 0 + 0.6 + 0.8) / 4)


def test_a_direction_is_judged_by_its_worst_sign():
    sound, drifted = Check("general", 200, 90.0, 0.5), Check("new corpus", 200, 60.0, 9.0)
    before, slipped, fallen = (Scores(bleu, 50, 100, "", "") for bleu in (30.0, 28.5, 27.5))
    status = partial(judge, drift_limit=5.0)
    assert status((), None, None) == "unchecked"
    assert status((sound,), None, None) == status((), before, slipped) == "kept"
    assert status((sound, drifted), before, before) == status((sound,), before, fallen) == "damaged"
