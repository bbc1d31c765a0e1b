"""Segmenters cut text into pieces. Each is a frozen file of an outside library."""

import io
from collections.abc import Iterable, Sequence
from functools import cached_property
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
        """Each text's pieces. A stretch that it does not know stands as written."""


class SentencePieceSegmenter:
    suffix = ".spm"

    def __init__(self, content: bytes) -> None:
        self.content = content

    @cached_property
    def _processor(self) -> "SentencePieceProcessor":
        from sentencepiece import SentencePieceProcessor

        return SentencePieceProcessor(model_proto=self.content)

    def pieces(self) -> list[str]:
        model = self._processor
        ordinary = (
            i for i in range(len(model)) if not (model.is_control(i) or model.is_unknown(i))
        )
        return [model.id_to_piece(index) for index in ordinary]

    def split(self, texts: Sequence[str]) -> list[list[str]]:
        pieces: list[list[str]] = self._processor.encode(list(texts), out_type=str)
        return pieces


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
        return [encoding.tokens for encoding in encodings]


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
