import pytest

from graftmt.corpus.sources import Corpus
from graftmt.errors import GraftError


@pytest.fixture
def read(write):
    return lambda table: list(Corpus.parse(f"en:cs={write('x.tsv', table)}").pairs())


@pytest.mark.parametrize(
    "table",
    [
        "dog\tpes\ncat\tkočka",
        "\ndog\tpes\t\n\t\n \ncat\tkočka\t\t\n\n",
        "en\tcs\ndog\tpes\nen\tcs\ncat\tkočka\n",
        "CS \ten_US\npes\tdog\nkočka\tcat\n",
        "Czech\tENGLISH (US)\npes\tdog\nkočka\tcat\n",
        "Target\tSource\npes\tdog\nkočka\tcat\n",
        "id\tces\tde\teng\tnote\n1\tpes\tHund\tdog\tok\n2\tkočka\tKatze\tcat\n",
        "Animals\t\n\ncs\ten\npes\tdog\nkočka\tcat\n",
        "cs\ten\r\npes\tdog\r\nkočka\tcat\r\n".encode("utf-16"),
    ],
)
def test_layouts_give_the_same_pairs(read, table):
    assert read(table) == [("dog", "pes"), ("cat", "kočka")]


def test_quotation_marks_are_text(read):
    assert read('"Go\t"Jdi\n"now"\tteď"\n') == [('"Go', '"Jdi'), ('"now"', 'teď"')]


def test_empty_sides_stay(read):
    assert read("dog\t\n\tkočka\nfish\tryba\n") == [("dog", ""), ("", "kočka"), ("fish", "ryba")]


@pytest.mark.parametrize("pair", [("yes", "ano"), ("Czech", "čeština"), ("Hindi", "Hindi")])
def test_first_pair_is_not_taken_for_a_header(read, pair):
    assert read("\t".join(pair)) == [pair]


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ("dog\tpes\n\ncat kočka\n", "line 3: found 1 of the 2 columns"),
        ("dog\tpes\nbig\tcat\tkočka\n", "line 2: 3 columns where 2"),
        ("id\ten\tcs\n1\tdog\n", "line 2: found 2 of the 3 columns"),
        ("en\tcs\nbig\tcat\tkočka\n", "line 2: 3 columns where 2"),
        ("en\tde\ndog\tHund\n", "line 1: the header"),
        ("en-US\ten-GB\tcs\ncolor\tcolour\tbarva\n", "line 1: the header"),
        ('"en"\t"cs"\n"dog"\t"pes"\n', "line 1: .* without quoting"),
        ("en\tcs\n", "No pair"),
    ],
)
def test_ambiguous_rows_are_located(read, table, message):
    with pytest.raises(GraftError, match=message):
        read(table)
