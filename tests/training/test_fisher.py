"""Elastic weight consolidation's two parts, beside autograd's answers."""

import numpy as np
import torch
from support import CPU, PAIR, random_model, random_sentences

from graftmt.network.layout import Tokens
from graftmt.training.batches import Examples
from graftmt.training.fisher import fisher_information
from graftmt.training.optimizer import Optimizer
from graftmt.training.recipe import Recipe, Trainee
from graftmt.training.sequences import Sequences


def test_fisher_information_is_each_sentences_squared_gradient_over_the_tokens():
    model = random_model()
    network, vocabulary = model.network, model.vocabulary
    sources, targets = (random_sentences(model, 5, seed) for seed in (1, 2))
    expected = {name: 0.0 for name, _ in network.named_parameters()}
    for source, target in zip(sources, targets, strict=True):
        sides = vocabulary.encoder_inputs([source], PAIR), vocabulary.decoder_inputs([target], PAIR)
        states = network(*(Tokens.of(side, CPU) for side in sides))[: len(target) + 1]
        labels = torch.from_numpy(vocabulary.labels([target])).long()
        logits = states @ network.embedding.T
        loss = torch.nn.functional.cross_entropy(logits, labels, reduction="sum")
        gradients = torch.autograd.grad(loss, list(network.parameters()))
        for name, gradient in zip(expected, gradients, strict=True):
            expected[name] += gradient.to_dense() ** 2 / len(vocabulary.labels(targets))
    examples = Examples(PAIR, Sequences.of(sources), Sequences.of(targets))
    found = fisher_information(model, [examples], 1, CPU)
    torch.testing.assert_close(found, expected, rtol=1e-3, atol=1e-6)


def test_an_anchor_pulls_each_weight_back_by_its_stiffness_times_its_drift():
    model = random_model()
    start = model.network
    working = start.converted(CPU, torch.float32, copy=True)
    recipe = Recipe(0.01, 0.01, True, 0, 1, (0, 0), 1)
    stiffness = {name: torch.zeros_like(weight) for name, weight in start.state_dict().items()}
    stiffness["embedding"][3, 0], stiffness["encoder.norm.weight"][1] = 6.0, 8.0
    optimizer = Optimizer(
        Trainee(model, recipe, np.ones(25, bool), 12, stiffness=stiffness), working
    )
    for master in optimizer.masters:
        master += 0.5
    optimizer.abstain()
    torch.testing.assert_close(optimizer.step(1.0), torch.tensor(5.0))  # The norm of (3, 4).
    ended = optimizer.network(optimizer.masters).embedding - start.embedding
    assert (ended < 0.499).nonzero().tolist() == [[3, 0]]
