"""gettext catalogs."""

import codecs
import gettext
import json
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from graftmt.corpus.lines import decode_lines, read_blocks
from graftmt.corpus.records import FUZZY, OBSOLETE, UNTRANSLATED, Record
from graftmt.errors import GraftError
from graftmt.languages import Direction, matching_tags, named_language

if TYPE_CHECKING:
    from polib import POFile

_PLURAL_RULE = re.compile(r"nplurals\s*=\s*([1-9])\s*;\s*plural\s*=([^;]+)")
_SUBTAGS_BY_MODIFIER = {"latin": "-Latn", "cyrillic": "-Cyrl"}


class Plurals(NamedTuple):
    forms: int
    one: int | None  # The form for one thing, if it is not that for several.
    several: int


@dataclass(frozen=True)
class Catalog:
    path: Path
    data: bytes
    encoding: str  # One that leaves a BOM in the text, so that it is written back.
    entries: "POFile"

    @classmethod
    def read(cls, path: Path) -> "Catalog":
        import polib

        data = b"".join(read_blocks(path))
        # A BOM outranks the header: editors add one without touching the header's charset.
        marked = json.detect_encoding(data)
        charset = polib.detect_encoding(data) if marked == "utf-8" else None
        if charset and codecs.lookup(charset).name != "utf-8" and _is_accented_utf8(data):
            raise GraftError(
                f"{path} is in UTF-8, but its header says {charset}, which would garble it. "
                "Change the header to charset=UTF-8."
            )
        text = "\n".join(map(_line_for_polib, decode_lines(iter([data]), str(path), charset)))
        try:
            entries = polib.pofile(text + "\n")  # Without a line end, it might be taken for a path.
        except (OSError, ValueError) as error:
            raise GraftError(
                f"{path} is not a valid PO file: {error}. Correct it; `msgfmt --check` says more."
            ) from error
        order = "be" if data.startswith(codecs.BOM_UTF16_BE) else "le"
        encoding = charset or {"utf-8-sig": "utf-8", "utf-16": f"utf-16-{order}"}.get(
            marked, marked
        )
        return cls(path, data, encoding, entries)

    def plurals(self) -> Plurals:
        rule = _PLURAL_RULE.search(self.entries.metadata.get("Plural-Forms", ""))
        with suppress(ValueError, ZeroDivisionError):  # A template has only a placeholder for it.
            if rule:
                form = gettext.c2py(rule[2])
                return Plurals(int(rule[1]), None if form(1) == form(3) else form(1), form(3))
        return Plurals(2, 0, 1)

    def runs_backwards(self, direction: Direction) -> bool:
        return _runs_backwards(self.entries.metadata.get("Language", ""), direction, self.path)


def read_po(path: Path, direction: Direction) -> Iterator[Record]:
    """A plural entry gives its singular with the form for 1, and its plural with that for 3."""
    catalog = Catalog.read(path)
    backwards, plurals = catalog.runs_backwards(direction), catalog.plurals()
    for entry in catalog.entries:
        forms, line = entry.msgstr_plural or {0: entry.msgstr}, entry.linenum or 1
        fault = OBSOLETE if entry.obsolete else FUZZY if entry.fuzzy else None
        both = (plurals.one, entry.msgid), (plurals.several, entry.msgid_plural)
        for form, original in both if entry.msgid_plural else [(0, entry.msgid)]:
            if original and form is not None and form in forms:
                sides = (forms[form], original) if backwards else (original, forms[form])
                yield line, *sides, fault if forms[form] or entry.obsolete else UNTRANSLATED


def _line_for_polib(line: str) -> str:
    """polib ends a line at U+2028, even in a message, and rejects `#comments` with no space."""
    line = " ".join(line.splitlines()).strip()
    if line.startswith("#,"):
        return f"#, {line[2:]}"
    return "" if line.startswith("#") and not line.startswith("#~ ") else line


def _is_accented_utf8(data: bytes) -> bool:
    return not data.isascii() and data.decode("utf-8", "ignore").encode() == data


def _runs_backwards(locale: str, direction: Direction, path: Path) -> bool:
    """Whether the catalog's translations are in the direction's source language."""
    if not locale:
        return False
    name, _, modifier = locale.partition("@")  # As in sr_RS.UTF-8@latin.
    language, separator, region = name.partition(".")[0].partition("_")
    tag = named_language(language + _SUBTAGS_BY_MODIFIER.get(modifier, "") + separator + region)
    if tag and modifier:
        tag = named_language(f"{tag}-{modifier}") or tag  # ca@valencia is ca-valencia.
    matches = matching_tags(tag, direction) if tag else []
    if not matches:
        raise GraftError(
            f"{path} says 'Language: {locale}', which is neither side of {direction}. "
            f"Name {tag or 'its language'} in the direction, or correct the file's header."
        )
    return direction.target not in matches
