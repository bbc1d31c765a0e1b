"""An export's tokenizers: one for each segmenter, all over the model's one table of ids."""

import json
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from graftmt.models.loading import EXPORT_INDEX
from graftmt.vocabulary.segmenters import WORD_START, Segmenter, SentencePieceSegmenter
from graftmt.vocabulary.table import Vocabulary

_NEVER_CHOSEN = -1e4  # The score of another segmenter's piece, which is there to be decoded.


def write_tokenizers(vocabulary: Vocabulary, folder: Path) -> None:
    """The newest lies beside the weights. The index names each one's."""
    readers = {
        direction: (vocabulary.source_segmenter(direction), route.readable)
        for direction, route in vocabulary.routes.items()
    }
    newest = max(readers.values(), key=lambda reader: reader[1])
    places = {(name, rows): f"tokenizers/{name}-{rows}" for name, rows in readers.values()}
    places[newest] = "."
    for (name, rows), place in places.items():
        (folder / place).mkdir(parents=True, exist_ok=True)
        _write(*_as_read(vocabulary.segmenters[name], vocabulary, rows), folder / place)
    index = {}
    for direction in vocabulary.routes:
        frame = *vocabulary.frame(direction), vocabulary.opening(direction)
        before, after, opening = ([vocabulary.pieces[row] for row in rows] for rows in frame)
        place = places[readers[direction]]
        index[str(direction)] = {
            "tokenizer": place,
            "before": before,
            "after": after,
            "opening": opening,
        }
    write_json(folder / EXPORT_INDEX, index)
    write_json(folder / "controls.json", vocabulary.spelling(np.array(sorted(vocabulary.controls))))


def marks(vocabulary: Vocabulary) -> dict[str, int]:
    """The rows that runtimes must know, by their names for them."""
    end, unknown = vocabulary.markup.end, vocabulary.markup.unknown
    return {"eos_token": end, "unk_token": unknown, "pad_token": vocabulary.rows.get("<pad>", end)}


def write_json(path: Path, value: object) -> None:
    path.write_text(json.dumps(value, ensure_ascii=False) + "\n", "utf-8")


def _as_read(
    segmenter: Segmenter, vocabulary: Vocabulary, readable: int
) -> tuple[Segmenter, Vocabulary]:
    """So that a stock tokenizer gives the ids that a direction with so many rows reads."""
    own, later = vocabulary.pieces[:readable], vocabulary.pieces[readable:]
    if readable != vocabulary.imported:  # It spells what its segmenter lacks by characters.
        characters = (piece for piece in own if len(piece) == 1)
        segmenter = segmenter.extended(characters, normalising=True)
    # No segmenter gives a piece with a space in it.
    return segmenter, replace(vocabulary, pieces=(*own, *(f" {piece}" for piece in later)))


def _write(segmenter: Segmenter, vocabulary: Vocabulary, folder: Path) -> None:
    if isinstance(segmenter, SentencePieceSegmenter):
        # Marian's is the one stock class that takes any SentencePiece model with any table.
        kind = "MarianTokenizer"
        for side in "source", "target":
            (folder / f"{side}.spm").write_bytes(segmenter.content)
        write_json(folder / "vocab.json", vocabulary.rows)
    else:
        kind = "PreTrainedTokenizerFast"
        write_json(folder / "tokenizer.json", _renumbered(segmenter, vocabulary))
    settings = {name: vocabulary.pieces[row] for name, row in marks(vocabulary).items()}
    write_json(
        folder / "tokenizer_config.json",
        {"tokenizer_class": kind, "clean_up_tokenization_spaces": False, **settings},
    )


def _renumbered(segmenter: Segmenter, vocabulary: Vocabulary) -> dict[str, Any]:
    stored: dict[str, Any] = json.loads(segmenter.content)
    model, rows, end = stored["model"], vocabulary.rows, vocabulary.pieces[vocabulary.markup.end]
    if model["type"] == "BPE":
        model["vocab"] = rows
    else:
        scores = dict(model["vocab"])
        model["vocab"] = [[piece, scores.get(piece, _NEVER_CHOSEN)] for piece in vocabulary.pieces]
        model["unk_id"] = vocabulary.markup.unknown
    added = [each for each in stored["added_tokens"] if each["content"] in rows]
    return stored | {
        "added_tokens": [each | {"id": rows[each["content"]]} for each in added],
        "decoder": {"type": "Metaspace", "replacement": WORD_START},
        "post_processor": {
            "type": "TemplateProcessing",
            "single": [
                {"Sequence": {"id": "A", "type_id": 0}},
                {"SpecialToken": {"id": end, "type_id": 0}},
            ],
            "pair": [{"Sequence": {"id": side, "type_id": 0}} for side in "AB"],
            "special_tokens": {end: {"id": end, "ids": [rows[end]], "tokens": [end]}},
        },
    }
