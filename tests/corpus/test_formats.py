"""TMX, XLIFF, CSV, xlsx and JSON Lines, with the right pairs spelled out."""

import json

import openpyxl
import pytest
from support import SHARED, shared_lines

from graftmt.corpus.sources import Corpus
from graftmt.errors import GraftError

PAIRS = [("Save the file", "Uložit soubor"), ('Say "yes", please; now', "Řekni „ano“, prosím")]


def pairs(path, direction="en:cs"):
    return list(Corpus.parse(f"{direction}={path}").pairs())


def faults(path, direction="en:cs"):
    return [(line, fault) for line, _, _, fault in Corpus.parse(f"{direction}={path}").records()]


def tmx(*units, prologue=""):
    body = "\n".join(
        "<tu>"
        + "".join(f'<tuv xml:lang="{k}"><seg>{v}</seg></tuv>' for k, v in unit.items())
        + "</tu>"
        for unit in units
    )
    return f'{prologue}<tmx version="1.4"><header/><body>\n{body}\n</body></tmx>'


@pytest.mark.parametrize(("name", "encoding"), [("a.tmx", "utf-16"), ("a.TMX.gz", "windows-1250")])
def test_tmx(write, name, encoding):
    units = (
        {
            "CS-cz": "Uložit <hi>soubor</hi>",
            "de": "x",
            "EN-GB": "Save <bpt i='1'>&lt;b></bpt>it<ept i='1'>&lt;/b></ept>.",
        },
        {
            "en-US": "One<ph>\\n<sub>no</sub></ph>two<!-- note --> <ut>x</ut>&amp; 3<ph/>.",
            "cs": "Raz",
        },
        {"en": "Alone", "de": "Allein"},
    )
    prologue = f'<?xml version="1.0" encoding="{encoding}"?><!DOCTYPE tmx SYSTEM "tmx14.dtd">'
    path = write(name, tmx(*units, prologue=prologue).encode(encoding))
    assert pairs(path) == [("Save it.", "Uložit soubor"), ("One two & 3.", "Raz")]
    assert pairs(path, "cs:en")[1] == ("Raz", "One two & 3.")
    assert faults(path) == [(2, None), (3, None), (4, "other languages")]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (tmx({"en-US": "a", "en-GB": "b", "cs": "c"}), "en could mean en-US or en-GB"),
        (tmx({"en": "a", "de": "b"}), "Its languages are de, en"),
        (tmx({"en": "a", "cs": "b"}, {"en": "a & b", "cs": "c"}), "not well-formed.*line 3"),
        (tmx({"en": "<hi>" * 300 + "</hi>" * 300, "cs": "b"}), "limit on nesting"),
        ("<html/>", "starts with <html>, not <tmx>"),
        ("", "not well-formed"),
    ],
)
def test_a_faulty_tmx(write, content, message):
    with pytest.raises(GraftError, match=message):
        pairs(write("a.tmx", content))


def test_entities_read_no_file_and_do_not_explode(write):
    secret = write("secret.txt", "private").resolve()
    laughs = "".join(f'<!ENTITY e{n} "{f"&e{n - 1};" * 10}">' for n in range(1, 10))
    for entities in f'<!ENTITY e9 SYSTEM "{secret.as_uri()}">', f'<!ENTITY e0 "ha">{laughs}':
        with pytest.raises(GraftError, match="not well-formed") as caught:
            pairs(
                write(
                    "a.tmx", tmx({"en": "&e9;", "cs": "b"}, prologue=f"<!DOCTYPE tmx [{entities}]>")
                )
            )
        assert "private" not in str(caught.value)


