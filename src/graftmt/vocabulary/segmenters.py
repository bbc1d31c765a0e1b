"""Segmenters cut text into pieces. Each is a frozen file of an outside library."""

import io
import json
from collections.abc import Iterable, Sequence
from functools import cached_property
from importlib import import_module
from typing import TYPE_CHECKING, Protocol

if TYPE_CHECKING:
    from sentencepiece import SentencePieceProcessor
    from tokenizers import Tokenizer

WORD_START = "▁"


class Segmenter(Protocol):
    suffix: str
    content: bytes

    def __init__(self, content: bytes) -> None: ...

    def pieces(self) -> list[str]:
        """Every piece of text that it knows."""

    def split(self, texts: Sequence[str]) -> list[list[str]]:
        """Each text's pieces. A stretch that it does not know stands as written.

        An imported one may normalise the text first.
        """

    def extended(self, characters: Iterable[str], normalising: bool) -> "Segmenter":
        """A copy that knows these characters too. Unless `normalising`, it changes no text."""


class SentencePieceSegmenter:
    suffix = ".spm"

    def __init__(self, content: bytes) -> None:
        self.content = content

    @cached_property
    def _processor(self) -> "SentencePieceProcessor":
        from sentencepiece import SentencePieceProcessor

        return SentencePieceProcessor(model_proto=self.content)

    def table(self) -> list[str]:
        """By their ids, the controls too."""
        return list(self._processor.id_to_piece(list(range(len(self._processor)))))

    def pieces(self) -> list[str]:
        model = self._processor
        ordinary = (
            i for i in range(len(model)) if not (model.is_control(i) or model.is_unknown(i))
        )
        return [model.id_to_piece(index) for index in ordinary]

    def split(self, texts: Sequence[str]) -> list[list[str]]:
        pieces: list[list[str]] = self._processor.encode(list(texts), out_type=str)
        return pieces

    def extended(self, characters: Iterable[str], normalising: bool) -> Segmenter:
        model = import_module("sentencepiece.sentencepiece_model_pb2").ModelProto()
        model.ParseFromString(self.content)
        if not normalising:
            model.normalizer_spec.name, model.normalizer_spec.precompiled_charsmap = "identity", b""
        lowest = min(each.score for each in model.pieces)
        for character in sorted(set(characters) - {each.piece for each in model.pieces}):
            model.pieces.add(piece=character, score=lowest)
        return SentencePieceSegmenter(model.SerializeToString())


class TokenizersSegmenter:
    suffix = ".json"

    def __init__(self, content: bytes) -> None:
        self.content = content

    @cached_property
    def _tokenizer(self) -> "Tokenizer":
        from tokenizers import Tokenizer

        return Tokenizer.from_buffer(self.content)

    def pieces(self) -> list[str]:
        tokenizer = self._tokenizer
        added = tokenizer.get_added_tokens_decoder()
        ordinary = (index for index in range(tokenizer.get_vocab_size()) if index not in added)
        return list(filter(None, map(tokenizer.id_to_token, ordinary)))

    def split(self, texts: Sequence[str]) -> list[list[str]]:
        encodings = self._tokenizer.encode_batch(list(texts), add_special_tokens=False)
        split = [encoding.tokens for encoding in encodings]
        mark = getattr(self._tokenizer.model, "unk_token", None)  # BPE's, in place of the stretch.
        for text, pieces, encoding in zip(texts, split, encodings, strict=True):
            if mark in pieces:
                found = zip(pieces, encoding.offsets, strict=True)
                pieces[:] = (text[slice(*at)] if piece == mark else piece for piece, at in found)
        return split

    def extended(self, characters: Iterable[str], normalising: bool) -> Segmenter:
        stored, known = json.loads(self.content), self.pieces()
        model, pieces = stored["model"], known + sorted(set(characters) - set(known))
        unknown = model.get("unk_token") or model["vocab"][model["unk_id"]][0]
        if model["type"] == "BPE":
            model["vocab"] = {piece: row for row, piece in enumerate([unknown, *pieces])}
        else:
            scores = dict(model["vocab"])
            lowest = min(scores.values())
            model["vocab"] = [[piece, scores.get(piece, lowest)] for piece in (unknown, *pieces)]
            model["unk_id"] = 0
        marks = [each | {"id": 0} for each in stored["added_tokens"] if each["content"] == unknown]
        stored |= {"added_tokens": marks, "post_processor": None}
        if not normalising:
            by_spaces = {"type": "Metaspace", "replacement": WORD_START, "split": True}
            stored |= {"normalizer": None, "pre_tokenizer": by_spaces}
        return TokenizersSegmenter(json.dumps(stored).encode())


KINDS: dict[str, type[Segmenter]] = {
    kind.suffix: kind for kind in (SentencePieceSegmenter, TokenizersSegmenter)
}


def learn_segmenter(sentences: Iterable[str], size: int, kind: str = "unigram") -> Segmenter:
    """A unigram or BPE model of at most `size` pieces, with every character of the sentences."""
    from sentencepiece import SentencePieceTrainer

    model = io.BytesIO()
    SentencePieceTrainer.train(
        sentence_iterator=iter(sentences),
        model_writer=model,
        model_type=kind,
        vocab_size=size,
        hard_vocab_limit=False,
        character_coverage=1.0,
        normalization_rule_name="identity",  # NFKC would lose ZWJ, ZWNJ and no-break spaces.
        num_threads=4,  # The result depends on the number, so it must not follow the machine.
        minloglevel=2,
    )
    return SentencePieceSegmenter(model.getvalue())
