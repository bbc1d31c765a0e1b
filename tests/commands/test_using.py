import json
import subprocess
import sys

import pytest
import sacrebleu
from support import contents, run, toy_sentences, write_lines

import graftmt
from graftmt.decoding.long_lines import split_if_long

SOURCES, TARGETS = toy_sentences("qaa", 20, 42), toy_sentences("qab", 20, 42)


def test_one_line_comes_out_for_each_line_in(toy_model):
    a, b, c = SOURCES[:3]
    odd = b.replace(" ", "\r", 1).replace(" ", "\u2028", 1).replace(" ", "\x85", 1)
    outcome = run("translate", toy_model, stdin=f"\ufeff{a}\r\n\n{odd}\n \t\n{c}".encode())
    assert outcome.out == "{}\n\n{}\n\n{}\n".format(*TARGETS[:3])


def test_a_very_long_line_is_translated_in_parts_and_named(toy_model):
    outcome = run("translate", toy_model, stdin=f"{'baba ' * 3000}\n{SOURCES[0]}\n".encode())
    assert outcome.out.split("\n")[1:] == [TARGETS[0], ""]
    assert "too long: the qaa:qab translation of line 1." in outcome.err


def test_parts_of_a_long_line_end_with_sentences_and_lose_nothing(t5_small):
    vocabulary = t5_small.vocabulary
    line = " ".join(
        f"Sentence number {n} is about antidisestablishmentarianism." for n in range(90)
    )
    parts = split_if_long(vocabulary.encode([line], "en")[0], vocabulary)
    texts = [vocabulary.decode(part) for part in parts]
    assert " ".join(texts) == line
    assert all(text.endswith("ism.") for text in texts)
    assert max(map(len, parts)) <= 64


def test_n_best_lists_are_json_lines(toy_model, tmp_path):
    file = write_lines(tmp_path / "in.txt", SOURCES[:2])
    outcome = run("translate", toy_model, file, "--pair=qaa:qab", "--n-best=3")
    lists = [json.loads(line) for line in outcome.out.splitlines()]
    assert [best[0]["text"] for best in lists] == TARGETS[:2]
    assert all(best[0]["score"] > best[1]["score"] > best[2]["score"] for best in lists)


def test_programs_translate_strings_and_lists(toy_model):
    translator = graftmt.load(toy_model)
    assert translator.translate(SOURCES[:3], "qaa:qab") == TARGETS[:3]
    assert translator.translate(f"{SOURCES[0]}\n\n{SOURCES[1]}") == f"{TARGETS[0]}\n\n{TARGETS[1]}"
    assert translator.translate([]) == []


def test_scores_are_sacrebleus(toy_model, tmp_path):
    references = [
        f"{target.title()} x" if n % 3 == 0 else target for n, target in enumerate(TARGETS)
    ]
    rows = map("\t".join, zip(SOURCES, references, strict=True))
    data = f"qaa:qab={write_lines(tmp_path / 'test.tsv', rows)}"
    [result] = json.loads(
        run("evaluate", toy_model, "--data", data, "--against", toy_model, "--json").out
    )
    output = graftmt.load(toy_model).translate(SOURCES)
    bleu, chrf = (
        sacrebleu.corpus_bleu(output, [references]),
        sacrebleu.corpus_chrf(output, [references]),
    )
    assert result["scores"]["bleu"] == pytest.approx(bleu.score, abs=0.01)
    assert result["scores"]["chrf"] == pytest.approx(chrf.score, abs=0.01)
    assert result["against"] == result["scores"]
    table = run("evaluate", toy_model, "--data", data).out
    assert f"{bleu.score:.1f}" in table
    assert "case:mixed" in table


def test_info_gives_directions_and_history(toy_model):
    assert json.loads(run("info", toy_model, "--json").out)["directions"] == ["qaa:qab"]
    assert "train qaa:qab (tiny): 200 steps" in run("info", toy_model).out


def test_a_model_holds_no_training_sentence_and_no_path(toy_model):
    stored = b"".join(contents(toy_model).values()).replace("▁".encode(), b" ")
    sentences = toy_sentences("qaa", 300, 0) + toy_sentences("qab", 300, 0)
    assert not any(text.encode() in stored for text in [*sentences, str(toy_model.parent)])


def test_help_does_not_load_torch():
    command = [sys.executable, "-X", "importtime", "-m", "graftmt", "--help"]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "translate" in result.stdout
    assert "torch" not in result.stderr
