"""A vocabulary's files: `vocabulary.json`, and one file for each segmenter."""

import json
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import asdict
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from graftmt.languages import Direction, directions_between, rectangles
from graftmt.vocabulary.segmenters import KINDS
from graftmt.vocabulary.table import Ids, Language, Markup, Route, Vocabulary


def save_vocabulary(vocabulary: Vocabulary, folder: Path) -> None:
    (folder / "segmenters").mkdir(parents=True, exist_ok=True)
    for name, segmenter in vocabulary.segmenters.items():
        (folder / "segmenters" / f"{name}{segmenter.suffix}").write_bytes(segmenter.content)
    stored = {
        "markup": asdict(vocabulary.markup),
        "languages": {tag: asdict(language) for tag, language in vocabulary.languages.items()},
        "routes": dict(_grouped(vocabulary.routes)),
        "imported": vocabulary.imported,
        "controls": sorted(vocabulary.controls),
        "pieces": vocabulary.pieces,
    }
    (folder / "vocabulary.json").write_text(json.dumps(stored, ensure_ascii=False), "utf-8")


def load_vocabulary(folder: Path) -> Vocabulary:
    stored = json.loads((folder / "vocabulary.json").read_bytes())
    languages = {
        tag: Language(
            entry["segmenter"],
            tuple(entry["tag"]),
            {int(row): n for row, n in entry["counts"].items()},
        )
        for tag, entry in stored["languages"].items()
    }
    # Names are matched against the folder's own files, so that none can point outside it.
    files = {path.stem: path for path in (folder / "segmenters").iterdir() if path.suffix in KINDS}
    routes: dict[Direction, Route] = {}
    rows = cache(_rows)  # Routes that write alike share an array, and so an output layer.
    for name, entry in stored["routes"].items():
        route = Route(**entry | {"writable": rows(tuple(map(tuple, entry["writable"])))})
        routes |= dict.fromkeys(directions_between(*map(str.split, name.split(":"))), route)
    names = {each.segmenter for each in languages.values()} | {r.segmenter for r in routes.values()}
    used = (files[name] for name in sorted(filter(None, names)))
    markup: dict[str, Any] = {
        k: tuple(v) if isinstance(v, list) else v for k, v in stored["markup"].items()
    }
    return Vocabulary(
        pieces=tuple(stored["pieces"]),
        controls=frozenset(stored["controls"]),
        markup=Markup(**markup),
        segmenters={path.stem: KINDS[path.suffix](path.read_bytes()) for path in used},
        languages=languages,
        routes=routes,
        imported=stored["imported"],
    )


def _grouped(routes: Mapping[Direction, Route]) -> Iterator[tuple[str, dict[str, object]]]:
    """A checkpoint's thousands of directions share a route, and are stored as `de fr:de en fr`."""
    shared: dict[int, list[Direction]] = defaultdict(list)
    for direction, route in routes.items():
        shared[id(route)].append(direction)
    for directions in shared.values():
        route = routes[directions[0]]
        entry = vars(route) | {"writable": _spans(route.writable)}
        for sources, targets in rectangles(directions):
            yield f"{' '.join(sources)}:{' '.join(targets)}", entry


def _spans(rows: Ids) -> list[tuple[int, int]]:
    runs = np.split(rows, np.flatnonzero(np.diff(rows) != 1) + 1)
    return [(int(run[0]), int(run[-1]) + 1) for run in runs]


def _rows(spans: tuple[tuple[int, int], ...]) -> Ids:
    return np.concatenate([np.arange(start, stop, dtype=np.int32) for start, stop in spans])
