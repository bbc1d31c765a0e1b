import pytest
import torch
from torch.nn import functional

from graftmt.network import loss as losses
from graftmt.network.loss import Distributions, Labels, output_loss

TOKENS, FILLER, INTRUDERS, TRAINED, COLUMNS = 300, 20, 4, 25, 40
WEIGHTS = torch.tensor([0.5] * TOKENS + [0.0] * FILLER)


@pytest.fixture
def layer(monkeypatch):
    monkeypatch.setattr(losses, "_CPU_CHUNK", 1)  # Several chunks, the last with filler.
    torch.manual_seed(0)
    states = torch.randn(TOKENS + FILLER, 8, requires_grad=True)
    trained = torch.randn(TRAINED, 8, requires_grad=True)
    frozen = torch.randn(COLUMNS - TRAINED, 8)
    return states, trained, frozen, states[:TOKENS] @ torch.cat([trained, frozen]).T


def filled(values):
    return torch.cat([values, values.new_zeros(FILLER, *values.shape[1:])])


def assert_same_loss(layer, target, expected):
    states, trained, frozen, _ = layer
    loss = output_loss(states, trained, frozen, target, WEIGHTS) * 2
    torch.testing.assert_close(loss, expected, rtol=1e-4, atol=1e-3)
    ours, theirs = (torch.autograd.grad(x / 3, (states, trained)) for x in (loss, expected))
    torch.testing.assert_close(ours, theirs, rtol=1e-3, atol=1e-4)


def test_labels_are_smoothed_over_writable_pieces_only(layer):
    labels = torch.randint(INTRUDERS, COLUMNS, (TOKENS,))
    wanted = 0.9 * functional.one_hot(labels, COLUMNS)
    wanted[:, INTRUDERS:] += 0.1 / (COLUMNS - INTRUDERS)
    expected = functional.cross_entropy(layer[3], wanted, reduction="sum")
    assert_same_loss(layer, Labels(filled(labels), 0.1, INTRUDERS), expected)


def test_distributions_give_the_divergence_with_the_tail_as_one_outcome(layer):
    top = torch.randn(TOKENS, COLUMNS - INTRUDERS).softmax(1).topk(5)
    columns, student = top.indices + INTRUDERS, layer[3].softmax(1)
    tail = student.scatter(1, columns, 0.0)[:, INTRUDERS:].sum(1, keepdim=True)
    given = torch.cat([student.gather(1, columns), tail], 1)
    wanted = torch.cat([top.values, 1 - top.values.sum(1, keepdim=True)], 1)
    expected = functional.kl_div(given.log(), wanted, reduction="sum")
    assert_same_loss(layer, Distributions(filled(columns), filled(top.values), INTRUDERS), expected)


def test_a_student_that_equals_its_teacher_feels_no_pull(layer):
    states, trained, frozen, logits = layer
    top = logits.detach().softmax(1).topk(3)
    target = Distributions(filled(top.indices), filled(top.values), 0)
    output_loss(states, trained, frozen, target, WEIGHTS).backward()
    assert states.grad.abs().max() < 1e-5
