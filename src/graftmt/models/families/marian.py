"""OPUS-MT's conventions: a segmenter for each side, and tags only for several targets."""

import json
import re

from graftmt.languages import directions_between, plain_tags
from graftmt.models.families.checkpoint import Checkpoint
from graftmt.models.families.conventions import Conventions, Tokenizer
from graftmt.vocabulary.segmenters import SentencePieceSegmenter
from graftmt.vocabulary.table import Language, Markup

_TAG = re.compile(r">>\w+<<")
_SOURCE, _TARGET = "source", "target"


def marian(checkpoint: Checkpoint) -> Conventions:
    config, settings = checkpoint.config, checkpoint.settings("tokenizer_config.json")
    rows = json.loads(checkpoint.read("vocab.json"))
    end, unknown, pad = config["eos_token_id"], rows["<unk>"], config["pad_token_id"]
    segmenters = {
        s: SentencePieceSegmenter(checkpoint.read(f"{s}.spm")) for s in (_SOURCE, _TARGET)
    }
    pieces = {row: piece for piece, row in rows.items()}
    tokenizer = Tokenizer(pieces, {end, unknown, pad}, unknown, segmenters)
    tags = tokenizer.rows(_TAG.fullmatch)
    sources, targets = (
        list(plain_tags(str(settings.get(f"{side}_lang") or "").split("+"))) for side in segmenters
    )
    languages = {tag: Language(_TARGET, (tags[code],)) for tag, code in plain_tags(tags).items()}
    if len(tags) < 2 and len(targets) == 1:  # A lone tag was not needed in training.
        languages = {targets[0]: Language(_TARGET, ())}
    marked, directions = len(tags) > 1, directions_between(sources, list(languages))
    languages = dict.fromkeys(sources, Language(_SOURCE, ())) | languages

    def stranger(_: str, target: bool) -> Language | None:
        return None if target and marked else Language(_TARGET if target else _SOURCE, ())

    markup = Markup(config["decoder_start_token_id"], end, unknown, prompt=("{target}",))
    # Padding stands for the zero vector from which the decoder starts, and is no word.
    return Conventions(
        tokenizer, markup, languages, directions, tags.values(), [pad], stranger, _SOURCE
    )
