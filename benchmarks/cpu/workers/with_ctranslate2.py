"""CTranslate2 in int8."""

import json
import tempfile
import time
from functools import partial
from pathlib import Path

import ctranslate2
from common import (
    CORES,
    LONGEST_OUTPUT,
    T5,
    read_rows,
    serve,
    t5_tokenizer,
    time_translation,
    write_rows,
)


def convert(model: str, out: str):
    if model == T5:
        ctranslate2.converters.TransformersConverter(T5).convert(out, quantization="int8")
        return {}
    spec = home_spec(Path(model))
    spec.validate()
    spec.optimize(quantization="int8")
    with tempfile.TemporaryDirectory(dir=Path(out).parent) as folder:
        spec.save(folder)
        Path(folder).rename(out)
    return {}


def home_spec(folder: Path):
    """A preset's network, from the files that `translation.unpack` writes."""
    from safetensors.numpy import load_file

    weights, facts = load_file(folder / "weights"), json.loads((folder / "facts").read_bytes())
    spec = ctranslate2.specs.TransformerSpec.from_config(facts["layers"], facts["heads"])
    blocks = {
        "self_attention": ("self_attention", ["query_key_value", "output"]),
        "attention": ("cross_attention", ["query", "key_value", "output"]),
        "ffn": ("feed_forward", ["expand", "output"]),
    }

    def set_norm(owner, name: str) -> None:
        norm = owner.layer_norm
        norm.gamma, norm.beta = weights[f"{name}.norm.weight"], weights[f"{name}.norm.bias"]

    for name, stack in ("encoder", spec.encoder), ("decoder", spec.decoder):
        stack.position_encodings.encodings = weights["positions"]
        set_norm(stack, name)
        for number, layer in enumerate(stack.layer):
            for theirs, (ours, matrices) in blocks.items():
                if block := getattr(layer, theirs, None):
                    set_norm(block, prefix := f"{name}.layers.{number}.{ours}")
                    linear = getattr(block, "linear", None) or [block.linear_0, block.linear_1]
                    for each, matrix in zip(linear, matrices, strict=True):
                        each.weight = weights[f"{prefix}.{matrix}.weight"]
    table, writable = weights["embedding"], facts["writable"]
    spec.encoder.embeddings[0].weight = table
    # The target's rows alone, as graftmt scores them.
    spec.decoder.embeddings.weight = spec.decoder.projection.weight = table[writable]
    spec.register_source_vocabulary(facts["pieces"])
    spec.register_target_vocabulary([facts["pieces"][row] for row in writable])
    spec.config.decoder_start_token = "</s>"
    return spec


def searcher(model: str, beam: int, workers: int, batch: int):
    threads = {"inter_threads": workers, "intra_threads": CORES // workers}
    engine = ctranslate2.Translator(model, compute_type="int8", **threads)
    settings = {"beam_size": beam, "max_batch_size": batch, "max_decoding_length": LONGEST_OUTPUT}
    return lambda pieces: [
        each.hypotheses[0] for each in engine.translate_batch(pieces, **settings)
    ]


def translate(
    model: str, target: str, lines: list[str], beam: int, singly: bool, workers: int, batch: int,
    segmenter: str | None = None,
):  # fmt: skip
    search = searcher(model, beam, workers, batch)
    if segmenter:
        from sentencepiece import SentencePieceProcessor

        split = partial(SentencePieceProcessor(segmenter).encode, out_type=str)

        def translate(lines: list[str]) -> list[str]:
            found = search([[f"<2{target}>", *each, "</s>"] for each in split(lines)])
            return ["".join(each).replace("▁", " ").strip() for each in found]
    else:
        tokenizer, prefix = t5_tokenizer(target)

        def translate(lines: list[str]) -> list[str]:
            found = search([x.tokens for x in tokenizer.encode_batch([prefix + x for x in lines])])
            return tokenizer.decode_batch([list(map(tokenizer.token_to_id, x)) for x in found])

    return time_translation(translate, lines, singly)


def teach(model: str, sources: str, out: str, beam: int, workers: int, batch: int):
    """Translate rows into rows, as the teacher of the paper's recipe."""
    (tokenizer, _), search = t5_tokenizer("de"), searcher(model, beam, workers, batch)
    began = time.perf_counter()
    found = search([list(map(tokenizer.id_to_token, rows)) for rows in read_rows(sources)])
    write_rows(Path(out), (map(tokenizer.token_to_id, pieces) for pieces in found))
    return {"seconds": time.perf_counter() - began}


def endless(folder: str, sources: list[list[int]], length: int):
    pieces = json.loads(Path(folder, "int8/shared_vocabulary.json").read_bytes())
    engine = ctranslate2.Translator(f"{folder}/int8", inter_threads=CORES, intra_threads=1)
    inputs = [[pieces[row] for row in (0, *rows, 2)] for rows in sources]
    engine.translate_batch(inputs[:1], max_decoding_length=2)
    began, limits = (
        time.perf_counter(),
        {"min_decoding_length": length, "max_decoding_length": length},
    )
    found = engine.translate_batch(
        inputs, beam_size=4, max_batch_size=len(inputs) // CORES, **limits
    )
    return {"seconds": time.perf_counter() - began, "length": len(found[0].hypotheses[0])}


serve(convert, translate, teach, endless)
