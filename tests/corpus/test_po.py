from pathlib import Path

import pytest

from graftmt.corpus.sources import Corpus
from graftmt.errors import GraftError

REAL_CATALOGS = Path(__file__).parents[3] / "shared/data/formats"
ENTRIES = r"""
#comment with no space
msgctxt "menu"
msgid "Say \"hi\"\n"
"twice"
msgstr "Řekni „ahoj“\ndvakrát"

#,fuzzy
msgid "Draft"
msgstr "Průvan"

msgid "Untranslated"
msgstr ""

#, fuzzy
#~ msgid "Obsolete"
#~ msgstr "Zastaralé"

msgid "%d file"
msgid_plural "%d files"
msgstr[0] "%d soubor"
msgstr[1] "%d soubory"
msgstr[2] "%d souborů"

msgid "%d day"
msgid_plural "%d days"
msgstr[0] "%d den"
"""
PAIRS = [
    ('Say "hi" twice', "Řekni „ahoj“ dvakrát"),
    ("%d file", "%d soubor"),
    ("%d files", "%d soubory"),
    ("%d day", "%d den"),
]


@pytest.fixture
def read(write):
    def pairs(direction="en:cs", language="cs", charset="UTF-8", encoding=None, entries=ENTRIES):
        header = f'"Language: {language}\\n"\n"Content-Type: text/plain; charset={charset}\\n"\n'
        write("x.po.gz", f'msgid ""\nmsgstr ""\n{header}{entries}'.encode(encoding or charset))
        return list(Corpus.parse(f"{direction}=x.po.gz").pairs())

    return pairs


@pytest.mark.parametrize(
    ("charset", "encoding"),
    [("UTF-8", None), ("CP1250", None), ("CP1250", "utf-8-sig"), ("UTF-8", "utf-16")],
)
def test_finished_translations_are_read(read, charset, encoding):
    assert read(charset=charset, encoding=encoding) == PAIRS


def test_line_separator_inside_a_message(read):
    assert read(entries='msgid "a\u2028b"\nmsgstr "A\x85B"') == [("a b", "A B")]


@pytest.mark.parametrize(
    ("language", "tag"),
    [("cs_CZ.UTF-8", "cs"), ("Czech", "cs"), ("sr@latin", "sr-Latn"), ("en_GB", "en-GB")],
)
def test_header_language_decides_the_sides(read, language, tag):
    assert read(f"en:{tag}", language) == PAIRS
    assert read(f"{tag}:en", language) == [(target, source) for source, target in PAIRS]


def test_msgid_is_the_source_when_no_language_is_given(read):
    assert read("de:cs", language="") == PAIRS


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ({"direction": "en:de"}, "'Language: cs', which is neither side of en:de"),
        ({"charset": "ISO-8859-2", "encoding": "utf-8"}, "header says ISO-8859-2"),
        ({"encoding": "cp1250"}, "line 10: byte 0xD8 is not valid UTF-8"),
        ({"entries": "dog = pes"}, r"not a valid PO file.*line 5"),
        ({"entries": 'msgid "dog"\nmsgstr ""'}, "No pair"),
    ],
)
def test_faults_are_named(read, fault, message):
    with pytest.raises(GraftError, match=message):
        read(**fault)


@pytest.mark.skipif(not REAL_CATALOGS.is_dir(), reason="needs ../shared")
@pytest.mark.parametrize(
    ("name", "language", "count", "first_words"),
    [
        ("django-cs.po", "cs", 363, ["Afrikaans", "afrikánsky"]),
        ("okapi-AllCasesTest.po", "fr", 6, ["%1s", "%1s"]),
        ("okapi-DrupalRussianCP1251.po", "ru", 11, ["Allows", "Позволяет"]),
    ],
)
def test_real_catalogs(name, language, count, first_words):
    pairs = list(Corpus.parse(f"en:{language}={REAL_CATALOGS / name}").pairs())
    assert len(pairs) == count
    assert [side.split()[0] for side in pairs[0]] == first_words
