"""Filling a gettext catalog. Only the lines of untranslated entries change."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from graftmt.corpus.po import Catalog
from graftmt.decoding.translator import Translator
from graftmt.documents.inline import translate_strings
from graftmt.errors import GraftError
from graftmt.languages import Direction
from graftmt.settings import Search

_FORMS = re.compile(r"nplurals\s*=\s*([1-9])\b")
_BETWEEN_FLAGS_AND_ID = ("msgctxt", '"', "#|")


def fill_po(
    path: Path, translator: Translator, direction: Direction, search: Search
) -> tuple[bytes, int]:
    """The file's new content, and how many entries were filled."""
    catalog = Catalog.read(path)
    if catalog.runs_backwards(direction):
        raise GraftError(
            f"{path} is a catalog in {direction.source}. Translate into that language."
        )
    lines = catalog.data.decode(catalog.encoding).split("\n")
    starts = [
        number
        for number, line in enumerate(lines)
        if re.match(r'\W*msgid\s*"', line) and "#" not in line.partition("msgid")[0]
    ]
    entries = [entry for entry in catalog.entries if not entry.obsolete]
    wanted = [
        (start, entry)
        for start, entry in zip(starts[len(starts) - len(entries) :], entries, strict=True)
        if entry.msgid and not entry.msgstr and not any(entry.msgstr_plural.values())
    ]
    sources = list(dict.fromkeys(t for _, e in wanted for t in (e.msgid, e.msgid_plural) if t))
    found = dict(
        zip(sources, translate_strings(translator, sources, direction, search), strict=True)
    )
    stated = _FORMS.search(catalog.entries.metadata.get("Plural-Forms", ""))
    for start, entry in reversed(wanted):
        forms = {"msgstr": found[entry.msgid]}
        if entry.msgid_plural:
            count = int(stated[1]) if stated else max(len(entry.msgstr_plural), 2)
            forms = {f"msgstr[{n}]": found[entry.msgid_plural] for n in range(count)}
            forms |= {"msgstr[0]": found[entry.msgid]} if count > 1 else {}
        end = "\r" * lines[start].endswith("\r")
        lines[_translation(lines, start)] = [line + end for line in _written(forms)]
        if not entry.fuzzy:
            _mark_fuzzy(lines, start, end)
    try:
        return "\n".join(lines).encode(catalog.encoding), len(wanted)
    except UnicodeEncodeError as error:
        raise GraftError(
            f"{path} is in {catalog.encoding}, which has no '{error.object[error.start]}'. "
            "Convert it first, with `msgconv --to-code=UTF-8`."
        ) from error


def _translation(lines: Sequence[str], start: int) -> slice:
    """The msgstr lines of the entry whose msgid is at `start`."""
    first = last = next(
        n for n in range(start, len(lines)) if lines[n].lstrip().startswith("msgstr")
    )
    while last < len(lines) and lines[last].lstrip().startswith(("msgstr", '"')):
        last += 1
    return slice(first, last)


def _written(forms: dict[str, str]) -> Iterator[str]:
    from polib import escape

    return (f'{keyword} "{escape(text)}"' for keyword, text in forms.items())


def _mark_fuzzy(lines: list[str], start: int, end: str) -> None:
    """Flags come after the comments, and before an earlier msgid or a context."""
    top = start
    for number in range(start - 1, -1, -1):
        line = lines[number].lstrip("\ufeff \t")
        if line.startswith("#,"):
            lines[number] = lines[number].replace("#,", "#, fuzzy,", 1)
            return
        if not line.startswith(_BETWEEN_FLAGS_AND_ID):
            break
        if not line.startswith('"'):  # Which may belong to the entry before.
            top = number
    mark = "\ufeff" * lines[top].startswith("\ufeff")
    lines[top : top + 1] = f"{mark}#, fuzzy{end}", lines[top].removeprefix(mark)
