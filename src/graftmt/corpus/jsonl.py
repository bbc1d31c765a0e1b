"""JSON Lines: flat objects, or Hugging Face's, which hold the pair under "translation"."""

import json
from collections.abc import Iterator
from pathlib import Path

from graftmt.corpus.lines import read_records
from graftmt.corpus.records import Record
from graftmt.corpus.tables import header_columns
from graftmt.errors import GraftError
from graftmt.languages import Direction


def read_jsonl(path: Path, direction: Direction) -> Iterator[Record]:
    """The first object says which keys hold the pair."""
    keys: list[str] = []
    for number, line in enumerate(read_records(path), 1):
        if not line.strip():
            continue
        place = f"{path}, line {number}"
        try:
            entry = json.loads(line, strict=False)
        except (ValueError, RecursionError) as error:
            raise GraftError(
                f"{place} is not JSON ({error}). Put one object on each line."
            ) from error
        if not isinstance(entry, dict):
            raise GraftError(f"{place} is not a JSON object. Put one object on each line.")
        entry = entry["translation"] if isinstance(entry.get("translation"), dict) else entry
        keys = keys or _keys(list(entry), direction, place)
        source, target = (_text(entry.get(key), place) for key in keys)
        yield number, source, target, None


def _keys(names: list[str], direction: Direction, place: str) -> list[str]:
    if (columns := header_columns(names, direction, place)) is None:
        raise GraftError(
            f"{place} has the keys {', '.join(names)}. Call the two texts {direction.source} and "
            f"{direction.target}, or source and target."
        )
    return [names[column] for column in columns]


def _text(value: object, place: str) -> str:
    if not isinstance(value, str | None):
        raise GraftError(f"{place} has {json.dumps(value)[:40]} for a text. Give a string.")
    try:
        return (value or "").encode().decode()
    except UnicodeEncodeError as error:
        raise GraftError(f"{place} escapes half of a surrogate pair. Remove it.") from error
