"""However an update is split, it is the same update."""

import subprocess
import sys
from dataclasses import dataclass, field

import numpy as np
import pytest
import torch
from support import CPU, PAIR, STOCK, T5_LIKE, random_model, random_sentences, toy_corpus

from graftmt.errors import GraftError
from graftmt.models.loading import open_model
from graftmt.training import learner as learning
from graftmt.training.batches import Batch, Examples
from graftmt.training.learner import Learner
from graftmt.training.objectives import Supervised
from graftmt.training.recipe import Trainee
from graftmt.training.sequences import Sequences

# In float32 and without dropout, the only difference left is the order of the sums.
COMMAND = """
import torch
from graftmt.cli.commands import main
from graftmt.training import recipe
torch.cpu._is_avx512_bf16_supported = lambda: False
recipe.Recipe.dropout_at = lambda *_: 0.0
main()
"""


@dataclass
class Cramped:
    """Supervised learning on a device that has room for only so many sentences."""

    room: int
    sizes: list = field(default_factory=list)

    def __call__(self, batch, student):
        if len(batch.indices) > self.room:
            raise torch.OutOfMemoryError
        self.sizes.append(len(batch.indices))
        return Supervised()(batch, student)


def gradient(objective, dropout=0.0, recomputes=False):
    model = random_model(words=400)
    examples = Examples(PAIR, *(Sequences.of(random_sentences(model, 60, seed)) for seed in (1, 2)))
    learner = learner_for(model, examples, dropout=dropout)
    learner.networks[0].recomputes = recomputes
    return gradient_of(learner, 0, [(Batch(examples, np.arange(60)), objective)])


def learner_for(model, examples, device=CPU, dropout=0.0):
    return Learner([Trainee.of(model, [examples]).at_dropout(dropout)], 1, device)


def gradient_of(learner, step, batches):
    (optimizer,) = learner.optimizers
    optimizer.step = lambda _: 0.0  # A real step would overwrite the gradient.
    learner.update(step, batches, 1.0, 1.0)
    return optimizer._gradient.cpu()


@pytest.fixture(autouse=True)
def in_float32(monkeypatch):
    monkeypatch.setattr(learning, "fast_dtype", lambda _: torch.float32)


def test_running_out_of_memory_splits_the_batch_and_goes_on():
    cramped = Cramped(room=7)
    torch.testing.assert_close(gradient(cramped), gradient(Supervised()), rtol=1e-3, atol=1e-6)
    assert max(cramped.sizes) > 1


@pytest.mark.parametrize("shape", [STOCK, T5_LIKE])
def test_batches_that_share_a_pass_give_the_gradient_that_they_do_apart(shape):
    model = random_model(shape, words=400)
    long = [np.tile(sentence, 3) for sentence in random_sentences(model, 30, 3)]
    sides = (Sequences.of(random_sentences(model, 30, seed) + long) for seed in (1, 2))
    examples = Examples(PAIR, *sides)
    batches = [(Batch(examples, each), Supervised()) for each in np.split(np.arange(60), [7, 30])]
    apart, together = (learner_for(model, examples) for _ in range(2))
    together._joins, together._micro_batch = True, 10_000
    expected, found = (gradient_of(learner, 0, batches) for learner in (apart, together))
    torch.testing.assert_close(found, expected, rtol=1e-3, atol=1e-6)


def test_no_room_for_one_sentence_is_an_error():
    with pytest.raises(GraftError, match="do not fit"):
        gradient(Cramped(room=0))


def test_recomputing_activations_meets_the_same_dropout_masks():
    plain = gradient(Supervised(), dropout=0.3)
    assert torch.equal(gradient(Supervised(), dropout=0.3, recomputes=True), plain)
    assert not torch.allclose(gradient(Supervised()), plain, atol=1e-3)


@pytest.mark.skipif(not torch.cuda.is_available(), reason="There is no GPU.")
@pytest.mark.parametrize("shape", [STOCK, T5_LIKE])
def test_a_gpu_finds_the_gradients_that_a_cpu_does(shape):
    model = random_model(shape, words=400)
    examples = Examples(PAIR, *(Sequences.of(random_sentences(model, 600, n)) for n in (1, 2)))
    learners = [learner_for(model, examples, torch.device(name)) for name in ("cpu", "cuda")]
    for step in range(2):
        batches = [
            (Batch(examples, np.arange(n, 600, 20)), Supervised()) for n in (step, 10 + step)
        ]
        expected, found = (gradient_of(learner, step, batches) for learner in learners)
        torch.testing.assert_close(found, expected, rtol=1e-2, atol=1e-5)


def test_two_ranks_add_a_language_as_one_does(toy_model, tmp_path):
    script = tmp_path / "command.py"
    script.write_text(COMMAND)
    data = toy_corpus(tmp_path, "qaa:qac", 200)
    launchers = {
        "one": [],
        "two": ["-m", "torch.distributed.run", "--nproc-per-node=2", "--master-addr=127.0.0.1"],
    }
    reports = {}
    for name, launcher in launchers.items():
        arguments = ["add", toy_model, "--data", data, "--steps=3", "--device=cpu", "--out", name]
        command = [sys.executable, *launcher, script, *arguments]
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=200)
        assert done.returncode == 0, done.stderr
        reports[name] = done.stdout
    assert reports["two"].count("qaa:qab") == reports["one"].count("qaa:qab") == 1

    start, one, two = (
        open_model(f).network for f in (toy_model, tmp_path / "one", tmp_path / "two")
    )
    for before, alone, together in zip(
        start.matrices(), one.matrices(), two.matrices(), strict=True
    ):
        assert (together - alone).norm() < 0.01 * (alone - before).norm()