def test_xliff_1(write):
    path = write(
        "a.xlf",
        """<xliff xmlns="urn:oasis:names:tc:xliff:document:1.2" xmlns:sdl="urn:sdl">
<file source-language="en-US" target-language="cs-CZ"><body>
<trans-unit><source>A <g>big</g><x/>dog</source><target state="final">Pes</target></trans-unit>
<trans-unit><source>B</source><alt-trans><target>no</target></alt-trans></trans-unit>
<trans-unit><source>C</source><target state="needs-review-translation">no</target></trans-unit>
<group translate="no"><trans-unit><source>D</source><target>no</target></trans-unit></group>
<trans-unit><source>E. F.</source><seg-source><mrk mtype="seg" mid="1">E.</mrk>
<mrk mtype="seg" mid="2">F.</mrk></seg-source><target><mrk mtype="seg" mid="2">no</mrk>
<mrk mtype="seg" mid="1">É.</mrk></target>
<sdl:seg-defs><sdl:seg id="2" conf="Draft"/></sdl:seg-defs></trans-unit></body></file>
<file source-language="en" target-language="de"><body>
<trans-unit><source>G</source><target>no</target></trans-unit></body></file></xliff>""",
    )
    assert pairs(path) == [("A big dog", "Pes"), ("E.", "É.")]
    assert pairs(path, "cs:en")[0] == ("Pes", "A big dog")
    assert [fault for _, fault in faults(path)] == [
        None,
        "untranslated",
        "fuzzy",
        "not for translation",
        None,
        "fuzzy",
        "other languages",
    ]
    with pytest.raises(GraftError, match="is for en-US:cs-CZ, en:de, not en:fr"):
        pairs(path, "en:fr")


def test_xliff_2(write):
    path = write(
        "a.xliff",
        """<xliff xmlns="urn:oasis:names:tc:xliff:document:2.0" srcLang="en" trgLang="cs">
<file><unit>
<originalData><data id="d">[b]</data></originalData>
<segment><source><pc dataRefStart="d">One</pc><ph/>.</source><target>Raz.</target></segment>
<ignorable><source> </source></ignorable>
<segment state="initial"><source>Two.</source><target>no</target></segment>
<segment state="reviewed"><source>Three.</source><target>Tři.</target></segment>
</unit></file></xliff>""",
    )
    assert pairs(path) == [("One.", "Raz."), ("Three.", "Tři.")]


@pytest.mark.parametrize(
    ("content", "encoding"),
    [
        (
            'Save the file,Uložit soubor\n"Say ""yes"", please; now","Řekni „ano“, prosím"\n',
            "utf-8",
        ),
        (
            "My memory;;\r\n;;\r\nid;CZECH;English\r\n1;Uložit soubor;Save the file\r\n"
            '2;Řekni „ano“, prosím;"Say ""yes"",\nplease; now"\r\n',
            "cp1250",
        ),
        (
            'sep=;\n"source";"target"\nSave the file;Uložit soubor\n\n'
            '"Say ""yes"", please; now";Řekni „ano“, prosím',
            "utf-8-sig",
        ),
        (
            'en\tcs\nSave the file\tUložit soubor\nSay "yes", please; now\tŘekni „ano“, prosím\n',
            "utf-16",
        ),
    ],
)
def test_csv_as_people_save_it(write, content, encoding):
    assert pairs(write("a.csv", content.encode(encoding))) == PAIRS


@pytest.mark.parametrize(
    ("top", "direction"),
    [
        ("Glossary\tMay 2024\nGerman\tEnglish", "en:de"),
        ("Target (German)\tSource (English)", "en:de"),
        ("English (UK)\tEnglish (US)", "en-US:en-GB"),
        ("Chinese (Traditional)\tChinese (Simplified)", "zh:zh-Hant"),
    ],
)
def test_headers_as_people_write_them(write, top, direction):
    assert pairs(write("a.txt", f'{top}\nb\t"a ""1"""\n'), direction) == [('a "1"', "b")]


@pytest.mark.parametrize(
    ("rule", "expected"),
    [
        ("nplurals=1; plural=0;", [("many", "0")]),
        ("nplurals=4; plural=n<3 ? n : 3;", [("one", "1"), ("many", "3")]),
    ],
)
def test_plural_forms_follow_the_catalogs_rule(write, rule, expected):
    forms = "".join(f'msgstr[{n}] "{n}"\n' for n in range(int(rule[9])))
    header = f'msgid ""\nmsgstr "Plural-Forms: {rule}\\n"\n\n'
    assert pairs(write("a.po", f'{header}msgid "one"\nmsgid_plural "many"\n{forms}')) == expected


