"""What is filled in, and that all else stays as it was."""

import polib
import pytest
from echo import translator
from lxml import etree
from support import SHARED, run, shared_lines, toy_sentences

from graftmt.corpus.sources import Corpus
from graftmt.documents.html import Page
from graftmt.documents.inline import Job
from graftmt.documents.po import fill_po
from graftmt.documents.xliff import fill_xliff
from graftmt.errors import GraftError
from graftmt.languages import Direction
from graftmt.settings import Search

CATALOG = r"""# A comment
msgid ""
msgstr ""
"Language: de\n"
"Content-Type: text/plain; charset=UTF-8\n"
"Plural-Forms: nplurals=3; plural=n==1 ? 0 : n<5 ? 1 : 2;\n"

#: a.py:1
msgid "Done"
msgstr ""
"Schön"
[[|#, fuzzy
]]msgctxt ""
"menu"
msgid ""
"Open \"it\"\n"
"  now: "
msgstr "[[|OPEN \"IT\"\n  NOW: ]]"

#, [[|fuzzy, ]]python-format
#: a.py:2
#| msgid "old"
msgid "%(n)d file"
msgid_plural "%(n)d files"
msgstr[0] "[[|%(n)d FILE]]"
msgstr[1] "[[|%(n)d FILES"
msgstr[2] "%(n)d FILES]]"

#, fuzzy
msgid "Unsure"
msgstr "Unsicher"

#~ msgid "Gone"
#~ msgstr ""
"""

XLIFF = """<?xml version='1.0' encoding='UTF-8'?>
<!-- kept --><xliff xmlns="urn:oasis:names:tc:xliff:document:1.2">
<file source-language="en"[[| target-language="de"]]><body>
  <trans-unit id="1"><source>Done</source><target><![CDATA[Schön]]></target></trans-unit>
  <trans-unit id="2">
    <source>A <g id="1">big <x id="2"/>dog</g> &amp; &lt;x1&gt; <ph id="3">%s</ph> too</source>[[|
    <target state="needs-review-translation" state-qualifier="mt-suggestion">\
A <g id="1">BIG <x id="2"/>DOG</g> &amp; &lt;x1&gt; <ph id="3">%s</ph> TOO</target>]]
    <note>n</note>
  </trans-unit>
  <trans-unit id="3" translate="no"><source>Locked</source></trans-unit>
</body></file></xliff>
"""

XLIFF_2 = """<xliff xmlns="urn:oasis:names:tc:xliff:document:2.0" srcLang="en" trgLang="de">
<file><unit><segment[[| state="initial" subState="graftmt:needs-review"]]>
<source>Ask <mrk translate="no">Bob</mrk> now</source>[[|
<target>ASK <mrk translate="no">Bob</mrk> NOW</target>]]</segment></unit></file></xliff>"""


def before_and_after(template):
    """[[|x]] marks what filling adds."""
    first, *rest = template.split("[[|")
    before, after = (p.partition("]]")[2] for p in rest), (p.replace("]]", "", 1) for p in rest)
    return first + "".join(before), first + "".join(after)


def filled(fill, path, direction="en:de"):
    return fill(path, Job(translator(direction=direction), Direction.parse(direction), Search()))[0]


@pytest.mark.parametrize(("end", "encoding"), [("\n", "utf-8"), ("\r\n", "utf-8-sig")])
@pytest.mark.parametrize(
    ("template", "name", "fill"),
    [(CATALOG, "a.po", fill_po), (XLIFF, "a.xlf", fill_xliff), (XLIFF_2, "a.xlf", fill_xliff)],
    ids=["po", "xliff 1.2", "xliff 2"],
)
def test_only_the_gaps_change(template, name, fill, end, encoding, tmp_path):
    before, after = (
        text.replace("\n", end).encode(encoding) for text in before_and_after(template)
    )
    (path := tmp_path / name).write_bytes(before)
    assert filled(fill, path) == after
    path.write_bytes(after)
    assert filled(fill, path) == after
    # What awaits review is not trained on.
    assert [r[1] for r in Corpus.parse(f"en:de={path}").records() if not r[3]] in (["Done"], [])


@pytest.mark.parametrize(("template", "fill"), [(CATALOG, fill_po), (XLIFF_2, fill_xliff)])
def test_a_file_for_another_language_is_refused(template, fill, tmp_path):
    (tmp_path / "a").write_text(before_and_after(template)[0])
    with pytest.raises(GraftError, match="en:fr"):
        filled(fill, tmp_path / "a", "en:fr")


def test_a_copied_source_is_filled_and_a_locked_segment_is_not(tmp_path):
    marks = '<mrk mtype="seg" mid="1">one</mrk><mrk mtype="seg" mid="2">two</mrk>'
    (tmp_path / "a").write_text(
        '<xliff><file><trans-unit><source>hi</source><target state="new">hi</target></trans-unit>'
        f"<trans-unit><source>x</source><seg-source>{marks}</seg-source>"
        '<seg-defs><seg id="1" locked="true"/></seg-defs></trans-unit></file></xliff>'
    )
    targets = etree.fromstring(filled(fill_xliff, tmp_path / "a")).iter("target")
    assert [[each.text for each in target.iter()] for target in targets] == [
        ["HI"],
        [None, None, "TWO"],
    ]


def test_a_flagged_entry_is_called_by_its_line_in_the_file(tmp_path, capsys):
    (tmp_path / "a").write_text('# A note\n\nmsgid "one %s two"\nmsgstr ""\n')
    fill_po(tmp_path / "a", Job(translator(lambda _: "lost"), Direction("en", "de"), Search()))
    assert "translation of line 3." in capsys.readouterr().err


def test_trados_segments_are_filled_with_their_tags():
    shared_lines("flores/dev.en")
    root = etree.fromstring(
        filled(fill_xliff, SHARED / "formats/trados-en-US_fr-FR.sdlxliff", "en:fr")
    )
    units = [unit for unit in root.iter("{*}trans-unit") if unit.find("{*}seg-source") is not None]
    for unit in units:
        source, target = unit.find("{*}seg-source"), unit.find("{*}target")
        assert [(x.tag, x.items()) for x in source.iter()][1:] == [
            (x.tag, x.items()) for x in target.iter()
        ][1:]
    assert "".join(units[0].find("{*}target").itertext()).startswith("THIS IS THE FIRST PARAGRAPH.")


def test_the_command_fills_a_template(toy_model, tmp_path):
    source, target = (toy_sentences(tag, 1, 3)[0] for tag in ("qaa", "qab"))
    (tmp_path / "a.pot").write_text(f'msgid "{source}"\nmsgstr ""\n')
    (entry,) = polib.pofile(run("translate", toy_model, tmp_path / "a.pot").out)
    assert (entry.msgstr, entry.fuzzy) == (target, True)


@pytest.mark.parametrize(
    ("html", "expected"),
    [
        (
            '<p class="a>b">Hi <b>you</b> &amp; me</p>\n<P>Bye<br>now',
            '<p class="a>b">HI <b>YOU</b> &amp; ME</p>\n<P>BYE<br>NOW',
        ),
        (
            "<script>a<b</script>x <code>y</code> z<!-- c -->",
            "<script>a<b</script>X <code>y</code> Z<!-- c -->",
        ),
        ('<div translate="no">a<div>b</div>c</div>d', '<div translate="no">a<div>b</div>c</div>D'),
        ("a &lt;script&gt; b < c", "A &lt;script&gt; B &lt; C"),
    ],
)
def test_html(html, expected):
    page = Page(html)
    assert page.translated(translator().translate(page.strings)) == expected
