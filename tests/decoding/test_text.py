"""Sentences, placeholders and loops, around a model whose output the test decides."""

import random
import re
from collections import Counter

import pytest
from echo import translator

from graftmt.decoding.placeholders import is_faithful, placeholders
from graftmt.errors import GraftError

KEPT = ["%s", "%d", "%(name)s", "%1$s", "{0}", "{}", "{{a.b}}", "%{user}", "${x}", "<br/>", "&amp;",
        "https://a.example/b?c=1.D", "me@a.example", "😀", "Dvořák"]  # fmt: skip


def best(line, **script):
    return next(translator(**script).stream([line]))[0]


@pytest.mark.parametrize(
    ("line", "sentences"),
    [
        ("Dr. Smith came. He left! Why?", ["Dr. Smith came.", "He left!", "Why?"]),
        ("一。二。三", ["一。", "二。", "三"]),
        ("क। ख। ሀ። ለ", ["क।", "ख।", "ሀ።", "ለ"]),
        ('<b title="A. B">One.</b> <i>Two. Three.</i>', ["One.", "Two.", "Three."]),
    ],
)
def test_a_paragraph_is_translated_by_sentences(line, sentences):
    scripted = translator(str)
    assert scripted.translate(line).replace(" ", "") == line.replace(" ", "")
    assert scripted._engine.seen == sentences


def test_no_line_and_no_sentence_is_lost():
    lines = [f"  Line {n}. It goes on." if n % 7 else "" for n in range(1000)]
    lines[500] = " ".join(f"Sentence {n} has six words too." for n in range(500))
    lines[501] = " ".join(f"w{n}" for n in range(3000))  # With no sentence end at all.
    assert translator().translate(lines) == [line.upper() for line in lines]


def test_a_line_past_the_limit_is_refused():
    with pytest.raises(GraftError, match="Line 2 has over 200,000"):
        translator().translate(["a", "b " * 100_001])


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("Hello %(name)s, see https://a.example/x.", "HELLO %(name)s, SEE https://a.example/x."),
        ("Click <a href='x'>here</a> now (%s)", "CLICK <a href='x'>HERE</a> NOW (%s)"),
        ("Ask Dvořák 😀 about 41 {things}", "ASK Dvořák 😀 ABOUT 41 {things}"),
        ("It’s 50% done, 100% sure", "IT'S 50% DONE, 100% SURE"),
        ("use %.*s of %dpx at %H:%M, $name", "USE %.*s OF %dPX AT %H:%M, $name"),
        (
            "一 help@a.example一二 or www.a.example一二 too",
            "一 help@a.example一二 OR www.a.example一二 TOO",
        ),
        ("if a<b and c>d", "IF A<B AND C>D"),
        ("<b>{0}</b>: %s", "<b>{0}</b>: %s"),
    ],
)
def test_stand_ins_carry_what_a_model_would_mangle(line, expected):
    assert (best(line).text, best(line).guessed) == (expected, False)


def test_named_placeholders_may_move_and_unnamed_ones_may_not():
    def backwards(text):
        return " ".join(text.split()[::-1])

    assert best("copy {a} to {b}", function=backwards).text == "{b} to {a} copy"
    moved = best("copy %s to %d", function=backwards)
    assert (moved.text, moved.guessed) == ("%s to %d copy", True)


def test_a_lost_placeholder_is_put_back_and_flagged(capsys):
    found = best("one two %s three four.", function=lambda _: "eins zwei drei vier.")
    assert (found.text, found.guessed) == ("eins zwei %s drei vier.", True)
    assert "Check the placeholders: the en:de translation of line 1." in capsys.readouterr().err
    assert best("no variable", function=lambda _: "keine %s Variable").text == "keine Variable"


@pytest.mark.parametrize("seed", range(5))
def test_whatever_a_model_writes_each_placeholder_comes_back_once(seed):
    draws = random.Random(seed)

    def vandal(text):
        words = [word for word in text.split() for _ in range(draws.choice([0, 1, 1, 1, 2]))]
        draws.shuffle(words)
        return " ".join(
            re.sub(r"\d", "7", word) if draws.random() < 0.2 else word for word in words
        )

    for _ in range(200):
        words = draws.choices([*KEPT, *["some", "words", "7"] * 5], k=draws.randint(1, 9))
        for tag in draws.sample("biu", draws.randint(0, 2)):
            words = ["first", f"<{tag}>{words[0]}", *words[1:], f"last</{tag}>"]
        line = " ".join(words)
        found = best(line, function=vandal).text
        assert Counter(placeholders(found)) == Counter(placeholders(line)), (line, found)
        assert is_faithful(line, found)
        assert all(found.count(each) == line.count(each) for each in KEPT[-2:])


@pytest.mark.parametrize("text", ["Fiyatlar %5 artti", "Eine 10 %ige Loesung"])
def test_a_percentage_is_no_invented_placeholder(text):
    assert best("five percent", function=lambda _: text).text == text


def test_a_loop_is_cut_down_and_flagged_but_real_repetition_stays():
    looped = best("Home", function=lambda _: "Start " + "der Seite " * 9 + "der", cut=True)
    assert (looped.text, looped.cut) == ("Start der Seite der", True)
    assert best("no no no no no", cut=True).text == "NO NO NO NO NO"
