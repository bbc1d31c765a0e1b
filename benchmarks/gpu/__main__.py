"""graftmt beside transformers on one GPU, with no network: python benchmarks/gpu [SHAPE...]

It first checks CUDA's results against the CPU's. docs/performance.md gives the method.
"""

import statistics
import sys
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from itertools import islice

import numpy as np
import torch
import transformers
from torch.nn import functional
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.nn.utils.rnn import pad_sequence
from workloads import PAIR, WORKLOADS, Workload

from graftmt.decoding.engine import Engine
from graftmt.network.devices import pick_device
from graftmt.settings import Search
from graftmt.training.batches import Batch, one_pass, seeded
from graftmt.training.learner import Learner
from graftmt.training.objectives import Supervised
from graftmt.training.recipe import Trainee
from graftmt.vocabulary.table import Ids, Vocabulary

CPU, GPU = pick_device("cpu"), pick_device("cuda")
REPEATS, STEPS = 3, 32
SENTENCES, SOURCE_PIECES, OUTPUT_PIECES = 1024, 16, 48
PAD = 1


def check_against_cpu() -> None:
    workload = replace(WORKLOADS["base"], rows=2_000)
    model, examples = workload.ours(), workload.examples(64)
    sources = workload.sentences(np.arange(2, 10), 0)
    found = [Engine.exact(model, device).search(sources, PAIR, Search()) for device in (CPU, GPU)]
    np.testing.assert_allclose(*([best[0].score for best in each] for each in found), rtol=1e-3)

    steps = []
    for device in CPU, GPU:
        learner = Learner([Trainee.of(model, [examples]).at_dropout(0)], 1, device)
        for step in range(4):
            learner.update(step, [(Batch(examples, np.arange(step, 64, 4)), Supervised())], 0.1, 4)
        (optimizer,) = learner.optimizers
        weights = optimizer.network(optimizer.masters).parameters()
        pairs = zip(weights, model.network.parameters(), strict=True)
        steps.append(torch.cat([(new - old).flatten() for new, old in pairs]).detach())
    similarity = float(functional.cosine_similarity(steps[0].double(), steps[1].double(), 0))
    print(f"CUDA's search scores equal the CPU's; 4 updates have cosine {similarity:.3f} to its.")
    assert similarity > 0.9


def measure(work: Callable[[int], int]) -> tuple[float, float]:
    """The median rate of `work`, which gives how much it did, and the peak memory in GB."""
    torch.cuda.empty_cache()
    torch.cuda.reset_peak_memory_stats()
    rates = []
    for repeat in range(REPEATS + 1):
        torch.cuda.synchronize()
        began = time.perf_counter()
        done = work(repeat)
        torch.cuda.synchronize()
        rates.append(done / (time.perf_counter() - began))
    return statistics.median(rates[1:]), torch.cuda.max_memory_allocated() / 1e9


def padded(sentences: Sequence[Ids], value: int) -> torch.Tensor:
    return pad_sequence([torch.tensor(ids).long() for ids in sentences], True, value).cuda()


def train_ours(workload: Workload, batches: list[Batch]) -> tuple[float, float]:
    learner = Learner([Trainee.of(workload.ours(), [batches[0].examples]).at_dropout(0.1)], 1, GPU)

    def work(repeat: int) -> int:
        for step in range(repeat * STEPS, (repeat + 1) * STEPS):
            learner.update(step, [(batches[step], Supervised())], 0.1, len(batches))
        return sum(batch.target_tokens for batch in batches[repeat * STEPS :][:STEPS])

    result = measure(work)
    assert not learner.diverged
    return result


def train_theirs(
    workload: Workload, batches: list[Batch], vocabulary: Vocabulary
) -> tuple[float, float]:
    model = workload.theirs().train()
    optimizer = torch.optim.AdamW(model.parameters(), 1e-4, fused=True)
    ready = []  # Padded and on the GPU before the clock starts, which ours are not.
    for batch in batches:
        targets = batch.examples.targets.select(batch.indices)
        sources = vocabulary.encoder_inputs(batch.examples.sources.select(batch.indices), PAIR)
        labels = padded([vocabulary.labels([target]) for target in targets], -100)
        ready.append(
            (padded(sources, PAD), padded(vocabulary.decoder_inputs(targets, PAIR), PAD), labels)
        )

    def work(repeat: int) -> int:
        for sources, inputs, labels in ready[repeat * STEPS :][:STEPS]:
            with torch.autocast("cuda", torch.bfloat16):
                output = model(sources, sources != PAD, decoder_input_ids=inputs, use_cache=False)
                logits = output.logits.flatten(0, 1)
                loss = functional.cross_entropy(logits, labels.flatten(), label_smoothing=0.1)
            loss.backward()
            torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
            optimizer.step()
            optimizer.zero_grad()
        return sum(batch.target_tokens for batch in batches[repeat * STEPS :][:STEPS])

    return measure(work)


def search_ours(workload: Workload, sources: list[Ids]) -> tuple[float, float]:
    engine = Engine.fast(workload.ours(may_end=False), GPU)

    def work(_: int) -> int:
        found = engine.search(sources, PAIR, Search(4))
        assert {len(best[0].ids) for best in found} == {OUTPUT_PIECES}
        return len(found)

    return measure(work)


def search_theirs(workload: Workload, inputs: list[Ids]) -> tuple[float, float]:
    model = workload.theirs().bfloat16().eval()
    lengths = {"min_new_tokens": OUTPUT_PIECES, "max_new_tokens": OUTPUT_PIECES}

    def work(size: int, _: int) -> int:
        for batch in padded(inputs, PAD).split(size):
            assert model.generate(batch, num_beams=4, **lengths).shape[1] == OUTPUT_PIECES + 1
        return len(inputs)

    return max(measure(partial(work, size)) for size in {len(inputs), -(-len(inputs) // 2)})


def row(title: str, ours: tuple[float, float], theirs: tuple[float, float]) -> None:
    rates, memory = f"{ours[0]:,.1f} | {theirs[0]:,.1f}", f"{ours[1]:.1f} / {theirs[1]:.1f}"
    print(f"| {title} | {rates} | {ours[0] / theirs[0]:.1f}x | {memory} |", flush=True)


def compare(name: str, workload: Workload) -> None:
    vocabulary, examples = workload.ours().vocabulary, workload.examples(150_000)
    for tokens in workload.batch_tokens:
        every = one_pass(examples, np.arange(len(examples)), tokens, seeded(0))
        batches = list(islice(every, STEPS * (REPEATS + 1)))
        ours, theirs = train_ours(workload, batches), train_theirs(workload, batches, vocabulary)
        row(f"{name}, training, {tokens:,} a batch: target tokens/s", ours, theirs)
    for count in SENTENCES, 16:
        sources = workload.sentences(np.full(count, SOURCE_PIECES), 0)
        ours = search_ours(workload, sources)
        theirs = search_theirs(workload, vocabulary.encoder_inputs(sources, PAIR))
        row(f"{name}, beam 4, {count:,} sentences: sentences/s", ours, theirs)


if __name__ == "__main__":
    versions = f"PyTorch {torch.__version__}, transformers {transformers.__version__}"
    print(f"{torch.cuda.get_device_name()}, {versions}")
    check_against_cpu()
    print("\n| Work | graftmt | transformers | Ratio | Peak GB |\n|---|---|---|---|---|")
    # transformers is faster without cuDNN's attention, which plans anew for each shape.
    with sdpa_kernel([SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]):
        for shape in sys.argv[1:] or WORKLOADS:
            compare(shape, WORKLOADS[shape])
