"""Random models and sentences in the shapes of real ones, for graftmt and for transformers."""

from dataclasses import dataclass, replace

import numpy as np
import torch
from transformers import M2M100Config, M2M100ForConditionalGeneration

from graftmt.languages import Direction
from graftmt.models.model import HOME_FAMILY, Model
from graftmt.network.architecture import PRESETS, Architecture, stock_architecture
from graftmt.network.transformer import Transformer
from graftmt.training.batches import Examples
from graftmt.training.sequences import Sequences
from graftmt.vocabulary.table import Ids, Language, Route, blank_vocabulary

PAIR = Direction("qaa", "qab")
FIRST_WORD = 5  # After the controls and the tag.


@dataclass(frozen=True)
class Workload:
    architecture: Architecture
    rows: int
    family: str  # Decides the optimiser: Muon for our own models, AdamW for imported ones.
    batch_tokens: tuple[int, ...]

    def ours(self, may_end: bool = True) -> Model:
        """Without `may_end`, every translation runs to its length limit."""
        blank = blank_vocabulary()
        writable = np.arange(2 if may_end else 3, self.rows, dtype=np.int32)
        vocabulary = replace(
            blank,
            pieces=(*blank.pieces, *map(str, range(len(blank), self.rows))),
            languages=dict.fromkeys(PAIR, Language("none", (FIRST_WORD - 1,))),
            routes={PAIR: Route(self.rows, writable, 1.0)},
        )
        network = Transformer.random(self.architecture, self.rows, 0)
        network.embedding.data *= 0.1  # At full size, it would repeat its input with certainty.
        return Model(network, vocabulary, self.family)

    def theirs(self) -> M2M100ForConditionalGeneration:
        shape = self.architecture
        sizes = {"layers": shape.encoder_layers, "attention_heads": shape.heads}
        sizes |= {"ffn_dim": shape.feed_forward, "layerdrop": 0.0}
        config = M2M100Config(
            vocab_size=self.rows,
            d_model=shape.width,
            attention_dropout=0.0,
            **{f"{stack}_{key}": n for stack in ("encoder", "decoder") for key, n in sizes.items()},
        )
        with torch.device("cuda"):
            return M2M100ForConditionalGeneration(config)

    def sentences(self, lengths: np.ndarray, seed: int) -> list[Ids]:
        """Words by Zipf's law, roughly."""
        draws = np.random.default_rng(seed)
        ranks = (self.rows - FIRST_WORD) ** draws.random(lengths.sum()) - 1
        return np.split(ranks.astype(np.int32) + FIRST_WORD, lengths.cumsum()[:-1])

    def examples(self, count: int) -> Examples:
        """Pairs about as long as news sentences: 28 pieces on average."""
        draws = np.random.default_rng(0)
        lengths = draws.lognormal(3.2, 0.5, count)
        sides = lengths, lengths * draws.normal(1.0, 0.12, count)
        sentences = (self.sentences(x.clip(2, 120).astype(int), n) for n, x in enumerate(sides))
        return Examples(PAIR, *map(Sequences.of, sentences))


WORKLOADS = {
    "base": Workload(PRESETS["base"].architecture, 32_000, HOME_FAMILY, (2_000, 25_000)),
    "nllb-600m": Workload(stock_architecture(1024, 16, 4096, 12), 256_206, "nllb", (2_000, 8_000)),
}
