"""eole's own trainer and search. Each side has its own table, which spares it half the logits."""

import tempfile
from pathlib import Path

from common import Stopwatch, read_rows, serve, write_rows
from eole.bin.run.train import train as run_training
from eole.config.run import PredictConfig, TrainConfig
from eole.inference_engine import InferenceEnginePY
from eole.trainer import Trainer


def train(
    corpus: str, shape: dict, steps: int, batch_tokens: int, rate: float, bfloat16: bool,
    mixed: bool = True, dropout: float = 0.1, test: str | None = None, twice: bool = False,
):  # fmt: skip
    with tempfile.TemporaryDirectory() as folder:
        paths = {side: f"{corpus}/train.{side}" for side in ("source", "target")}
        for side, path in paths.items():
            rows = {row for sentence in read_rows(path) for row in sentence}
            write_rows(Path(folder, side), ([row] for row in sorted(rows)))
        training = {
            "model_path": f"{folder}/model", "train_steps": steps, "save_checkpoint_steps": 0,
            "batch_type": "tokens", "normalization": "tokens", "batch_size": batch_tokens,
            "bucket_size": 29_000, "num_workers": 0, "self_attn_backend": "pytorch",
            "compute_dtype": "bf16" if bfloat16 else "fp32", "use_amp": mixed,
            "optim": "adamw", "adam_beta2": 0.98, "learning_rate": rate, "max_grad_norm": 1.0,
            "decay_method": "cosine", "warmup_steps": max(steps // 10, 1),
            "dropout": [dropout], "attention_dropout": [0.0], "label_smoothing": 0.1,
            "param_init_method": "xavier_uniform", "log_attention_entropy": False,
        }  # fmt: skip
        config = TrainConfig(
            data={"train": {"path_src": paths["source"], "path_tgt": paths["target"]}},
            src_vocab=f"{folder}/source",
            tgt_vocab=f"{folder}/target",
            vocab_size_multiple=16,
            seed=1,
            report_every=steps,
            model=model_config(shape),
            training=training,
        )
        result = timed_training(config, steps // 2 if twice else steps)
        return result | {"rows": search(f"{folder}/model", test) if test else None}


def model_config(shape: dict) -> dict:
    return {
        "architecture": "transformer",
        "layers": shape["encoder_layers"],
        "hidden_size": shape["width"],
        "heads": shape["heads"],
        "transformer_ff": shape["feed_forward"],
        "share_decoder_embeddings": True,
        "embeddings": {
            "word_vec_size": shape["width"],
            "position_encoding_type": "SinusoidalInterleaved",
        },
    }


def timed_training(config: TrainConfig, fresh_steps: int) -> dict:
    """The clock starts with the first update, after eole has read and sorted the corpus."""
    update, watches, seen = Trainer._train_step, [], []

    def timed(self, batches, tokens, *arguments, **options):
        if not watches:
            watches.append(Stopwatch())
        seen.append((batches, tokens))
        batches, tokens = seen[(len(seen) - 1) % fresh_steps]
        update(self, batches, tokens, *arguments, **options)
        labels = (batch["tgt"][:, 1:] for batch in batches)
        watches[0].lap(sum(int(each.ne(self.train_loss.padding_idx).sum()) for each in labels))

    Trainer._train_step = timed
    run_training(config)
    return watches[0].result()


def search(model: str, test: str) -> list[list[int]]:
    config = PredictConfig(
        model_path=model, src=test, beam_size=4, max_length=64, batch_size=32, compute_dtype="fp32",
        self_attn_backend="pytorch",
    )  # fmt: skip
    found = InferenceEnginePY(config).infer_file()[2]
    return [[int(row) for row in best[0].split() if row.isdigit()] for best in found]


serve(train)
