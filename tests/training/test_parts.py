from itertools import islice

import numpy as np
import pytest
import torch
from support import CPU, PAIR, random_model, random_sentences, write_lines
from torch.nn import functional

from graftmt.api.inputs import by_direction
from graftmt.corpus.sources import Corpus
from graftmt.languages import Direction
from graftmt.network.layout import Tokens
from graftmt.settings import Budget
from graftmt.training.batches import Batch, Examples, epochs, one_pass, seeded
from graftmt.training.muon import Muon
from graftmt.training.objectives import Student, Supervised, Taker
from graftmt.training.optimizer import Optimizer
from graftmt.training.recipe import Recipe, Trainee
from graftmt.training.schedule import Schedule, Standing
from graftmt.training.sequences import Sequences
from graftmt.training.tasks import make_tasks


def examples_for(model, count):
    return Examples(PAIR, *(Sequences.of(random_sentences(model, count, seed)) for seed in (1, 2)))


def gradients_of(model, network, batch):
    everything = np.ones(len(model.vocabulary), bool)
    exercise = Supervised()(batch, Student(model.vocabulary, everything, seeded(0)))
    return torch.autograd.grad(exercise.loss(Taker(network)) / 100, list(network.parameters()))


@pytest.mark.parametrize("count", [1, 5, 33])
def test_a_batch_with_filler_has_the_gradient_of_plain_cross_entropy(count):
    model = random_model()
    network, vocabulary, examples = model.network, model.vocabulary, examples_for(model, count)
    sources, targets = (side.select(range(count)) for side in (examples.sources, examples.targets))
    sides = vocabulary.encoder_inputs(sources, PAIR), vocabulary.decoder_inputs(targets, PAIR)
    labels = torch.from_numpy(vocabulary.labels(targets)).long()
    states = network(*(Tokens.of(side, CPU) for side in sides))[: len(labels)]
    wanted = 0.9 * functional.one_hot(labels, len(vocabulary))
    writable = vocabulary.routes[PAIR].writable
    wanted[:, writable] += 0.1 / len(writable)
    loss = functional.cross_entropy(states @ network.output_table.T, wanted, reduction="sum")
    expected = torch.autograd.grad(loss / 100, list(network.parameters()))
    found = gradients_of(model, network, Batch(examples, np.arange(count)))
    torch.testing.assert_close(*([each.to_dense() for each in side] for side in (found, expected)))


@pytest.mark.parametrize("count", [1, 7, 3000])
def test_a_pass_meets_each_pair_once_in_batches_of_the_size_asked(count):
    examples = examples_for(random_model(), count)
    batches = list(one_pass(examples, np.arange(count), 200, seeded(0)))
    assert sorted(np.concatenate([batch.indices for batch in batches])) == list(range(count))
    assert max(examples.sizes[batch.indices].sum() for batch in batches) < 300


def test_the_order_follows_the_seed():
    examples = examples_for(random_model(), 200)
    first, again, other = (
        [batch.indices.tolist() for batch in islice(epochs(examples, seed), 20)]
        for seed in (1, 1, 2)
    )
    assert first == again != other


def test_the_optimiser_is_clipped_adamw_on_whole_batches_and_trained_rows_alone():
    model = random_model()
    batch, trained = Batch(examples_for(model, 30), np.arange(30)), np.arange(25) % 3 > 0
    ours, theirs = (model.network.converted(CPU, torch.float32, copy=True) for _ in range(2))
    optimizer = Optimizer(
        Trainee(model, Recipe(0.01, 0.01, True, 0, 1, (0, 0), 1), trained, 12), ours
    )
    sizes = [
        2 ** float(w.detach().square().mean().sqrt().log2().round()) for w in theirs.parameters()
    ]
    groups = [
        {"params": w, "lr": 0.01 * s} for w, s in zip(theirs.parameters(), sizes, strict=True)
    ]
    reference = torch.optim.AdamW(groups, betas=(0.9, 0.98), eps=1e-12, weight_decay=0)
    for _ in range(3):
        for number, part in enumerate(batch.parts(60)):
            optimizer.accumulate(gradients_of(model, ours, part), first=number == 0)
        for weight, whole in zip(
            theirs.parameters(), gradients_of(model, ours, batch), strict=True
        ):
            weight.grad = whole.to_dense()
        theirs.embedding.grad[~trained] = 0
        assert torch.nn.utils.clip_grad_norm_(theirs.parameters(), 1.0) > 1
        reference.step()
        optimizer.step(1.0)
    result = optimizer.network(optimizer.masters)
    torch.testing.assert_close(result.state_dict(), theirs.state_dict(), rtol=0, atol=1e-4)
    torch.testing.assert_close(result.state_dict(), ours.state_dict())
    assert torch.equal(result.embedding[~trained], model.network.embedding[~trained])


