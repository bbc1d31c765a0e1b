"""Filling a gettext catalog. Only the lines of untranslated entries change."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from graftmt.corpus.po import Catalog
from graftmt.documents.inline import Job
from graftmt.errors import GraftError

_ID = re.compile(r'[\ufeff\s]*msgid\s*"')


def fill_po(path: Path, job: Job) -> tuple[bytes, int]:
    """The file's new content, and how many entries were filled."""
    catalog = Catalog.read(path)
    if catalog.runs_backwards(job.direction):
        raise GraftError(
            f"{path} is a catalog in {job.direction.source}. Translate into that language."
        )
    lines = catalog.data.decode(catalog.encoding).split("\n")
    starts = [number for number, line in enumerate(lines) if _ID.match(line)]
    entries = [entry for entry in catalog.entries if not entry.obsolete]
    wanted = [
        (start, entry)
        for start, entry in zip(starts[len(starts) - len(entries) :], entries, strict=True)
        if entry.msgid and not entry.msgstr and not any(entry.msgstr_plural.values())
    ]
    sources = {text: n + 1 for n, e in wanted for text in (e.msgid, e.msgid_plural) if text}
    found = dict(zip(sources, job.strings(list(sources), list(sources.values())), strict=True))
    plurals = catalog.plurals()
    for start, entry in reversed(wanted):
        forms = {"msgstr": found[entry.msgid]}
        if entry.msgid_plural:
            forms = {
                f"msgstr[{form}]": found[entry.msgid if form == plurals.one else entry.msgid_plural]
                for form in range(max(plurals.forms, len(entry.msgstr_plural)))
            }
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
    top, commented = start, False
    for number in range(start - 1, -1, -1):
        line = lines[number].lstrip("\ufeff \t")
        if line.startswith("#,"):
            lines[number] = lines[number].replace("#,", "#, fuzzy,", 1)
            return
        if line.startswith(("msgctxt", "#|")):
            top = number
        elif line.startswith("#") and not line.startswith("#~"):
            commented = True
        elif commented or not line.startswith('"'):  # A context may go on over several lines.
            break
    mark = "\ufeff" * lines[top].startswith("\ufeff")
    lines[top : top + 1] = f"{mark}#, fuzzy{end}", lines[top].removeprefix(mark)
