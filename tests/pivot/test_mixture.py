"""The soft embeddings, against the paper's formulas written out plainly."""

import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode

from graftmt.network import loss
from graftmt.network.mixture import Seam, Vectors, sharpened

# The paper's Appendix C: beam search chose "competition", though "help" was likelier.
COMPETITION, HELP = 0.1749, 0.2681
REST = (1 - COMPETITION - HELP) / 4


@pytest.mark.parametrize("alpha", [1.0, 2.0])
@pytest.mark.parametrize(
    ("correction", "competition", "help_"),
    [
        ("none", 0.1749, 0.2681),
        ("eq-1", 1.0, 0.2681),
        ("add-1", 1.1749, 0.2681),
        ("add-0.5", 0.6749, 0.2681),
        ("exc", 0.2681, 0.1749),
    ],
)
def test_corrections_on_the_papers_example(correction, competition, help_, alpha):
    given = torch.tensor([COMPETITION, HELP, *[REST] * 4])
    # The second position chose its likeliest piece, so no correction touches it.
    found = sharpened(given.log().repeat(2, 1) + 3, torch.tensor([0, 1]), alpha, correction)
    expected = torch.stack([torch.tensor([competition, help_, *[REST] * 4]), given]) ** alpha
    torch.testing.assert_close(found, expected / expected.sum(1, keepdim=True))


def mixing(tokens, candidates, alpha):
    generator = torch.Generator().manual_seed(0)
    shapes = (tokens, 8), (candidates, 8), (candidates, 6), (tokens, 6)
    tensors = [torch.randn(each, generator=generator, requires_grad=True) for each in shapes]
    written = torch.arange(1, tokens)
    return Seam(written, written - 1, torch.zeros_like(written), alpha, "none"), *tensors


@pytest.mark.parametrize("alpha", [0.7, 1.0, 2.0])
def test_the_mixture_and_its_gradients_are_those_of_the_formula(alpha, monkeypatch):
    monkeypatch.setattr(loss, "_CPU_CHUNK", 1)
    seam, states, outputs, meanings, embedded = mixing(300, 50, alpha)
    chances = (states[1:] @ outputs.T).softmax(1) ** alpha
    expected = torch.cat([3 * chances / chances.sum(1, keepdim=True) @ meanings, embedded[-1:]])
    blocks = Vectors(outputs[:20], meanings[:20]), Vectors(outputs[20:], meanings[20:])
    found = seam.softened(embedded, 3, states, *blocks)
    torch.testing.assert_close(found, expected, atol=1e-4, rtol=1e-4)

    inputs = states, embedded, outputs, meanings
    ours, theirs = (torch.autograd.grad(each.sin().sum(), inputs) for each in (found, expected))
    for frozen in theirs[2:]:
        frozen[20:] = 0
    torch.testing.assert_close(ours, theirs, atol=1e-3, rtol=1e-3)


def test_no_tensor_holds_every_tokens_distribution():
    sizes = []

    class Recorder(TorchDispatchMode):
        def __torch_dispatch__(self, function, types, args=(), kwargs=None):
            result = function(*args, **kwargs or {})
            sizes.append(result.numel() if isinstance(result, torch.Tensor) else 0)
            return result

    seam, states, outputs, meanings, embedded = mixing(1025, 40_000, 1.0)
    with Recorder():
        seam.softened(embedded, 1, states, Vectors(outputs, meanings)).sum().backward()
    assert max(sizes) == 128 * 40_000
