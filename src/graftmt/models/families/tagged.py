"""M2M-100, NLLB and mBART-50: the source's tag opens the input, and the target's the output."""

import json
import re
from collections.abc import Mapping, Sequence

from graftmt.errors import GraftError
from graftmt.languages import directions_between, plain_tags
from graftmt.models.families.checkpoint import Checkpoint
from graftmt.models.families.conventions import IMPORTED, Conventions, Tokenizer
from graftmt.vocabulary.segmenters import SentencePieceSegmenter
from graftmt.vocabulary.table import Language, Markup

_CONTROLS = ("<s>", "<pad>", "</s>", "<unk>")  # fairseq's first rows.
_END, _UNKNOWN = 2, 3
_SEGMENTER = "sentencepiece.bpe.model"
_M2M_TAG, _NLLB_TAG = re.compile(r"__[a-z]{2,3}__"), re.compile(r"[a-z]{3}_[A-Z][a-z]{3}")
_MBART_TAG = re.compile(r"[a-z]{2}_[A-Z]{2}")
_MBART_25_TAGS = 25


def m2m_100(checkpoint: Checkpoint) -> Conventions:
    """NLLB has the same network, and shows only in its tokenizer."""
    if not checkpoint.has("vocab.json") and not any(
        map(_M2M_TAG.match, checkpoint.special_tokens())
    ):
        tokenizer = _fairseq_tokenizer(checkpoint, _NLLB_TAG)
        legacy = checkpoint.settings("tokenizer_config.json").get("legacy_behaviour", False)
        return _conventions(tokenizer, plain_tags(_tags(checkpoint, tokenizer, _NLLB_TAG)), legacy)
    pieces = {row: piece for piece, row in json.loads(checkpoint.read("vocab.json")).items()}
    tokenizer = _followed_by_tags(checkpoint, pieces, _M2M_TAG)
    return _conventions(tokenizer, plain_tags(_tags(checkpoint, tokenizer, _M2M_TAG)))


def mbart(checkpoint: Checkpoint) -> Conventions:
    tokenizer = _fairseq_tokenizer(checkpoint, _MBART_TAG)
    codes = {
        code[:2]: code for code in _tags(checkpoint, tokenizer, _MBART_TAG)
    }  # ar_AR: no region.
    settings = checkpoint.config | checkpoint.settings("tokenizer_config.json")
    if len(codes) == _MBART_25_TAGS or settings.get("tokenizer_class") == "MBartTokenizer":
        raise GraftError(
            f"{checkpoint.name} is an mBART-25, which marks languages in another way. Use an "
            "mBART-50, such as facebook/mbart-large-50-many-to-many-mmt."
        )
    # Its files do not say so, but two of the published models go only out of or into English.
    sources = ["en"] if "one-to-many" in checkpoint.name else None
    targets = ["en"] if "many-to-one" in checkpoint.name else None
    return _conventions(tokenizer, codes, sources=sources, targets=targets)


def _conventions(
    tokenizer: Tokenizer,
    codes: Mapping[str, str],
    tag_last: bool = False,
    sources: Sequence[str] | None = None,
    targets: Sequence[str] | None = None,
) -> Conventions:
    rows = tokenizer.rows(set(codes.values()).__contains__)
    languages = {tag: Language(IMPORTED, (rows[code],)) for tag, code in codes.items()}
    prompt, closing = ((), ("{source}",)) if tag_last else (("{source}",), ())
    markup = Markup(_END, _END, _UNKNOWN, prompt, closing, opening=("{target}",))
    directions = directions_between(sources or languages, targets or languages)
    return Conventions(tokenizer, markup, languages, directions, rows.values())


def _fairseq_tokenizer(checkpoint: Checkpoint, tag: re.Pattern[str]) -> Tokenizer:
    if checkpoint.has("tokenizer.json"):
        return Tokenizer.of_json(checkpoint.read("tokenizer.json"))
    segmenter = SentencePieceSegmenter(checkpoint.read(_SEGMENTER, "tokenizer.json"))
    return _followed_by_tags(checkpoint, dict(enumerate([*_CONTROLS, *segmenter.pieces()])), tag)


def _followed_by_tags(
    checkpoint: Checkpoint, pieces: Mapping[int, str], tag: re.Pattern[str]
) -> Tokenizer:
    tags = dict(enumerate(filter(tag.fullmatch, checkpoint.special_tokens()), len(pieces)))
    segmenters = {IMPORTED: SentencePieceSegmenter(checkpoint.read(_SEGMENTER))}
    return Tokenizer({**pieces, **tags}, {*range(len(_CONTROLS)), *tags}, _UNKNOWN, segmenters)


def _tags(checkpoint: Checkpoint, tokenizer: Tokenizer, tag: re.Pattern[str]) -> list[str]:
    if not (found := list(tokenizer.rows(tag.fullmatch))):
        raise GraftError(
            f"The tokenizer of {checkpoint.name} lists no language tags. Copy "
            "special_tokens_map.json and tokenizer_config.json from the original model."
        )
    return found
