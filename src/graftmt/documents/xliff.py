"""Filling an XLIFF file. Only untranslated segments change."""

import json
import re
from collections.abc import Iterator
from copy import deepcopy
from pathlib import Path

from lxml import etree
from lxml.etree import _Element as Element

from graftmt.corpus.lines import read_blocks
from graftmt.corpus.markup import (
    CLOSING,
    OPENING,
    SAFELY,
    WRAPPERS,
    check_root,
    name_of,
    plain_text,
    reading_xml,
)
from graftmt.corpus.xliff import (
    UNITS,
    Segment,
    fits,
    is_locked,
    languages_of,
    marked_segments,
    segments_of,
)
from graftmt.documents.inline import Code, Content, Job
from graftmt.errors import GraftError
from graftmt.languages import Direction

_PROLOGUE = re.compile(r"\ufeff?(<\?xml.*?\?>\s*)?", re.S)
_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")


def fill_xliff(path: Path, job: Job) -> tuple[bytes, int]:
    """The file's new content, and how many segments were filled."""
    data, direction = b"".join(read_blocks(path)), job.direction
    with reading_xml(path):
        root = etree.fromstring(data, etree.XMLParser(strip_cdata=False, **SAFELY))
    check_root(root, "xliff", path)
    units = list(root.iter(*(f"{{*}}{name}" for name in UNITS)))
    own = [unit for unit in units if fits(languages_of(unit), direction)]
    if units and not own:
        declared = ":".join(code or "?" for code in languages_of(units[0]))
        raise GraftError(f"{path} is for {declared}, not {direction}. Choose that with --pair.")
    wanted = [
        (unit, segment)
        for unit in own
        if not is_locked(unit)
        for segment in _segments(unit)
        if segment.is_open and plain_text(segment.source).strip()
    ]
    contents = [list(_content(segment.source)) for _, segment in wanted]
    found = job.contents(contents, [segment.source.sourceline or 0 for _, segment in wanted])
    for (unit, segment), content in zip(wanted, found, strict=True):
        target = _target(unit, segment)
        _write(content, target)
        _mark_for_review(unit, target, direction)
    return _like(data, root), len(wanted)


def _segments(unit: Element) -> list[Segment]:
    """A segmented unit that has no target gets one with empty segments."""
    segmented = unit.find("{*}seg-source")
    if segmented is not None and marked_segments(segmented) and unit.find("{*}target") is None:
        target = deepcopy(segmented)
        target.tag = str(target.tag).removesuffix("seg-source") + "target"
        for mark in marked_segments(target).values():
            mark.text, mark[:] = None, []
        segmented.addnext(target)
    return list(segments_of(unit))


def _content(element: Element) -> Iterator[str | Code[Element]]:
    yield element.text or ""
    for child in element:
        name = name_of(child)
        protected = child.get("mtype") == "protected" or child.get("translate") == "no"
        if name in WRAPPERS and not protected:
            yield from (Code("opens", child), *_content(child), Code("closes", child))
        elif name:
            yield Code(
                "opens" if name in OPENING else "closes" if name in CLOSING else "alone", child
            )
        yield child.tail or ""


def _target(unit: Element, segment: Segment) -> Element:
    """The segment's, or a new one in its place in the file."""
    if segment.target is not None:
        return segment.target
    source = segment.source
    if name_of(source) == "mrk":
        return etree.SubElement(
            next(unit.iterchildren("{*}target")), source.tag, dict(source.items())
        )
    target, before = source.makeelement(str(source.tag).removesuffix("source") + "target"), source
    before = next(source.itersiblings("{*}seg-source"), source)
    previous, parent = source.getprevious(), next(source.iterancestors())
    tail, indent = before.tail, parent.text if previous is None else previous.tail
    before.addnext(target)
    before.tail, target.tail = indent, tail
    return target


def _write(content: Content[Element], target: Element) -> None:
    target.text, target[:] = None, []
    opened = [target]
    for part in content:
        parent = opened[-1]
        if isinstance(part, str):
            text = _NOT_XML.sub("", part)
            if len(parent):
                parent[-1].tail = (parent[-1].tail or "") + text
            else:
                parent.text = (parent.text or "") + text
        elif part.role == "alone" or name_of(part.payload) not in WRAPPERS:
            parent.append(deepcopy(part.payload))
            parent[-1].tail = None
        elif part.role == "opens":
            opened.append(etree.SubElement(parent, part.payload.tag, dict(part.payload.items())))
        elif len(opened) > 1:
            opened.pop()


def _mark_for_review(unit: Element, target: Element, direction: Direction) -> None:
    if name_of(unit) == "unit":
        segment, header, key = next(target.iterancestors()), unit.getroottree().getroot(), "trgLang"
        segment.attrib.update({"state": "initial", "subState": "graftmt:needs-review"})
    else:
        header, key = next(unit.iterancestors("{*}file"), unit), "target-language"
        whole = next(unit.iterchildren("{*}target"))
        whole.attrib.update(
            {"state": "needs-review-translation", "state-qualifier": "mt-suggestion"}
        )
        if unit.get("approved") == "yes":
            unit.set("approved", "no")
        for status in unit.iterfind("{*}seg-defs/{*}seg"):
            if status.get("id") == target.get("mid"):
                status.attrib.update({"conf": "Draft", "origin": "mt"})
    header.set(key, header.get(key) or direction.target)


def _like(original: bytes, root: Element) -> bytes:
    """With the original's encoding, declaration and line ends, which a parser does not keep."""
    tree, marked = root.getroottree(), json.detect_encoding(original)
    encoding = (tree.docinfo.encoding or marked) if marked == "utf-8" else marked
    before = original.decode(encoding)
    text = etree.tostring(tree, encoding="unicode")
    text = text.replace("\n", "\r\n") if "\r\n" in before else text
    prologue = _PROLOGUE.match(before)[0]  # type: ignore[index]
    return (prologue + text + before[len(before.rstrip()) :]).encode(encoding, "xmlcharrefreplace")
