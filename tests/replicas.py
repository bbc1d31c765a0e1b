"""Small checkpoints of each pretrained family, which transformers itself builds and saves.

Their tokenizers are of the same make as the real ones. In them, en, de and fr are toy languages.
"""

import io
import json
import warnings
from dataclasses import dataclass
from pathlib import Path

import sentencepiece
import torch
import transformers as stock
from support import CPU, toy_sentences, write_lines
from transformers.models.m2m_100.tokenization_m2m_100 import FAIRSEQ_LANGUAGE_CODES as M2M_CODES
from transformers.models.mbart50.tokenization_mbart50 import FAIRSEQ_LANGUAGE_CODES as MBART_CODES
from transformers.models.nllb.tokenization_nllb import FAIRSEQ_LANGUAGE_CODES as NLLB_CODES

from graftmt.languages import Direction
from graftmt.models.families import as_transformers
from graftmt.models.folder import save_weights
from graftmt.models.loading import open_model
from graftmt.training.batches import Examples, epochs
from graftmt.training.learner import Learner
from graftmt.training.objectives import Supervised
from graftmt.training.recipe import Recipe, Trainee
from graftmt.training.sequences import Sequences

TOYS = {"en": "qaa", "de": "qab", "fr": "qac", "cs": "qad"}
FAMILIES = ["marian", "m2m", "nllb", "mbart", "madlad"]
_CODES = {
    "m2m": {"en": "en", "de": "de"},
    "nllb": {"en": "eng_Latn", "de": "deu_Latn"},
    "mbart": {"en": "en_XX", "de": "de_DE"},
}
_SMALL = {"d_model": 48, "dropout": 0.0} | {
    f"{stack}_{key}": size
    for stack in ("encoder", "decoder")
    for key, size in {"layers": 2, "attention_heads": 2, "ffn_dim": 64, "layerdrop": 0.0}.items()
}

warnings.filterwarnings("ignore", "Recommended: pip install sacremoses")


def sentences(language, count, seed):
    return toy_sentences(TOYS.get(language, language), count, seed)


def corpus(folder, direction, count=600, seed=1):
    for language in direction.split(":"):
        write_lines(folder / f"{seed}.{language}", sentences(language, count, seed))
    return f"{direction}={folder / str(seed)}"


@dataclass
class Replica:
    """A checkpoint's folder, and how transformers is asked for en:de with it."""

    family: str
    folder: Path

    def __post_init__(self):
        codes = _CODES.get(self.family)
        options = {"src_lang": codes["en"], "tgt_lang": codes["de"]} if codes else {}
        self.tokenizer = stock.AutoTokenizer.from_pretrained(self.folder, **options)

    def inputs(self, lines, **options):
        return self.tokenizer(
            [f"<2de> {x}" for x in lines] if self.family == "madlad" else lines, **options
        )

    def labels(self, lines, **options):
        return self.tokenizer(text_target=lines, **options).input_ids

    def model(self):
        return stock.AutoModelForSeq2SeqLM.from_pretrained(self.folder, dtype=torch.float32).eval()

    def greedy(self, lines, longest):
        """Each line's ids, without a forced tag or the end mark."""
        model, tag = self.model(), self.labels([""])[0][:-1]
        found = model.generate(
            **self.inputs(lines, return_tensors="pt", padding=True),
            forced_bos_token_id=tag[0] if tag else None,
            forced_eos_token_id=None,
            num_beams=1,
            max_new_tokens=longest + len(tag),
        )
        end = model.config.eos_token_id
        return [ids[: [*ids, end].index(end)] for ids in found[:, 1 + len(tag) :].tolist()]


def build(family, folder, text=None, noise=0.08):
    """With every weight, bias and norm random."""
    folder.mkdir(parents=True)
    text = text or [line for tag in ("en", "de", "fr") for line in sentences(tag, 300, 0)]
    randomised(_BUILDERS[family](folder, text), noise).save_pretrained(folder)
    return Replica(family, folder)


def shrunk(family, real, folder):
    """On a real checkpoint's config and tokenizer."""
    folder.mkdir()
    for file in real.iterdir():
        (folder / file.name).write_bytes(file.read_bytes())
    randomised(stock.AutoConfig.from_pretrained(real, **_SMALL)).save_pretrained(folder)
    return Replica(family, folder)


def randomised(config, noise=0.08):
    torch.manual_seed(0)
    model = stock.AutoModelForSeq2SeqLM.from_config(config)
    if config.model_type == "t5":
        model.lm_head.weight = torch.nn.Parameter(0.1 * torch.randn_like(model.shared.weight))
    for weight in model.parameters():
        weight.data += noise * torch.randn_like(weight) * weight.requires_grad
    if hasattr(model, "final_logits_bias"):
        model.final_logits_bias.normal_(std=0.1)
    if config.model_type == "marian":
        model.model.shared.weight.data[config.pad_token_id] = 0
    return model


