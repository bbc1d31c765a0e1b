import itertools
from dataclasses import replace

import numpy as np
import pytest
import torch
from support import (
    CPU,
    DEVICES,
    PAIR,
    STOCK,
    T5_LIKE,
    forced_logits,
    random_model,
    random_sentences,
)

from graftmt.decoding import engine as engines
from graftmt.decoding.engine import Engine
from graftmt.decoding.head import Head
from graftmt.decoding.search import BeamSearch
from graftmt.errors import GraftError
from graftmt.network.incremental import MaskDecoder
from graftmt.network.layout import Tokens
from graftmt.network.quantized import int8_pays
from graftmt.settings import Search


@pytest.fixture(params=[STOCK, T5_LIKE], ids=["stock", "t5-like"])
def shape(request):
    return request.param


@pytest.fixture(params=[*DEVICES, "cpu with the GPU's decoder"])
def device(request, monkeypatch):
    if request.param not in DEVICES:
        monkeypatch.setattr(engines, "start_decoding", MaskDecoder)
    return torch.device(request.param.split()[0])


def log_probabilities(model, source, target):
    """[len(target) + 1, V], from a full forward pass with no cache."""
    vocabulary = model.vocabulary
    inputs = vocabulary.decoder_inputs([np.array(target, np.int32)], PAIR)
    logits = forced_logits(model, vocabulary.encoder_inputs([source], PAIR), inputs)
    mask = torch.full((len(vocabulary),), -torch.inf)
    mask[vocabulary.routes[PAIR].writable] = 0
    return (logits + mask).log_softmax(1)


def rescored(model, source, ids, cut, length_penalty):
    labels = [*ids] if cut else [*ids, model.vocabulary.markup.end]
    table = log_probabilities(model, source, ids)
    total = sum(float(table[place, label]) for place, label in enumerate(labels))
    return total / len(labels) ** length_penalty


def test_beam_one_is_greedy_search_without_a_cache(shape, device):
    model = random_model(shape)
    sources = random_sentences(model, 8)
    found = Engine.exact(model, device).search(sources, PAIR, Search(beam=1))
    for source, [hypothesis] in zip(sources, found, strict=True):
        greedy, limit = [], 2 * len(source) + 16
        while len(greedy) < limit:
            piece = int(log_probabilities(model, source, greedy)[-1].argmax())
            if piece == model.vocabulary.markup.end:
                break
            greedy.append(piece)
        assert (hypothesis.ids.tolist(), hypothesis.cut) == (greedy, len(greedy) == limit)


@pytest.mark.parametrize("length_penalty", [0.0, 0.6, 1.0])
def test_scores_equal_rescoring_and_lists_are_sorted(shape, device, length_penalty):
    model = random_model(shape)
    sources = random_sentences(model, 6)
    found = Engine.exact(model, device).search(sources, PAIR, Search(5, 3, length_penalty))
    for source, best in zip(sources, found, strict=True):
        scores = [hypothesis.score for hypothesis in best]
        expected = [rescored(model, source, h.ids, h.cut, length_penalty) for h in best]
        assert scores == pytest.approx(expected, rel=1e-4)
        assert scores == sorted(scores, reverse=True)
        assert len({tuple(hypothesis.ids) for hypothesis in best}) == 3


@pytest.mark.parametrize("margin", [np.inf, 1.0])
def test_batch_mates_change_nothing(shape, device, margin):
    model = random_model(shape)
    sources = random_sentences(model, 12)
    engine = Engine(model.network.converted(device, torch.float32), model.vocabulary, margin=margin)
    for source, [together] in zip(sources, engine.search(sources, PAIR, Search()), strict=True):
        [[alone]] = engine.search([source], PAIR, Search())
        assert together.ids.tolist() == alone.ids.tolist()
        assert together.score == pytest.approx(alone.score, rel=1e-4)


