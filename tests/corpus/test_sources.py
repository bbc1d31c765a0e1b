from pathlib import Path

import pytest

from graftmt.corpus.sources import Corpus, Text, fingerprint
from graftmt.errors import GraftError


@pytest.fixture
def aligned(write):
    def pairs(source, target):
        write("x.en", source)
        write("x.cs", target)
        return list(Corpus.parse("en:cs=x").pairs())

    return pairs


@pytest.mark.parametrize(
    ("option", "names"),
    [
        ("en:cs=x", "x.en x.cs.gz"),
        ("en:cs=a.txt,b.txt.xz", "a.txt b.txt.xz"),
        ("en:cs=v1.0,[a]=b", "v1.0,[a]=b.en v1.0,[a]=b.cs"),
        ("en-GB:pt-BR=x", "x.eng x.pt_BR"),
        ("en:cs=a,b.TSV.gz", "a,b.TSV.gz"),
    ],
)
def test_path_forms(write, option, names):
    paths = tuple(write(name, "") for name in names.split())
    write("x.old.en", "")
    assert Corpus.parse(option).paths == paths


def test_home_is_expanded_in_both_paths(write, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    paths = tuple(tmp_path / write(name, "") for name in "ab")
    assert Corpus.parse("en:cs=~/a,~/b").paths == paths


@pytest.mark.parametrize(
    ("option", "names", "message"),
    [
        ("x.tsv", "x.tsv", "Write SOURCE:TARGET=PATH"),
        ("en:cs=x", "", "no file x, nor x.en and x.cs"),
        ("en:cs=x", "x.en", "Found only x.en"),
        ("en:en-GB=x", "x.en", "Found only x.en"),
        ("en:cs=x", "x.en x.en.gz x.cs", "could be x.en or x.en.gz"),
        ("en:cs=x.en", "x.en x.cs", "not in a format that holds both sides"),
        ("en:cs=.", "", "is a folder"),
        ("en:cs=a,b", "a", "b does not exist"),
        ("en:cs=x.cs,x.en", "x.en x.cs", "source first: en:cs=x.en,x.cs"),
        ("en:cs=a.po,b.po", "a.po b.po", "option of its own"),
    ],
)
def test_wrong_paths_are_refused_at_once(write, option, names, message):
    for name in names.split():
        write(name, "")
    with pytest.raises(GraftError, match=message):
        Corpus.parse(option)


def test_stray_breaks_do_not_shift_the_sides(aligned):
    assert aligned("\ufeffa\rb\r\nc\r\nd\u2028e\r\n", "A\nC\rD\nE") == [
        ("a b", "A"),
        ("c", "C D"),
        ("d e", "E"),
    ]


def test_text_is_folded_but_keeps_meaningful_spaces(aligned):
    kept = "1\u00a0000\u202f! می\u200cروم ශ්\u200dරී"
    assert aligned(" cafe\u0301 \t au  lait ", kept) == [("caf\u00e9 au lait", kept)]


def test_empty_sides_stay_and_final_blank_lines_go(aligned):
    assert aligned("a\n\n\nd\n\n \n", "A\nB\n\n\n") == [("a", "A"), ("", "B"), ("", ""), ("d", "")]


@pytest.mark.parametrize(
    ("source", "target", "message"),
    [
        ("a\nb\nc\n", "A\nB\n", "x.en has 3 lines, but x.cs has 2"),
        ("a\n", "A\n\nC\n", "x.en has 1 lines, but x.cs has 3"),
        ("", "", "No pair"),
        ("a\n\n", "\nB\n", "No pair"),
        ("a\rb\r", "A\rB\r", "CR alone"),
    ],
)
def test_unusable_files_are_refused(aligned, source, target, message):
    with pytest.raises(GraftError, match=message):
        aligned(source, target)


def test_pairs_can_be_read_again(write):
    write("x.tsv.gz", "dog\tpes\n")
    corpus = Corpus.parse("en:cs=x.tsv.gz")
    assert list(corpus.pairs()) == list(corpus.pairs()) == [("dog", "pes")]


def test_text_gives_its_sentences(write):
    write("x.gz", "One  day.\n\n \nTwo.\n")
    text = Text.parse("EN=x.gz")
    assert text == Text("en", Path("x.gz"))
    assert list(text.sentences()) == ["One day.", "Two."]


def test_blank_text_is_refused(write):
    with pytest.raises(GraftError, match="x holds no text"):
        list(Text("en", write("x", "\n \n")).sentences())


def test_fingerprint_follows_bytes_and_their_division_into_files(write):
    ab, c, a, bc = (write(text, text) for text in ["ab", "c", "a", "bc"])
    assert fingerprint([ab, c]) == fingerprint([write("copy", "ab"), c])
    assert len({fingerprint(paths) for paths in ([ab, c], [c, ab], [a, bc])}) == 3