def taught(family, folder, steps=200):
    """One that has learned en:de. graftmt's optimiser needs far fewer steps than Adam would."""
    replica, pair = build(family, folder, noise=0.02), Direction("en", "de")
    model = open_model(folder)
    sides = (model.vocabulary.encode(sentences(tag, 2000, 0), tag) for tag in pair)
    examples = Examples(pair, *map(Sequences.of, sides))
    recipe = Recipe(0.008, 0.008, False, 0.0, 30, (0, 0), 1)
    rows = (
        examples.sources.counts(len(model.vocabulary))
        + examples.targets.counts(len(model.vocabulary))
    ) > 0
    rows[model.vocabulary.markup.end] = True
    learner = Learner([Trainee(model, recipe, rows)], 1, CPU)
    for step, batch in zip(range(steps), epochs(examples, 1), strict=False):
        learner.update(
            step, [(batch, Supervised())], min((step + 1) / 30, 2 * (1 - step / steps), 1), 1
        )
    (optimizer,) = learner.optimizers
    _, weights = as_transformers(optimizer.network(optimizer.masters))
    save_weights(weights, folder / "model.safetensors", like=folder / "config.json")
    return replica


def _segmenter(path, text, kind, **options):
    content = io.BytesIO()
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(text), model_writer=content, model_type=kind, minloglevel=2,
        vocab_size=150 + 2 * len(set("".join(text))), hard_vocab_limit=False, **options,
    )  # fmt: skip
    path.write_bytes(content.getvalue())
    model = sentencepiece.SentencePieceProcessor(model_proto=content.getvalue())
    return [model.id_to_piece(index) for index in range(3, len(model))]


def _write(path, value):
    path.write_text(json.dumps(value))


def _marian(folder, text):
    pieces = _segmenter(folder / "source.spm", text[: len(text) // 3], "unigram")
    pieces += _segmenter(folder / "target.spm", text[len(text) // 3 :], "unigram")
    table = ["</s>", "<unk>", *sorted(set(pieces)), "<pad>"]
    _write(folder / "vocab.json", {piece: row for row, piece in enumerate(table)})
    _write(folder / "tokenizer_config.json", {"source_lang": "en", "target_lang": "de"})
    pad = len(table) - 1
    return stock.MarianConfig(
        vocab_size=len(table), pad_token_id=pad, decoder_start_token_id=pad, eos_token_id=0,
        activation_function="swish", scale_embedding=True, **_SMALL,
    )  # fmt: skip


def _m2m(folder, text):
    pieces = _segmenter(folder / "sentencepiece.bpe.model", text, "bpe")
    table = ["<s>", "<pad>", "</s>", "<unk>", *sorted(pieces)]
    _write(folder / "vocab.json", {piece: row for row, piece in enumerate(table)})
    tags = [f"__{code}__" for code in M2M_CODES["m2m100"]]
    _write(folder / "special_tokens_map.json", {"additional_special_tokens": tags})
    return stock.M2M100Config(vocab_size=len(table) + len(tags) + 8, **_SMALL)


def _nllb(folder, text):
    _segmenter(folder / "sentencepiece.bpe.model", text, "bpe")
    tokenizer = stock.NllbTokenizer.from_pretrained(folder, extra_special_tokens=list(NLLB_CODES))
    tokenizer.save_pretrained(folder)
    (folder / "sentencepiece.bpe.model").unlink()
    return stock.M2M100Config(vocab_size=len(tokenizer) + 2, **_SMALL)


def _mbart(folder, text):
    """Like the published one, it has no tokenizer.json."""
    pieces = _segmenter(folder / "sentencepiece.bpe.model", text, "unigram")
    _write(folder / "special_tokens_map.json", {"additional_special_tokens": list(MBART_CODES)})
    _write(folder / "tokenizer_config.json", {"tokenizer_class": "MBart50Tokenizer"})
    size = 4 + len(pieces) + len(MBART_CODES) + 1
    return stock.MBartConfig(
        vocab_size=size, scale_embedding=True, decoder_start_token_id=2, **_SMALL
    )


def _madlad(folder, text):
    ids = {"pad_id": 0, "eos_id": 1, "unk_id": 2, "bos_id": -1}
    tags = ["<2de>", "<2en>", "<2fr>", "<2zh_Hant>", "<2translate>"]
    _segmenter(folder / "spiece.model", text, "unigram", user_defined_symbols=tags, **ids)
    tokenizer = stock.T5Tokenizer.from_pretrained(folder, extra_ids=0)
    tokenizer.save_pretrained(folder)
    return stock.T5Config(
        vocab_size=len(tokenizer) + 3, d_model=48, d_kv=16, d_ff=64, num_heads=4, num_layers=2,
        feed_forward_proj="gated-gelu", tie_word_embeddings=False, decoder_start_token_id=0,
        dropout_rate=0.0,
    )  # fmt: skip


_BUILDERS = dict(zip(FAMILIES, (_marian, _m2m, _nllb, _mbart, _madlad), strict=True))