@pytest.mark.parametrize(("length_penalty", "n_best"), [(0.0, 1), (0.0, 5), (1.0, 31)])
def test_a_wide_beam_is_exhaustive_search(shape, device, length_penalty, n_best):
    model, limit = random_model(shape, words=2), 4
    vocabulary, source = model.vocabulary, np.array([5, 6, 6], np.int32)
    everything = [ids for n in range(limit + 1) for ids in itertools.product((5, 6), repeat=n)]
    everything.sort(
        key=lambda ids: -rescored(model, source, ids, len(ids) == limit, length_penalty)
    )

    network = model.network.converted(device, torch.float32)
    tokens = Tokens.of(vocabulary.encoder_inputs([source], PAIR), device)
    with torch.inference_mode():
        memory = network.encode(network.embed(tokens.ids), tokens.layout)
        [found] = BeamSearch(
            engines.start_decoding(network, memory, beam=32),
            Head(network, vocabulary.routes[PAIR].writable),
            vocabulary.opening(PAIR),
            vocabulary.markup.end,
            torch.tensor([limit]),
            Search(32, n_best, length_penalty),
        ).run()
    assert [tuple(hypothesis.ids) for hypothesis in found] == everything[:n_best]


def test_predictions_are_the_top_of_the_full_distribution(device):
    model = random_model(words=700)
    sources, targets = random_sentences(model, 7, seed=1), random_sentences(model, 7, seed=2)
    predictions = Engine.exact(model, device).predict(sources, targets, PAIR, 6)
    tables = [log_probabilities(model, *pair) for pair in zip(sources, targets, strict=True)]
    expected = torch.cat(tables).exp().topk(6)
    assert predictions.rows.tolist() == expected.indices.tolist()
    np.testing.assert_allclose(predictions.probabilities, expected.values, rtol=1e-3)


def test_a_batch_that_does_not_fit_is_halved(monkeypatch):
    model = random_model()
    sources, engine = random_sentences(model, 9), Engine.exact(model, CPU)
    expected = [best[0].ids.tolist() for best in engine.search(sources, PAIR, Search())]
    room, start = 2, engines.start_decoding

    def cramped(network, memory, beam):
        if len(memory.bias) > room:
            raise torch.OutOfMemoryError
        return start(network, memory, beam)

    monkeypatch.setattr(engines, "start_decoding", cramped)
    assert [best[0].ids.tolist() for best in engine.search(sources, PAIR, Search())] == expected
    room = 0
    with pytest.raises(GraftError, match="narrower beam"):
        engine.search(sources, PAIR, Search())


def test_the_thread_count_may_drop_after_loading():
    model, threads = random_model(), torch.get_num_threads()
    engine = Engine.exact(model, CPU)
    torch.set_num_threads(1)
    try:
        assert all(engine.search(random_sentences(model, 150), PAIR, Search(beam=1)))
    finally:
        torch.set_num_threads(threads)


@pytest.mark.parametrize("outlier", [1, 100])
def test_the_int8_head_stays_near_the_exact_distribution(outlier):
    model = random_model(words=3000)
    if not int8_pays(random_model(replace(STOCK, width=512)).network):
        pytest.skip("needs int8 kernels")
    table, writable = model.network.output_table.detach(), model.vocabulary.routes[PAIR].writable
    states = torch.randn(50, 32, generator=torch.Generator().manual_seed(0))
    states /= (states @ table.T).std() / 5
    table[:, 0] *= outlier  # As in T5, whose states are small where its table is large.
    states[:, 0] /= outlier
    scores, rows = Head(model.network, writable, int8=True).best(states, 4)
    exact = (states @ table[writable].T).log_softmax(1)
    expected = exact.gather(1, torch.from_numpy(np.searchsorted(writable, rows.numpy())))
    assert (scores - expected).abs().mean() < 0.1
    assert (exact.amax(1) - expected[:, 0]).max() < 0.3
