"""Language tags (BCP 47), directions, and which tag may stand in for which.

langcodes is imported inside the functions, since its tables take 60 ms to load.
"""

from collections.abc import Collection, Iterable
from difflib import get_close_matches
from functools import cache
from typing import NamedTuple

from graftmt.errors import GraftError

# langcodes follows CLDR in folding Tagalog into Filipino, Serbo-Croatian and Montenegrin into
# Serbian, and Dari into Persian. BCP 47 keeps them apart, and so do corpora and models.
_KEPT_APART = {"tl": "tl", "tgl": "tl", "sh": "sh", "hbs": "sh", "cnr": "cnr", "prs": "prs"}
_MOST_DIRECTIONS_LISTED = 12


class Direction(NamedTuple):
    """A source language and a target language, each as a standard tag."""

    source: str
    target: str

    def __str__(self) -> str:
        return f"{self.source}:{self.target}"

    def turned(self) -> "Direction":
        return Direction(self.target, self.source)

    @classmethod
    def parse(cls, text: str) -> "Direction":
        """Read `SOURCE:TARGET`."""
        sides = text.split(":")
        if len(sides) != 2 or not all(sides):
            raise GraftError(
                f"'{text}' is not a direction. Join two language tags with a colon, as in en:de."
            )
        source, target = map(language_tag, sides)
        if source == target:
            raise GraftError(
                f"'{text}' has the same language on both sides. "
                "Name two different ones, as in en:de or en-US:en-GB."
            )
        return cls(source, target)


def language_tag(text: str) -> str:
    """The standard form of a tag: `pt_br` gives `pt-BR`, and `deu` gives `de`."""
    if tag := _standard_tag(text):
        return tag
    if tag := named_language(text):
        raise GraftError(f"'{text}' is a language's name, not its tag. Write {tag}.")
    raise GraftError(
        f"'{text}' is not a language tag. Use a BCP 47 tag such as cs, ja, pt-BR or zh-Hant (a "
        "country's code is often not its language's), or qaa to qtz for a language that has none."
    )


def named_language(label: str) -> str | None:
    """The tag that a label in a user's file stands for: `DE`, `deu` and `German` give `de`."""
    return _standard_tag(label) or _tags_by_english_name().get(label.strip().casefold())


def matching_tags(wanted: str, offered: Iterable[str]) -> list[str]:
    """`wanted` itself if it is offered, or else the offered tags that may stand in for it."""
    matches = [tag for tag in offered if _may_stand_in(tag, wanted)]
    return [wanted] if wanted in matches else matches


def find_direction(wanted: Direction, known: Collection[Direction]) -> Direction:
    """The one of a model's directions that serves `wanted`, exactly or but for a region."""
    if wanted in known:
        return wanted
    matches = [direction for direction in known if all(map(_may_stand_in, direction, wanted))]
    if len(matches) == 1:
        return matches[0]
    if matches:
        raise GraftError(
            f"{wanted} could mean {' or '.join(map(str, matches))}. Name one of them, "
            f"or teach the model {wanted} itself with `graftmt add`."
        )
    names = sorted(map(str, known))
    if len(names) > _MOST_DIRECTIONS_LISTED:
        nearest = get_close_matches(str(wanted), names, _MOST_DIRECTIONS_LISTED, cutoff=0)
        listing = f"The nearest of its {len(names)} directions are {', '.join(nearest)}"
    else:
        listing = f"Its directions are {', '.join(names) or 'none'}"
    raise GraftError(
        f"The model does not translate {wanted}. {listing}. Choose one of them, or teach it "
        f"with `graftmt add MODEL --data {wanted}=PATH --out DIR`."
    )


def _standard_tag(text: str) -> str | None:
    import langcodes

    text = text.strip().lower().replace("_", "-")
    if not langcodes.tag_is_valid(text):
        return None
    language, hyphen, rest = text.partition("-")
    if language in _KEPT_APART:
        kept = langcodes.Language.get(_KEPT_APART[language] + hyphen + rest, normalize=False)
        return kept.simplify_script().to_tag()
    tag = langcodes.standardize_tag(text)
    return None if tag == "und" else tag


@cache
def _tags_by_english_name() -> dict[str, str]:
    """Names of the languages with two-letter tags. Rarer names are too often ordinary words."""
    from langcodes.registry_parser import parse_registry

    tags = {"greek": "el"}  # Registered as "Modern Greek (1453-)".
    for entry in parse_registry():  # type: ignore[no-untyped-call]
        if entry["Type"] != "language" or len(entry["Subtag"]) > 2:
            break  # The registry lists the two-letter languages first.
        for name in entry["Description"]:
            tags[name.partition(" (")[0].casefold()] = language_tag(entry["Subtag"])
    return tags


def _may_stand_in(first: str, second: str) -> bool:
    """Whether two tags differ at most in that one names a region, or the usual script."""
    from langcodes import Language

    one, other = Language.get(first, normalize=False), Language.get(second, normalize=False)
    return (
        (one.language, one.variants, one.private) == (other.language, other.variants, other.private)
        and (one.territory == other.territory or None in (one.territory, other.territory))
        and one.maximize().script == other.maximize().script  # zh-TW implies another than zh.
    )
