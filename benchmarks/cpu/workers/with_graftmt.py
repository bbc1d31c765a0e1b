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


serve(translate, update, call, multiply)
