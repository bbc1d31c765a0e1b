"""gettext catalogs."""

import codecs
import json
from collections.abc import Iterator
from pathlib import Path

from graftmt.corpus.folding import fold_spaces
from graftmt.corpus.lines import decode_lines, read_blocks
from graftmt.errors import GraftError
from graftmt.languages import Direction, matching_tags, named_language

_SUBTAGS_BY_MODIFIER = {"latin": "-Latn", "cyrillic": "-Cyrl"}


def read_po(path: Path, direction: Direction) -> Iterator[tuple[str, str]]:
    """The finished translations of a catalog, singular and plural."""
    import polib

    text = _catalog_text(path)
    try:
        catalog = polib.pofile(text)
    except (OSError, ValueError) as error:
        raise GraftError(
            f"{path} is not a valid PO file: {error}. Correct it; `msgfmt --check` says more."
        ) from error
    backwards = _runs_backwards(catalog.metadata.get("Language", ""), direction, path)
    for entry in catalog:
        if entry.obsolete or entry.fuzzy or not entry.msgid:
            continue
        forms = entry.msgstr_plural or {0: entry.msgstr}
        for form, original in enumerate((entry.msgid, entry.msgid_plural)):
            if original and (translation := forms.get(form)):
                yield (translation, original) if backwards else (original, translation)


def _catalog_text(path: Path) -> str:
    import polib

    data = b"".join(read_blocks(path))
    # A BOM outranks the header: editors add one without touching the header's charset.
    charset = polib.detect_encoding(data) if json.detect_encoding(data) == "utf-8" else None
    if charset and codecs.lookup(charset).name != "utf-8" and _is_accented_utf8(data):
        raise GraftError(
            f"{path} is in UTF-8, but its header says {charset}, which would garble it. "
            "Change the header to charset=UTF-8."
        )
    return "\n".join(map(_line_for_polib, decode_lines(iter([data]), str(path), charset)))


def _line_for_polib(line: str) -> str:
    """polib ends a line at U+2028, even in a message, and rejects `#comments` with no space."""
    line = fold_spaces(line)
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
