"""Sentence pairs as a network reads them in teacher forcing."""

from collections.abc import Sequence

import torch

from graftmt.languages import Direction
from graftmt.network.layout import Tokens
from graftmt.vocabulary.table import Ids, Vocabulary


def forced_inputs(
    vocabulary: Vocabulary,
    direction: Direction,
    sources: Sequence[Ids],
    targets: Sequence[Ids],
    device: torch.device,
) -> tuple[Tokens, Tokens]:
    """The encoder's and the decoder's. The decoder's first states then match `labels`."""
    lead = len(vocabulary.opening(direction)) - 1
    source = Tokens.of(vocabulary.encoder_inputs(sources, direction), device, roomy=True)
    inputs = Tokens.of(vocabulary.decoder_inputs(targets, direction), device, True, lead)
    return source, inputs