def test_words_control_characters_do_not_spoil_a_memory(write):
    content = tmx({"en": "e&#x1E;mail&#xB;box", "cs": "x"}).encode("utf-16")
    assert pairs(write("a.tmx", content)) == [("e-mail box", "x")]


def test_an_open_quotation_mark_swallows_no_rows(write):
    with pytest.raises(GraftError, match="line 3: a quoted cell"):
        pairs(write("a.csv", 'en,cs\na,b\n"c,d\ne,f\n'))


@pytest.mark.parametrize(
    ("direction", "text", "page"), [("en:ru", "Файл", "cp1251"), ("de:ja", "保存する", "cp932")]
)
def test_a_code_page_follows_from_the_languages(write, direction, text, page):
    assert pairs(write("a.tsv", f"x\t{text}\n".encode(page)), direction) == [("x", text)]
    with pytest.raises(GraftError, match="not valid UTF-8"):  # Neither says which it is.
        pairs("a.tsv", "ru:el")


def test_xlsx(write):
    book = openpyxl.Workbook()
    book.active.append(["Notes", "for the team"])
    rows = [
        ["A title"],
        [],
        ["cs", "note", "EN"],
        *([b, None, a] for a, b in PAIRS),
        [42, None, 42],
        ["jen"],
    ]
    sheet = book.create_sheet("Pairs")
    for row in rows:
        sheet.append(row)
    book.save(write("a.xlsx", ""))
    assert pairs("a.xlsx") == [*PAIRS, ("42", "42"), ("", "jen")]
    with pytest.raises(GraftError, match="several sheets"):
        pairs("a.xlsx", "de:fr")
    with pytest.raises(GraftError, match="not a readable xlsx"):
        pairs(write("b.xlsx", "en\tcs"))


@pytest.mark.parametrize(
    "entry",
    [
        lambda a, b: {"id": 1, "cs": b, "en-GB": a},
        lambda a, b: {"source": a, "target": b},
        lambda a, b: {"id": "7", "translation": {"cs": b, "de": "x", "en": a}},
    ],
)
def test_json_lines(write, entry):
    assert pairs(write("a.jsonl", "\n\n".join(json.dumps(entry(*pair)) for pair in PAIRS))) == PAIRS


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("[1]", "not a JSON object"),
        ("{", "line 1 is not JSON"),
        ('{"a": "x", "b": "y"}', "has the keys a, b"),
        ('{"en": ["x"], "cs": "y"}', "Give a string"),
        ('{"en": "\\ud800", "cs": "y"}', "surrogate"),
    ],
)
def test_faulty_json_lines(write, line, message):
    with pytest.raises(GraftError, match=message):
        pairs(write("a.jsonl", line))


@pytest.mark.parametrize(
    ("name", "direction", "first"),
    [
        (
            "lisa-ImportTest1J_many.tmx",
            "en-US:en-GB",
            ("First entry in US English", "First entry in UK English"),
        ),
        (
            "lisa-ImportTest2A.tmx",
            "en:fr",
            ("The big black cat sleeps.", "Le gros chat noir dors."),
        ),
        ("okapi-everything-core.xlf", "en:fr", ("Sample segment.", "Exemple de segment.")),
        ("okapi-withMatches.xlf", "en:fr", ("Text", "Texte2")),
        ("omegat-en-US_en-GB_fr_sr.tmx", "en-GB:sr", ("XXX", "ZZZ")),
        ("omegat-en-xx.xlf", "en:qaa", ("foo", "bar")),
        ("omegat-ex.9.5.xlf", "en:fr", ("High Altitude Birds", "Oiseaux de haute altitude")),
        ("omegat-project_save.tmx", "en:fr", ("Apertium", "Apertium")),
        ("omegat-tags.xlf", "en:be", ("source", "Link to http://localhost.")),
        ("toolkit-states.xlf", "en:fr", ("One", "Un")),
    ],
)
def test_real_tools_files(name, direction, first):
    shared_lines("flores/dev.en")  # Skips where there are none.
    assert pairs(SHARED / "formats" / name, direction)[0] == first
