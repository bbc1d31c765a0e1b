"""graftmt, with its defaults."""

import shutil
import tempfile
import time
from functools import partial
from itertools import islice
from pathlib import Path

from common import Stopwatch, serve, time_translation

import graftmt


def translate(model: str, target: str, lines: list[str], beam: int, singly: bool, exact=False):
    translator = graftmt.load(model, device="cpu", exact=exact)
    translate = partial(translator.translate, pair=f"en:{target}", beam=beam)
    return time_translation(translate, lines, singly)


def update(corpus: str, steps: int, batch_tokens: int):
    """Updates alone, from the model and the rows that the peers are given."""
    import numpy as np
    from common import read_rows

    from graftmt.languages import Direction
    from graftmt.models.loading import open_model
    from graftmt.network.devices import pick_device
    from graftmt.training.batches import Examples, one_pass, seeded
    from graftmt.training.learner import Learner
    from graftmt.training.objectives import Supervised
    from graftmt.training.recipe import Trainee
    from graftmt.training.sequences import Sequences

    model = open_model(Path(corpus, "model"))
    sides = (read_rows(Path(corpus, name)) for name in ("bare.source", "train.target"))
    sequences = (Sequences.of([np.array(rows, np.int32) for rows in side]) for side in sides)
    examples = Examples(Direction("en", "de"), *sequences)
    trainee = Trainee.of(model, [examples], len(model.vocabulary) * model.pretrained)
    learner = Learner([trainee.at_dropout(0.1)], 1, pick_device("cpu"))
    batches = one_pass(examples, np.arange(len(examples)), batch_tokens, seeded(0))
    watch = Stopwatch()
    for step, batch in enumerate(list(islice(batches, steps // 2)) * 2):
        learner.update(step, [(batch, Supervised())], 0.1, steps)
        watch.lap(batch.target_tokens)
    return watch.result()


def call(function: str, out: str | None = None, **arguments):
    """`train` or `add`. "training" is the time that its budget would cover: all but the report."""
    function = getattr(graftmt, function)
    with tempfile.TemporaryDirectory() as folder:
        out = out or f"{folder}/model"
        for leftover in out, f"{out}.partial":  # Resuming would flatter the time.
            shutil.rmtree(leftover, ignore_errors=True)
        began = time.perf_counter()
        function(out=out, device="cpu", **arguments)
        seconds, facts = time.perf_counter() - began, graftmt.info(out)
    outcome = facts["history"][-1]["outcome"]
    return {"seconds": seconds, "training": outcome["seconds"], "report": facts["report"]}


def multiply():
    """The best rate of a large matrix product, in the number format of training, in GFLOP/s."""
    import torch

    from graftmt.network.devices import fast_dtype, pick_device

    matrix, times = torch.randn(2048, 2048).to(fast_dtype(pick_device("cpu"))), []
    for _ in range(20):
        began = time.perf_counter()
        matrix @ matrix.T
        times.append(time.perf_counter() - began)
    return {"rate": 2 * len(matrix) ** 3 / min(times) / 1e9}


def clean(data: str):
    from graftmt.corpus.cleaning import clean
    from graftmt.corpus.sources import Corpus

    began, corpus = time.perf_counter(), Corpus.parse(data)
    (cleaned,) = clean(corpus.direction, [corpus])
    return {"seconds": time.perf_counter() - began, "pairs": len(cleaned.verdicts)}


def forecast(**arguments):
    found = graftmt.add(out="unused", device="cpu", dry_run=True, **arguments)
    return {"forecast": found.seconds, "peak": found.memory / 1e9}


def endless(folder: str, sources: list[list[int]]):
    """Random weights never end a sentence, so each runs to the length limit."""
    import numpy as np

    from graftmt.decoding.engine import Engine
    from graftmt.languages import Direction
    from graftmt.models.loading import open_model
    from graftmt.network.devices import pick_device

    engine = Engine.fast(open_model(Path(folder, "stock")), pick_device("cpu"))
    search = partial(engine.search, direction=Direction("en", "de"), settings=graftmt.Search())
    search([np.array([5], np.int32)])
    began = time.perf_counter()
    (length,) = {len(best.ids) for (best,) in search(list(np.array(sources, np.int32)))}
    return {"seconds": time.perf_counter() - began, "length": length}


def wide_pivot(legs: list[int]):
    """Updates of one leg as `add` would train it, or of both as `cascade` does."""
    from dataclasses import replace

    import numpy as np

    from graftmt.languages import Direction
    from graftmt.models.cascade import Cascade, Leg
    from graftmt.models.model import HOME_FAMILY, Model
    from graftmt.network.architecture import PRESETS
    from graftmt.network.devices import pick_device
    from graftmt.network.transformer import Transformer
    from graftmt.pivot.end_to_end import Coupling, EndToEnd
    from graftmt.pivot.tuning import leg_trainee
    from graftmt.training.batches import Batch, Examples
    from graftmt.training.learner import Learner
    from graftmt.training.objectives import Supervised
    from graftmt.training.recipe import Trainee
    from graftmt.training.sequences import Sequences
    from graftmt.vocabulary.table import Language, Route, blank_vocabulary

    rows, draws, blank = 256_000, np.random.default_rng(0), blank_vocabulary()
    pieces = (*blank.pieces, *(f"▁{row}" for row in range(len(blank), rows)))
    sides = [
        Sequences.of(list((size ** draws.random((2_000, 20)) + 3).astype(np.int32)))
        for size in (4_000, rows - 4, 4_000)
    ]
    segmenter, made = type("Listed", (), {"pieces": lambda _: pieces})(), []
    for number in legs:
        pair, written = Direction(*["fr", "en", "de"][number : number + 2]), (rows, 4_004)[number]
        vocabulary = replace(
            blank,
            pieces=pieces,
            segmenters={"": segmenter},
            languages=dict.fromkeys(pair, Language("", (0,))),
            routes={pair: Route(rows, np.arange(2, written, dtype=np.int32), 1.0)},
        )
        model = Model(
            Transformer.random(PRESETS["tiny"].architecture, rows, 0), vocabulary, HOME_FAMILY
        )
        made.append((Leg(model, pair), Examples(pair, *sides[number : number + 2])))
    (first, there), (second, onward) = made[0], made[-1]
    trainees, objective = [Trainee.of(first.model, [there])], Supervised()
    if len(legs) == 2:
        trainees = [leg_trainee(leg, leg, examples) for leg, examples in made]
        objective = EndToEnd(Cascade(first, second), there, trainees[0].trained_rows, Coupling())
    learner = Learner(trainees, 1, pick_device("cpu"))
    for step in range(3):
        learner.update(step, [(Batch(onward, np.arange(step, 2_000, 40)), objective)], 0.1, 40)
    return {}


serve(translate, update, call, multiply, clean, forecast, endless, wide_pivot)
