import json
import random

import pytest
from support import SHARED, run, shared_lines, write_lines

import graftmt

PAIRS = [
    ("The dog sleeps in the garden.", "Der Hund schläft im Garten."),
    ("Where is the railway station?", "Wo ist der Bahnhof, bitte?"),
    ("We would like to pay the bill.", "Wir möchten die Rechnung bezahlen."),
    ("The weather is very nice today.", "Das Wetter ist heute sehr schön."),
    ("She is reading an interesting book.", "Sie liest ein interessantes Buch."),
    ("Go", "Los geht es"),
]


def table(path, pairs):
    return write_lines(path, map("\t".join, pairs))


def test_each_kind_of_bad_pair_is_dropped_and_located(tmp_path):
    bad = {
        "empty side": ("Alone", " "),
        "too long": ("a " * 1500, "b " * 1500),
        "copy": ("Same", "Same"),
        "in dev": ("Held out", "Anders"),
        "length ratio": ("Yes", "Das ist ein viel zu langer Satz für ein einziges kurzes Wort."),
        "duplicate": PAIRS[0],
    }
    data = f"en:de={table(tmp_path / 'a.tsv', [*PAIRS, *bad.values()])}"
    dev = f"en:de={table(tmp_path / 'dev.tsv', [('Held out', 'Zurückgehalten')])}"
    (found,) = json.loads(run("inspect", "--data", data, "--dev", dev, "--json").out)["corpora"]
    assert (found["read"], found["kept"], found["dropped"]) == (12, 6, dict.fromkeys(bad, 1))
    assert [found["examples"][reason][0]["line"] for reason in bad] == list(range(7, 13))
    printed = run("inspect", "--data", data, "--data", data, "--dev", dev, "--pairs")
    assert [tuple(json.loads(line).values()) for line in printed.out.splitlines()] == PAIRS
    assert "line 9: 'Same' -> 'Same'" in printed.err


def test_copies_are_kept_between_varieties_of_one_language(tmp_path):
    assert list(graftmt.inspect(f"en-US:en-GB={table(tmp_path / 'a.tsv', [('Hi', 'Hi')])}").pairs())


@pytest.mark.parametrize("language", ["zh", "ja", "bo", "ug", "fi"])
def test_other_scripts_are_not_thrown_away(language):
    shared_lines("flores/dev.en")
    for direction in f"en:{language}", f"{language}:en":
        (found,) = graftmt.inspect(f"{direction}={SHARED}/flores/dev").findings()
        assert found.kept >= 995 and not found.faults


@pytest.mark.parametrize("direction", ["en:de", "en:qaa"])
def test_swapped_sides_are_refused(tmp_path, direction):
    data = f"{direction}={table(tmp_path / 'a.tsv', [pair[::-1] for pair in PAIRS])}"
    assert "look swapped" in run("inspect", "--data", data).out
    outcome = run("train", "--data", data, "--out", tmp_path / "out")
    assert outcome.code == 2 and "look swapped" in outcome.err


@pytest.mark.parametrize(("start", "refused"), [(100, True), (900, False)])
def test_shifted_lines_are_dropped_or_if_many_refused(tmp_path, start, refused):
    draws = random.Random(0)
    lengths = [draws.randint(10, 30) for _ in range(1000)]
    sources, targets = (
        [f"{n} {word * (size + draws.randint(0, 3))}" for n, size in enumerate(lengths)]
        for word in ("ab", "cd")
    )
    targets = [*targets[:start], *targets[start + 1 :], "1000 cdcdcdcdcdcdcdcdcdcdcd"]
    data = f"qaa:qab={table(tmp_path / 'a.tsv', zip(sources, targets, strict=True))}"
    (found,) = graftmt.inspect(data).findings()
    assert (found.kept, found.dropped) == (start, {"shifted": 1000 - start})
    assert any(f"from about line {start + 1} on" in fault for fault in found.faults) == refused


def test_inspect_shows_what_a_model_cannot_spell(toy_model, tmp_path):
    data = f"qaa:qab={table(tmp_path / 'a.tsv', [('baba', 'kaka ß'), ('dada', 'lala ß')])}"
    assert (
        "U+00DF LATIN SMALL LETTER SHARP S (2)"
        in run("inspect", "--data", data, "--model", toy_model).out
    )
