"""transformers, in a plain loop, which is faster than its Trainer."""

import random
import time
from itertools import count, islice
from pathlib import Path

import torch
import transformers
from common import (
    LONGEST_OUTPUT,
    T5,
    Rows,
    Stopwatch,
    read_rows,
    serve,
    t5_tokenizer,
    time_translation,
)
from safetensors.torch import load_file
from torch.nn import functional
from torch.nn.utils.rnn import pad_sequence

BATCH = 32  # Sentences, in translating.


def translate(model: str, target: str, lines: list[str], beam: int, singly: bool):
    tokenizer, prefix = t5_tokenizer(target)
    network = transformers.T5ForConditionalGeneration.from_pretrained(model)

    def translate(lines: list[str]) -> list[str]:
        prompts = [each.ids for each in tokenizer.encode_batch([prefix + line for line in lines])]
        return tokenizer.decode_batch(generate(network, prompts, beam))

    return time_translation(translate, lines, singly)


def generate(network, sources: list[Rows], beam: int, longest: int = LONGEST_OUTPUT) -> list[Rows]:
    order, found = sorted(range(len(sources)), key=lambda index: len(sources[index])), {}
    pad = network.config.pad_token_id
    for start in range(0, len(order), BATCH):
        batch = order[start : start + BATCH]
        ids = padded([sources[index] for index in batch], pad)
        output = network.generate(
            ids, attention_mask=ids != pad, num_beams=beam, max_new_tokens=longest
        )
        found |= zip(batch, output.tolist(), strict=True)
    return [found[index] for index in range(len(sources))]


def train(
    corpus: str, shape: dict | None, steps: int, batch_tokens: int, rate: float, bfloat16: bool,
    attention: str, dropout: float = 0.1, test: str | None = None, out: str | None = None,
    twice: bool = False, new_rows: int = 0, new_row_rate: float = 0.0,
):  # fmt: skip
    """Train M2M-100's architecture in `shape`, or else t5-small, with the corpus's own table."""
    torch.manual_seed(1)
    table = load_file(Path(corpus, "table.safetensors"))["table"]
    network = (
        new_network(shape, len(table), dropout, attention)
        if shape
        else t5(table, dropout, attention)
    )
    config, weights = network.train().config, list(network.parameters())
    optimizer = torch.optim.AdamW(weights, rate, (0.9, 0.98), weight_decay=0.0, fused=True)
    schedule = transformers.get_linear_schedule_with_warmup(optimizer, steps // 10, steps)
    sides = (read_rows(Path(corpus, f"train.{side}")) for side in ("source", "target"))
    batches = sorted_batches(list(zip(*sides, strict=True)), batch_tokens)
    watch = Stopwatch()
    for sources, targets in (
        list(islice(batches, steps // 2)) * 2 if twice else islice(batches, steps)
    ):
        ids = padded(sources, config.pad_token_id)
        inputs = padded([[config.decoder_start_token_id, *t] for t in targets], config.pad_token_id)
        labels = padded([[*target, config.eos_token_id] for target in targets], -100)
        with torch.autocast("cpu", enabled=bfloat16):
            mask = ids != config.pad_token_id
            logits = network(ids, mask, decoder_input_ids=inputs, use_cache=False).logits
            loss = functional.cross_entropy(
                logits.flatten(0, 1), labels.flatten(), label_smoothing=0.1
            )
        loss.backward()
        torch.nn.utils.clip_grad_norm_(weights, 1.0, foreach=True)
        new = network.get_input_embeddings().weight.data[len(table) - new_rows :]
        before = new.clone()
        optimizer.step()
        new.lerp_(before, 1 - new_row_rate / rate)  # An optimiser has one rate for a whole table.
        optimizer.zero_grad()
        schedule.step()
        watch.lap(sum(map(len, targets)) + len(targets))
    if out:
        network.save_pretrained(out)
    found = generate(network.eval(), read_rows(test), 4, 64) if test else None
    return watch.result() | {"rows": found}


def new_network(shape: dict, rows: int, dropout: float, attention: str):
    sizes = {"layers": shape["encoder_layers"], "attention_heads": shape["heads"]}
    sizes |= {"ffn_dim": shape["feed_forward"], "layerdrop": 0.0}
    config = transformers.M2M100Config(
        vocab_size=rows,
        d_model=shape["width"],
        dropout=dropout,
        attention_dropout=0.0,
        init_std=0.5 * shape["width"] ** -0.5,
        attn_implementation=attention,
        **{f"{stack}_{key}": n for stack in ("encoder", "decoder") for key, n in sizes.items()},
    )
    return transformers.M2M100ForConditionalGeneration(config)


def t5(table: torch.Tensor, dropout: float, attention: str):
    network = transformers.T5ForConditionalGeneration.from_pretrained(
        T5, dropout_rate=dropout, attn_implementation=attention
    )
    for name, module in network.named_modules():  # No dropout where graftmt has none.
        if name.endswith("Attention"):
            module.dropout = 0.0
        elif name.endswith("DenseReluDense"):
            module.dropout.p = 0.0
    network.resize_token_embeddings(len(table), mean_resizing=False).weight.data.copy_(table)
    return network


def sorted_batches(pairs: list[tuple[Rows, Rows]], tokens: int):
    """Epoch after epoch of shuffled batches, each of like lengths and `tokens` target tokens."""
    for epoch in count():
        draws = random.Random(epoch)
        draws.shuffle(pairs)
        batches, size = [], tokens
        for pair in sorted(pairs, key=lambda pair: (len(pair[1]), len(pair[0]))):
            if size >= tokens:
                batches.append([])
                size = 0
            batches[-1].append(pair)
            size += len(pair[1]) + 1
        draws.shuffle(batches)
        yield from (tuple(zip(*batch, strict=True)) for batch in batches)


def padded(sentences: list[Rows], value: int) -> torch.Tensor:
    return pad_sequence([torch.tensor(rows) for rows in sentences], True, value)


def endless(folder: str, sources: list[Rows], length: int):
    network = transformers.AutoModelForSeq2SeqLM.from_pretrained(Path(folder, "stock"))
    inputs = torch.tensor([[0, *rows, 2] for rows in sources])
    network.generate(inputs[:1], max_new_tokens=2)
    began = time.perf_counter()
    found = network.generate(inputs, num_beams=4, min_new_tokens=length, max_new_tokens=length)
    return {"seconds": time.perf_counter() - began, "length": found.shape[1] - 1}


serve(translate, train, endless)
