"""What TMX and XLIFF share: safe, streaming XML, and segments with inline codes."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from graftmt.corpus.lines import read_blocks
from graftmt.errors import GraftError

if TYPE_CHECKING:
    from lxml.etree import _Element as Element

XML_LANG = "{http://www.w3.org/XML/1998/namespace}lang"
# No file and no network is read for an entity. libxml2 itself bounds their growth, and nesting.
SAFELY: dict[str, Any] = {"resolve_entities": "internal", "no_network": True, "load_dtd": False}

WRAPPERS = {"hi", "g", "pc", "mrk"}  # They hold text. Other inline elements hold native code.
OPENING, CLOSING = {"bpt", "bx", "sc", "sm"}, {"ept", "ex", "ec", "em"}
_PAIRED = {*OPENING, *CLOSING, "it", "ut"}
_WORD_CONTROLS = {"&#x1E;": "-", "&#x1F;": "", "&#xB;": " ", "&#xC;": " "}
_LONGEST_REFERENCE = 12  # Bytes.
_GAP = "\0"  # No XML text holds one.
_GAP_BEFORE_WORD = re.compile(rf"{_GAP}+(?=\w)")


def name_of(element: "Element") -> str:
    """Without its namespace. Empty for a comment."""
    return element.tag.rpartition("}")[2] if isinstance(element.tag, str) else ""


@contextmanager
def reading_xml(path: Path) -> Iterator[None]:
    from lxml.etree import XMLSyntaxError

    try:
        yield
    except XMLSyntaxError as error:
        raise GraftError(
            f"{path} is not well-formed XML, or passes a limit on nesting (256 levels), entities "
            f"or one text's size (10 MB): {error.msg}. Mend that place, or export the file again."
        ) from error


def stream_elements(path: Path, root: str, *names: str) -> Iterator["Element"]:
    """Each element of these names, once it is whole. It is emptied when the next is asked for."""
    from lxml.etree import XMLPullParser

    parser = XMLPullParser(["end"], tag=[f"{{*}}{name}" for name in names], **SAFELY)
    with reading_xml(path):
        for block in _without_controls(read_blocks(path)):
            parser.feed(block)
            element: Any
            for _, element in parser.read_events():
                yield element
                element.clear()
                for node in element, *element.iterancestors():
                    while node.getprevious() is not None and node.getparent() is not None:
                        del node.getparent()[0]
        check_root(parser.close(), root, path)


def _without_controls(blocks: Iterator[bytes]) -> Iterator[bytes]:
    """Word's special hyphens and breaks reach memories as references that XML forbids."""
    held = b""
    for block in blocks:
        block = held + block
        for encoding in "utf-8", "utf-16-le":
            for reference, meaning in _WORD_CONTROLS.items():
                block = block.replace(reference.encode(encoding), meaning.encode(encoding))
        yield block[:-_LONGEST_REFERENCE]
        held = block[-_LONGEST_REFERENCE:]
    yield held


def check_root(element: "Element", expected: str, path: Path) -> None:
    if name_of(element) != expected:
        raise GraftError(
            f"{path} starts with <{name_of(element)}>, not <{expected}>. "
            "Give it the suffix of its real format, or export it again."
        )


def plain_text(segment: "Element") -> str:
    """Without its codes. One that stands alone, such as a line break, still parts two words."""
    if not len(segment):
        return segment.text or ""
    return _GAP_BEFORE_WORD.sub(" ", "".join(_texts(segment))).replace(_GAP, "")


def _texts(element: "Element") -> Iterator[str]:
    yield element.text or ""
    for child in element:
        name = name_of(child)
        if name in WRAPPERS:
            yield from () if child.get("mtype") == "x-sdl-deleted" else _texts(child)
        elif name and name not in _PAIRED:
            yield _GAP
        yield child.tail or ""
