"""XLIFF 1.1, 1.2 and 2, with Trados's segments and statuses."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING

from graftmt.corpus.markup import name_of, plain_text, stream_elements
from graftmt.corpus.records import FUZZY, LOCKED, OTHER_LANGUAGES, UNTRANSLATED, Record
from graftmt.errors import GraftError
from graftmt.languages import Direction, matching_tags, named_language

if TYPE_CHECKING:
    from lxml.etree import _Element as Element

UNITS = ("trans-unit", "unit")

_UNFINISHED = ("new", "needs-", "initial", "rejected", "unreviewed", "draft")  # How states begin.
_UNTOUCHED = ("new", "needs-translation", "initial")


@dataclass(frozen=True)
class Segment:
    source: "Element"
    target: "Element | None"
    state: str
    locked: bool = False

    @property
    def is_open(self) -> bool:
        """Whether it is yet to be translated. Some tools copy the source into such a target."""
        text = "" if self.target is None else plain_text(self.target).strip()
        copied = self.state in _UNTOUCHED and text == plain_text(self.source).strip()
        return not self.locked and (not text or copied)


def read_xliff(path: Path, direction: Direction) -> Iterator[Record]:
    others, found = set(), False
    for unit in stream_elements(path, "xliff", *UNITS):
        declared, line = languages_of(unit), unit.sourceline or 0
        forward = fits(declared, direction)
        if not forward and not fits(declared, direction.turned()):
            others.add(":".join(code or "?" for code in declared))
            yield line, "", "", OTHER_LANGUAGES
            continue
        found = True
        for segment in segments_of(unit):
            source = plain_text(segment.source)
            target = "" if segment.target is None else plain_text(segment.target)
            fault = FUZZY if segment.state.lower().startswith(_UNFINISHED) else None
            fault = LOCKED if is_locked(unit) else fault if target.strip() else UNTRANSLATED
            line = segment.source.sourceline or 0
            yield (line, source, target, fault) if forward else (line, target, source, fault)
    if others and not found:
        raise GraftError(
            f"{path} is for {', '.join(sorted(others))}, not {direction}. "
            "Name its own direction, or correct the languages in the file."
        )


def segments_of(unit: "Element") -> Iterator[Segment]:
    if name_of(unit) == "unit":
        for each in unit.iterchildren("{*}segment"):
            if (source := each.find("{*}source")) is not None:
                yield Segment(source, each.find("{*}target"), each.get("state", ""))
        return
    source, target = unit.find("{*}source"), unit.find("{*}target")
    state = "" if target is None else target.get("state", "")
    sources, targets = marked_segments(unit.find("{*}seg-source")), marked_segments(target)
    if sources and targets:
        statuses = {
            each.get("id"): dict(each.attrib) for each in unit.iterfind("{*}seg-defs/{*}seg")
        }
        for key, each in sources.items():
            status = statuses.get(key, {})
            locked = status.get("locked") == "true"
            yield Segment(each, targets.get(key), status.get("conf") or state, locked)
    elif source is not None:
        yield Segment(source, target, state)


def marked_segments(side: "Element | None") -> dict[str | None, "Element"]:
    marks = () if side is None else side.iter("{*}mrk")
    return {each.get("mid"): each for each in marks if each.get("mtype") == "seg"}


def is_locked(unit: "Element") -> bool:
    said = (each.get("translate") for each in (unit, *unit.iterancestors()))
    return next(filter(None, said), "yes") == "no"


def languages_of(unit: "Element") -> tuple[str | None, str | None]:
    """As the file's header spells them."""
    for each in unit.iterancestors("{*}file", "{*}xliff"):
        source = each.get("source-language") or each.get("srcLang")
        if source:
            return source, each.get("target-language") or each.get("trgLang")
    return None, None


@lru_cache
def fits(declared: tuple[str | None, str | None], direction: Direction) -> bool:
    """A language that a file does not name, or names by no real tag, may be any."""
    tags = [named_language(code or "") for code in declared]
    if tuple(tags) == direction.turned():
        return False
    return all(
        not tag or matching_tags(own, [tag]) for tag, own in zip(tags, direction, strict=True)
    )
