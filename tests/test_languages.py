import pytest

from graftmt.errors import GraftError
from graftmt.languages import Direction, find_direction, language_tag


def directions(text):
    return [Direction.parse(direction) for direction in text.split()]


@pytest.mark.parametrize(
    ("text", "tag"),
    [
        ("pt_BR", "pt-BR"),
        ("PT-br", "pt-BR"),
        ("deu", "de"),
        ("eng_Latn", "en"),
        ("tgl_Latn", "tl"),
        ("zho_hant", "zh-Hant"),
        ("iw", "he"),
    ],
)
def test_spellings_of_a_tag_become_one(text, tag):
    assert language_tag(text) == tag


def test_distinct_languages_keep_their_tags():
    tags = "no nb nn tl fil sh sr sr-Latn cnr prs fa zh zh-Hant yue qaa qtz x-toy"
    assert " ".join(map(language_tag, tags.split())) == tags


@pytest.mark.parametrize("text", ["xx", "cz", "jp", "en-EN", "und", "", "en us"])
def test_invalid_tags_are_refused(text):
    with pytest.raises(GraftError, match="Use a BCP 47 tag"):
        language_tag(text)


def test_a_name_is_answered_with_its_tag():
    with pytest.raises(GraftError, match="Write de"):
        language_tag("german")


def test_direction_is_normalised():
    assert str(Direction.parse("ENG:pt_br")) == "en:pt-BR"


@pytest.mark.parametrize(
    ("text", "cause"),
    [("en-de", "colon"), ("en:", "colon"), ("en:de:fr", "colon"), ("en:eng", "same language")],
)
def test_malformed_directions_are_refused(text, cause):
    with pytest.raises(GraftError, match=cause):
        Direction.parse(text)


@pytest.mark.parametrize(
    ("wanted", "known", "found"),
    [
        ("en:de", "en-GB:de en:de", "en:de"),
        ("en:de", "en-GB:de en:fr", "en-GB:de"),
        ("en-GB:de", "en:de en-US:de", "en:de"),
        ("en:zh-TW", "en:zh en:zh-Hant", "en:zh-Hant"),
    ],
)
def test_finds_the_direction(wanted, known, found):
    assert str(find_direction(Direction.parse(wanted), directions(known))) == found


@pytest.mark.parametrize(
    "tags", ["zh zh-Hant", "zh zh-TW", "sr sr-Latn", "pt-BR pt-PT", "tl fil", "x-a x-b", "qaa qab"]
)
def test_another_script_region_or_language_does_not_stand_in(tags):
    wanted, known = (Direction("en", tag) for tag in tags.split())
    with pytest.raises(GraftError, match=f"directions are {known}.*graftmt add"):
        find_direction(wanted, [known])


def test_two_regional_matches_are_ambiguous():
    with pytest.raises(GraftError, match="could mean en:pt-BR or en:pt-PT"):
        find_direction(Direction("en", "pt"), directions("en:pt-BR en:pt-PT"))


def test_many_directions_are_listed_nearest_first():
    known = [Direction("fr", f"qa{letter}") for letter in "abcdefghijklmnopqrst"]
    with pytest.raises(GraftError, match="nearest of its 21 directions are en:sk, "):
        find_direction(Direction("en", "sl"), [*known, Direction("en", "sk")])
