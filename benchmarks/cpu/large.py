"""Random weights at full size: an NLLB-600M, and a cascade with 256,000 pivot pieces."""

import json
from pathlib import Path

import numpy as np
from harness import Bench, table

from graftmt.models.families import as_transformers
from graftmt.models.folder import save_weights
from graftmt.models.loading import open_model
from graftmt.network.architecture import stock_architecture
from graftmt.network.transformer import Transformer
from graftmt.runtimes import for_ctranslate2

NLLB_PIECES, NLLB_ROWS = 256_001, 256_206
SENTENCES, SOURCE_PIECES = 16, 16


def nllb(bench: Bench) -> None:
    folder = bench.made("nllb", lambda draft: _write_nllb(bench, draft))
    job = {"model": folder / "stock", "steps": 20}
    job |= {name: f"en:qaa={folder / name}.tsv" for name in ("data", "dev")}
    forecast = bench.run("graftmt", "forecast", **job)
    real = bench.run("graftmt", "call", function="add", **job)
    rows = {
        "Forecast by `--dry-run`": (forecast["forecast"], forecast["peak"]),
        "The run": (real["seconds"], real["memory"]),
    }
    table(
        "20 steps of `add` | Seconds | Peak GB",
        (f"{k} | {s:.0f} | {m:.1f}" for k, (s, m) in rows.items()),
    )

    sources = np.random.default_rng(0).integers(4, 4_000, (SENTENCES, SOURCE_PIECES)).tolist()
    job = {"folder": folder, "sources": sources}
    results = {"graftmt": bench.run("graftmt", "endless", **job)}
    for peer in "transformers", "ctranslate2":
        results[peer] = bench.run(peer, "endless", **job, length=results["graftmt"]["length"])
    rows = (
        f"{k} | {x['length']} | {x['seconds']:.1f} | {x['memory']:.1f}" for k, x in results.items()
    )
    table("Beam 4 | Pieces written | Seconds | Peak GB", rows)


def cascade_memory(bench: Bench) -> None:
    """Three updates of tiny legs: the first may write 256,000 pieces, and the second read them."""
    peaks = (bench.run("graftmt", "wide_pivot", legs=legs)["memory"] for legs in ([0], [1], [0, 1]))
    table(
        "First leg alone, GB | Second leg alone | Cascade", [" | ".join(f"{x:.2f}" for x in peaks)]
    )


def _write_nllb(bench: Bench, folder: Path) -> None:
    """Its tokenizer is learned from captions, and filled up with pieces that never occur."""
    import tokenizers
    from transformers.models.nllb.tokenization_nllb import FAIRSEQ_LANGUAGE_CODES

    tokenizer = tokenizers.SentencePieceBPETokenizer()
    text = [side for pair in bench.pairs("en:de", "captions/task-de") for side in pair]
    controls = ["<s>", "<pad>", "</s>", "<unk>"]
    tokenizer.train_from_iterator(text, 8_000, special_tokens=controls, show_progress=False)
    stored = json.loads(tokenizer.to_str())
    pieces = stored["model"]["vocab"]
    pieces |= {f"▁▁{row}": row for row in range(len(pieces), NLLB_PIECES)}
    tokenizer = tokenizers.Tokenizer.from_str(json.dumps(stored))
    tokenizer.add_special_tokens(FAIRSEQ_LANGUAGE_CODES)
    (stock := folder / "stock").mkdir()
    tokenizer.save(str(stock / "tokenizer.json"))

    network = Transformer.random(stock_architecture(1024, 16, 4096, 12), NLLB_ROWS, 0)
    network.embedding.data *= 0.1  # At full size, it would repeat its input with certainty.
    config, weights = as_transformers(network)
    config |= {"vocab_size": NLLB_ROWS, "decoder_start_token_id": 2}
    (stock / "config.json").write_text(json.dumps(config))
    save_weights(weights, stock / "model.safetensors", like=stock / "config.json")
    del network, weights
    (folder / "int8").mkdir()
    for_ctranslate2.write_model(open_model(stock), folder / "int8", int8=True)
    for name, prefix, count in ("data", "task-cs", 2_000), ("dev", "dev", 100):
        pairs = bench.pairs("en:cs", f"captions/{prefix}", count)
        (folder / f"{name}.tsv").write_text("".join(f"{a}\t{b}\n" for a, b in pairs), "utf-8")
