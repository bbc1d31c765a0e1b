"""Translation memories, TMX 1.1 to 1.4."""

from collections.abc import Iterator
from functools import cache
from pathlib import Path

from graftmt.corpus.markup import XML_LANG, plain_text, stream_elements
from graftmt.corpus.records import OTHER_LANGUAGES, Record
from graftmt.errors import GraftError
from graftmt.languages import Direction, matching_tags, named_language


def read_tmx(path: Path, direction: Direction) -> Iterator[Record]:
    seen: set[str] = set()

    @cache
    def places(codes: tuple[str, ...]) -> tuple[int, int] | None:
        seen.update(codes)
        return _places(codes, direction, path)

    found = False
    for unit in stream_elements(path, "tmx", "tu"):
        variants, line = list(unit.iterchildren("{*}tuv")), unit.sourceline or 0
        sides = places(tuple(each.get(XML_LANG) or each.get("lang") or "" for each in variants))
        if sides is None:
            yield line, "", "", OTHER_LANGUAGES
            continue
        source, target = (next(variants[side].iterchildren("{*}seg"), None) for side in sides)
        found = True
        yield (
            line,
            "" if source is None else plain_text(source),
            "" if target is None else plain_text(target),
            None,
        )
    if seen and not found:
        raise GraftError(
            f"No unit of {path} has both {direction.source} and {direction.target}. Its languages "
            f"are {', '.join(sorted(seen))}. Name two of them."
        )


def _places(codes: tuple[str, ...], direction: Direction, path: Path) -> tuple[int, int] | None:
    """Of the source and the target, among a unit's variants."""
    tags = list(map(named_language, codes))
    places = []
    for language, other in direction, direction.turned():
        matches = matching_tags(language, dict.fromkeys(t for t in tags if t and t != other))
        if len(matches) > 1:
            raise GraftError(
                f"In {path}, {language} could mean {' or '.join(matches)}. Name one of them."
            )
        places += [tags.index(match) for match in matches]
    return (places[0], places[1]) if len(set(places)) == 2 else None
