"""Language tags (BCP 47), directions, and which tag may stand in for which.

langcodes is imported inside the functions, since its tables take 60 ms to load.
"""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable
from difflib import get_close_matches
from functools import cache, lru_cache
from itertools import chain
from typing import TYPE_CHECKING, NamedTuple

from graftmt.errors import GraftError

if TYPE_CHECKING:
    from langcodes import Language

# langcodes follows CLDR in folding Tagalog into Filipino, Serbo-Croatian and Montenegrin into
# Serbian, and Dari into Persian. BCP 47 keeps them apart, and so do corpora and models.
_KEPT_APART = {"tl": "tl", "tgl": "tl", "sh": "sh", "hbs": "sh", "cnr": "cnr", "prs": "prs"}
# How checkpoints wrap their codes: __de__, >>deu<<, <2de>. mBART's en_XX has no region.
_WRAPPING = re.compile(r"^(__|>>|<2)|(__|<<|>|_xx)$")
_OWN_CODES = {"ns": "nso", "pob": "pt-br"}  # M2M-100's and OPUS-MT's.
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


def directions_between(sources: Iterable[str], targets: Collection[str]) -> list[Direction]:
    return [Direction(one, other) for one in sources for other in targets if one != other]


def rectangles(directions: Iterable[Direction]) -> list[tuple[list[str], list[str]]]:
    """Lists of sources and of targets, between which lie just these directions."""
    reach: dict[str, list[str]] = defaultdict(list)
    for source, target in directions:
        reach[source].append(target)
    written = list(dict.fromkeys(chain(*reach.values())))
    alike: dict[tuple[str, ...], list[str]] = defaultdict(list)
    for source, targets in reach.items():
        everywhere = len(targets) == len(written) - (source in written)
        alike[tuple(written if everywhere else targets)].append(source)
    return [(sources, list(targets)) for targets, sources in alike.items()]


def listed_directions(directions: Collection[Direction]) -> str:
    """Each of a few, or else the languages that they lie between."""
    if len(directions) <= _MOST_DIRECTIONS_LISTED:
        return " ".join(map(str, directions)) or "none"
    groups = []
    for sources, targets in rectangles(directions):
        among = set(sources) == set(targets)
        ends = "between any of" if among else f"from {' '.join(sources)} into"
        groups.append(f"{ends} {' '.join(targets)}")
    return f"{len(directions):,}: {'; '.join(groups)}"


def plain_tags(codes: Iterable[str]) -> dict[str, str]:
    """A checkpoint's codes by the tags that people write: `arb_Arab` by ar. Some have none."""
    tags: dict[str, str] = {}
    for code in codes:
        if (tag := _standard_tag(code)) is not None:
            language = _parsed(tag)
            bare = language.update_dict({"script": None})
            plain = (bare if _script(language) == _script(bare) else language).to_tag()
            tags.setdefault(tag if plain in tags else plain, code)
    return tags


def english_name(tag: str) -> str | None:
    names = (name for name, each in _tags_by_english_name().items() if _may_stand_in(each, tag))
    return next(map(str.title, names), None)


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


def matching_directions(wanted: Direction, known: Collection[Direction]) -> list[Direction]:
    if wanted in known:
        return [wanted]
    languages = dict.fromkeys(chain(*known))
    sources, targets = ([each for each in languages if _may_stand_in(each, tag)] for tag in wanted)
    return [each for each in directions_between(sources, targets) if each in known]


def find_direction(wanted: Direction, known: Collection[Direction]) -> Direction:
    """The one of a model's directions that serves `wanted`, exactly or but for a region."""
    matches = matching_directions(wanted, known)
    if len(matches) == 1:
        return matches[0]
    if matches:
        raise GraftError(
            f"{wanted} could mean {' or '.join(map(str, matches))}. Name one of them, "
            f"or teach the model {wanted} itself with `graftmt add`."
        )
    if not known:
        raise GraftError(f"The model does not say its directions. Name it as MODEL@{wanted}.")
    names = sorted(map(str, known))
    if len(names) > _MOST_DIRECTIONS_LISTED:
        nearest = get_close_matches(str(wanted), names, _MOST_DIRECTIONS_LISTED, cutoff=0)
        listing = f"The nearest of its {len(names):,} directions are {', '.join(nearest)}"
    else:
        listing = f"Its directions are {', '.join(names)}"
    raise GraftError(
        f"The model does not translate {wanted}. {listing}. Choose one of them, or teach it "
        f"with `graftmt add MODEL --data {wanted}=PATH --out DIR`. If it is a checkpoint that has "
        f"more than it says, name it as MODEL@{wanted}."
    )


def _standard_tag(text: str) -> str | None:
    import langcodes

    text = _WRAPPING.sub("", text.strip().lower()).replace("_", "-")
    text = _OWN_CODES.get(text, text)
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


def _parsed(tag: str) -> "Language":
    """A macrolanguage stands for its standard form: `arb` gives ar, and `khk` gives mn."""
    from langcodes import Language

    language = Language.get(tag, normalize=False)
    if language.language == "nb":  # Which langcodes leaves apart.
        return language.update_dict({"language": "no"})
    return (
        language if language.language == "tw" else language.prefer_macrolanguage()
    )  # NLLB has both.


def _script(language: "Language") -> str | None:
    """The one that it names or implies, as zh-TW implies another than zh, if that is known."""
    from langcodes.data_dicts import LIKELY_SUBTAGS

    script = language.maximize().script if language.language in LIKELY_SUBTAGS else language.script
    return "Kore" if script == "Hang" else script


@lru_cache(1 << 16)
def _may_stand_in(first: str, second: str) -> bool:
    """Whether two tags differ at most in that one names a region, or the usual script."""
    one, other = _parsed(first), _parsed(second)
    return (
        (one.language, one.variants, one.private) == (other.language, other.variants, other.private)
        and (one.territory == other.territory or None in (one.territory, other.territory))
        and len({_script(one), _script(other)} - {None}) < 2
    )