def test_muon_steps_as_torchs_does():
    torch.manual_seed(0)
    theirs = [torch.nn.Parameter(torch.zeros(shape)) for shape in [(16, 48), (16, 16), (16, 48)]]
    ours = [torch.zeros_like(weight) for weight in theirs]
    muon = Muon(ours, torch.float32, rows=16)
    reference = torch.optim.Muon(theirs, 0.1, 0.1, momentum=0.9, adjust_lr_fn="match_rms_adamw")
    for _ in range(3):
        for weight in theirs:
            weight.grad = torch.randn_like(weight)
        muon.step([2 * weight.grad for weight in theirs], torch.tensor(2.0), 0.1, 0.1)
        reference.step()
    for mine, other in zip(ours, theirs, strict=True):
        assert (mine - other).norm() / other.norm() < 0.05  # torch's works in bfloat16.


def test_muon_treats_each_block_as_a_matrix_of_its_own():
    gradient = torch.randn(48, 16, generator=torch.Generator().manual_seed(0))
    whole, blocks = torch.zeros(48, 16), [torch.zeros(8, 16) for _ in range(6)]
    Muon([whole], torch.float32, rows=8).step([gradient.clone()], torch.tensor(1.0), 0.1, 0.0)
    Muon(blocks, torch.float32, rows=16).step(gradient.chunk(6), torch.tensor(1.0), 0.1, 0.0)
    torch.testing.assert_close(whole, torch.cat(blocks))


def test_a_budget_warms_up_holds_and_decays_to_zero():
    schedule = Schedule(Budget(steps=1000), warmup_steps=10)
    factors = [schedule.rate_factor(Standing(step)) for step in range(1001)]
    assert factors[:2] == [0.1, 0.2]
    assert factors[9] == factors[200] == 1 > factors[800] > factors[999] > factors[1000] == 0


def test_minutes_count_the_preparation_too():
    schedule = Schedule(Budget(minutes=1), warmup_steps=10)
    assert schedule.fraction_done(Standing(5, seconds=10, preparation_seconds=20)) == 0.25
    assert not schedule.finished(Standing(0, seconds=0, preparation_seconds=90))


def test_a_plateau_starts_the_decay_unless_steps_were_asked_for():
    for budget, plateau in (Budget(), 500), (Budget(minutes=9), 500), (Budget(steps=9000), None):
        schedule, standing = Schedule(budget, warmup_steps=10), Standing()
        for standing.step, score in enumerate([0, 30, 40, 45, 44, 45.05, 44]):
            standing.step *= 100
            schedule.record(standing, score)
        assert (standing.plateau, standing.best) == (plateau, (500, 45.05))


def test_held_out_sentences_leave_every_direction_and_every_repeat(tmp_path):
    rows = [f"s{n % 50}\tt{n}" for n in range(200)]
    forth = Corpus.parse(f"en:cs={write_lines(tmp_path / 'a.tsv', ['en	cs', *rows])}")
    back = Corpus.parse(f"cs:en={tmp_path / 'a.tsv'}")
    tasks = make_tasks({forth.direction: [forth], back.direction: [back]}, {})
    trained = {side for task in tasks for pair in task.pairs() for side in pair}
    assert [len(task.dev) for task in tasks] == [
        20,
        5,
    ]  # cs:en comes first, whatever the order given.
    assert trained and not trained & {side for task in tasks for pair in task.dev for side in pair}


@pytest.mark.parametrize(("distinct", "held"), [(550, 55), (2250, 225), (12_000, 500)])
def test_repeats_do_not_enlarge_the_dev_set(tmp_path, distinct, held):
    rows = [f"s{n % distinct}\tt{n}" for n in range(24_000)]
    corpus = Corpus.parse(f"en:cs={write_lines(tmp_path / 'a.tsv', rows)}")
    [task] = make_tasks({corpus.direction: [corpus]}, {})
    assert len(task.dev) == held


@pytest.mark.parametrize(
    ("given", "taken"),
    [
        ("en-GB:cs", "en:cs"),
        ("cs:en-US", "cs:en"),
        ("en-GB:pt-BR", "en:pt-BR"),
        ("en-US:en-GB",) * 2,
    ],
)
def test_a_regional_tag_joins_a_known_language_unless_it_is_the_point(tmp_path, given, taken):
    corpora = by_direction(
        f"{given}={write_lines(tmp_path / 'a.tsv', [])}", [Direction("en", "pt")]
    )
    assert list(map(str, corpora)) == [taken]
