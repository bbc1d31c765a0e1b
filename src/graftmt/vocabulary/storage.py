"""A vocabulary's files: `vocabulary.json`, and one file for each segmenter."""

import json
from dataclasses import asdict
from pathlib import Path

import numpy as np

from graftmt.languages import Direction
from graftmt.vocabulary.segmenters import KINDS
from graftmt.vocabulary.table import Ids, Language, Markup, Route, Vocabulary


def save_vocabulary(vocabulary: Vocabulary, folder: Path) -> None:
    (folder / "segmenters").mkdir(parents=True, exist_ok=True)
    for name, segmenter in vocabulary.segmenters.items():
        (folder / "segmenters" / f"{name}{segmenter.suffix}").write_bytes(segmenter.content)
    stored = {
        "markup": asdict(vocabulary.markup),
        "languages": {tag: asdict(language) for tag, language in vocabulary.languages.items()},
        "routes": {
            str(direction): asdict(route) | {"writable": _spans(route.writable)}
            for direction, route in vocabulary.routes.items()
        },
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
    used = (files[language.segmenter] for language in languages.values())
    return Vocabulary(
        pieces=tuple(stored["pieces"]),
        controls=frozenset(stored["controls"]),
        markup=Markup(**stored["markup"] | {"prompt": tuple(stored["markup"]["prompt"])}),
        segmenters={path.stem: KINDS[path.suffix](path.read_bytes()) for path in used},
        languages=languages,
        routes={
            Direction(*name.split(":")): Route(**entry | {"writable": _rows(entry["writable"])})
            for name, entry in stored["routes"].items()
        },
    )


def _spans(rows: Ids) -> list[tuple[int, int]]:
    runs = np.split(rows, np.flatnonzero(np.diff(rows) != 1) + 1)
    return [(int(run[0]), int(run[-1]) + 1) for run in runs]


def _rows(spans: list[tuple[int, int]]) -> Ids:
    return np.concatenate([np.arange(start, stop, dtype=np.int32) for start, stop in spans])
