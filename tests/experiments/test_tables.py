"""Tables from stored results that are written by hand, with no model anywhere."""

import json
from dataclasses import asdict

import pytest
from sacrebleu.metrics import BLEU
from sacrebleu.significance import PairedTest
from support import toy_sentences, write_lines

from graftmt.evaluation.scores import score_texts
from graftmt.experiments import timing
from graftmt.experiments.judging import LanguageCheck, p_values
from graftmt.experiments.pictures import panels
from graftmt.experiments.plan import make_plan
from graftmt.experiments.running import experiment
from graftmt.experiments.stages import Data
from graftmt.experiments.store import Store, read_json, write_json
from graftmt.languages import Direction

GERMAN = "Ein kleiner Hund läuft über die grüne Wiese."
FRENCH = "Un petit chien court dans les champs verts."


def fill(path, data, out, bleu, lines=lambda measure: measure.test.sides()[1]):
    """Store `bleu[row, seed][direction]`, a score for each stage in turn, for every trial."""
    plan, store = make_plan(path, data), Store(out)
    for trial in plan.trials:
        for stage in trial.stages:
            known = [str(dev.direction) for each in stage.lineage for dev in each.dev]
            curve = [
                {"step": step, "cpu_seconds": step / 10, "bleu": dict.fromkeys(known, score)}
                for step, score in ((100, 5), (200, 9), (300, 8))
            ]
            write_json(store.record(stage), {"device": "CPU", "cpu_seconds": 40, "curve": curve})
        for test, history in trial.histories.items():
            values = bleu[trial.row.name, trial.seed][str(test.direction)]
            measures = [*history, trial.unmasked[test]]
            for measure, value in zip(measures, [*values, 0], strict=True):
                scores = asdict(score_texts(["a"], ["a"], "de")) | {"bleu": value}
                write_json(store.result(measure), {"scores": scores, "hypotheses": lines(measure)})
    return plan, store


def test_a_table_worked_out_by_hand(recipe, data, tmp_path):
    for tag, line in ("de", GERMAN), ("fr", FRENCH):
        write_lines(data / f"test.{tag}", [line] * 8)
    path = recipe(
        'name = "Single"\nkind = "single"',
        'name = "Joint"\nkind = "joint"',
        'name = "a|*b*"\nmethod = "distill"\nseeds = [1, 2]\npaper = 29.09',
        top="curves = true",
    )
    bleu = {
        ("Single", 1): {"en:de": [30], "en:fr": [40]},
        ("Joint", 1): {"en:de": [33], "en:fr": [42]},
        ("a|*b*", 1): {"en:de": [30, 29], "en:fr": [41]},
        ("a|*b*", 2): {"en:de": [32, 30], "en:fr": [44]},
    }

    def lines(measure):  # With no mask, two of the eight French lines come out in German.
        right = measure.test.sides()[1]
        return right if measure.masked else [GERMAN] * 2 + right[2:]

    plan, store = fill(path, data, tmp_path / "out", bleu, lines)
    text = experiment(path, data, store.out)
    assert (
        r"| a\|\*b\* | 29.50 | 42.50 | 36.00 ± 1.41 | +1.00 | -1.50 | 1.50 | 0.00 | 12.50 | 29.09 |"
    ) in text
    assert "| Joint | 33.00 | 42.00 | 37.50 | +2.50 | +0.00 |  | 0.00 | 12.50 |  |" in text
    assert "| Single | 1 | 80 | 40 |\n| Joint | 1 | 40 | 20 |\n" in text
    assert r"| a\|\*b\* | 1, 2 | 80 | 20 |" in text
    assert (store.out / "toy.md").read_text() == text
    summary = json.loads((store.out / "toy.json").read_text())
    assert summary["tasks"]["rows"]["a|*b*"]["bleu_by_seed"]["en:fr"] == [41, 44]
    assert not (store.out / "models").exists()
    assert (store.out / "toy.png").read_bytes().startswith(b"\x89PNG")
    line = {"a|*b*": {100: 5, 200: 9, 300: 8}}
    assert panels(plan, store) == {"de": line, "fr": line}


def test_only_a_significant_gain_over_the_single_model_is_marked(recipe, data, tmp_path):
    path = recipe('name = "Single"\nkind = "single"', 'name = "Joint"\nkind = "joint"')
    bleu = {
        ("Single", 1): {"en:de": [0], "en:fr": [100]},
        ("Joint", 1): {"en:de": [100], "en:fr": [0]},
    }

    def lines(measure):
        good = (len(measure.stage.data) == 2) == (measure.test.direction.target == "de")
        return measure.test.sides()[1] if good else ["x"] * 8

    fill(path, data, tmp_path / "out", bleu, lines)
    assert r"| Joint | 100.00\* | 0.00 | 50.00 |" in experiment(path, data, tmp_path / "out")


def test_p_values_are_sacrebleus_with_the_languages_tokenizer():
    references, noise = toy_sentences("qab", 40, 0), toy_sentences("qab", 40, 1)
    baseline, system = references[:20] + noise[20:], noise[:17] + references[17:]
    named, metrics = [("a", baseline), ("b", system)], {"BLEU": BLEU(tokenize="char")}
    theirs = PairedTest(named, metrics, [references], "bs")()[1]["BLEU"][1].p_value
    signature = score_texts(system, references, "bo").bleu_signature
    assert 0.05 < theirs < 1
    assert p_values(baseline, [system, baseline], references, signature) == [theirs, 1.0]


def test_the_wrong_language_rate_counts_blanks_and_skips_unknown_languages():
    check = LanguageCheck(["de-AT", "fr", "qaa"])
    assert check.wrong([GERMAN, GERMAN, FRENCH, ""], "de-AT") == 50
    assert check.wrong([GERMAN], "qaa") is None
    assert LanguageCheck(["de", "qaa"]).wrong([FRENCH], "de") is None


def test_cpu_time_leaves_out_watching_and_survives_a_resume(data, tmp_path, monkeypatch):
    now, file = [0.0], tmp_path / "clock.json"
    monkeypatch.setattr(timing.time, "process_time", lambda: now[0])
    dev = Data(Direction("en", "de"), str(data / "dev"), "")

    class Perfect:
        def translate(self, sources, direction, beam):
            now[0] += 1000
            return dev.sides()[1]

    for steps in (100, 200), (200, 300):  # The first run is killed, and step 200 comes again.
        stopwatch = timing.Stopwatch(file, [dev])
        for step in steps:
            now[0] += 10
            stopwatch.watch(step, Perfect())
    now[0] += 1
    stopwatch.stop()
    stored = read_json(file)
    assert stored["cpu_seconds"] == 41
    points = [(point["step"], point["cpu_seconds"]) for point in stored["curve"]]
    assert points == [(100, 10), (200, 30), (300, 40)]
    assert stored["curve"][0]["bleu"] == {"en:de": pytest.approx(100)}
