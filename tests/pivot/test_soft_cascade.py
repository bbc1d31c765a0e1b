"""Two toy models with different vocabularies, joined softly."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from support import CPU, DEVICES, toy_sentences

from graftmt.decoding.cascade import engine_for
from graftmt.decoding.engine import Engine
from graftmt.decoding.junction import Junction
from graftmt.decoding.search import Hypothesis
from graftmt.decoding.translator import Translator
from graftmt.errors import GraftError
from graftmt.languages import Direction
from graftmt.models.cascade import Cascade, Leg
from graftmt.models.loading import open_model
from graftmt.network.devices import send
from graftmt.pivot.end_to_end import Coupling, EndToEnd
from graftmt.pivot.legs import find_legs
from graftmt.settings import Pivoting, Search
from graftmt.training.batches import Batch, Examples, seeded
from graftmt.training.objectives import Student, Taker
from graftmt.training.sequences import Sequences
from graftmt.vocabulary.table import Language, Route, blank_vocabulary

THERE, ONWARD = Direction("qaa", "qab"), Direction("qab", "qac")
# Sentences of unlike lengths, some of which the models never met the like of.
LINES = [" ".join(toy_sentences("qaa", 3, seed)).rsplit(" ", seed % 12)[0] for seed in range(24)]


@pytest.fixture(scope="module")
def soft(toy_model, onward_model):
    return Cascade(Leg(open_model(toy_model), THERE), Leg(open_model(onward_model), ONWARD), 1.0)


def best(model, lines, search=Search(), device=CPU, **pivoting):  # noqa: B008
    translator = Translator(engine_for(model, device, True, Pivoting(**pivoting)))
    return list(translator.stream(lines, search=search))


def gradients(cascade, indices, coupling, device=CPU, dtype=torch.float32):
    """Of each leg's weights, as one vector."""
    legs, students, examples = (cascade.first, cascade.second), [], []
    for leg in legs:
        vocabulary = leg.model.vocabulary
        sides = (
            Sequences.of(vocabulary.encode(toy_sentences(tag, 12, 5), tag)) for tag in leg.direction
        )
        examples.append(Examples(leg.direction, *sides))
        students.append(Student(vocabulary, np.arange(len(vocabulary)) % 3 > 0, seeded(0)))
    objective = EndToEnd(cascade, examples[0], students[0].trained_rows, coupling)
    work = objective(Batch(examples[1], np.array(indices)), *students)
    networks = [leg.model.network.converted(device, dtype, copy=True) for leg in legs]
    send(work, device).loss(*map(Taker, networks)).backward()
    return [
        torch.cat([w.grad.to_dense().flatten() for w in n.parameters()]).cpu() for n in networks
    ]


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_the_target_loss_alone_reaches_the_first_model(soft, device, dtype):
    first, second = gradients(
        soft, range(12), Coupling(pivot_weight=0), torch.device(device), dtype
    )
    assert first.norm() > 0.01 * second.norm() > 0


def test_each_loss_counts_by_its_weight(soft):
    target, both, heavier = (
        torch.cat(gradients(soft, range(12), Coupling(1, *weights)))
        for weights in ((0, 1), (1, 1), (3, 2))
    )
    torch.testing.assert_close(heavier, 3 * (both - target) + 2 * target, atol=1e-3, rtol=1e-3)


def test_padding_and_batch_mates_change_no_gradient(soft):
    whole = torch.cat(gradients(soft, range(12), Coupling()))
    parts = (
        torch.cat(gradients(soft, each, Coupling())) for each in ([0], range(1, 5), range(5, 12))
    )
    torch.testing.assert_close(sum(parts), whole, atol=1e-3, rtol=1e-3)


@pytest.mark.parametrize("device", DEVICES)
def test_padding_and_batch_mates_change_no_translation(soft, device):
    together = best(soft, LINES, device=torch.device(device))
    for line, (found,) in list(zip(LINES, together, strict=True))[::3]:
        ((alone,),) = best(soft, [line])
        assert (found.text, found.pivot) == (alone.text, alone.pivot)
        assert found.score == pytest.approx(alone.score, abs=1e-4)


def test_one_hot_distributions_give_exactly_the_plain_pivot(soft):
    plain = best(replace(soft, alpha=None), LINES)
    assert best(soft, LINES, alpha=1e6) == plain != best(soft, LINES)


def test_the_plain_pivot_is_the_two_models_in_turn(soft):
    lines = [*LINES, "", "  "]
    pivots = [each[0] for each in best(soft.first.model, lines)]
    targets = [each[0] for each in best(soft.second.model, [each.text for each in pivots])]
    found = best(replace(soft, alpha=None), lines)
    for (ours,), pivot, target in zip(found, pivots, targets, strict=True):
        assert (ours.pivot, ours.text) == (pivot.text, target.text)
        assert ours.score == pytest.approx(pivot.score + target.score, abs=1e-5)


def test_a_letter_that_only_the_first_leg_knows_comes_through(soft, monkeypatch):
    monkeypatch.setattr(
        Engine, "search", lambda _, sources, *rest: [[Hypothesis(ids, 0, False)] for ids in sources]
    )
    assert best(replace(soft, alpha=None), ["kaka baba lala"])[0][0].text == "kaka baba lala"


def test_of_several_pivots_the_best_sum_of_scores_wins(soft):
    network = soft.first.model.network.converted(CPU, torch.float32, copy=True)
    network.decoder.norm.weight.data *= 0.4  # So unsure that the second leg's score can decide.
    soft = replace(soft, first=Leg(replace(soft.first.model, network=network), THERE))
    found = best(replace(soft, alpha=None), LINES, pivots=3)
    later = 0
    for (ours,), pivots in zip(found, best(soft.first.model, LINES, Search(4, 3)), strict=True):
        targets = best(soft.second.model, [pivot.text for pivot in pivots])
        sums = [pivot.score + each[0].score for pivot, each in zip(pivots, targets, strict=True)]
        assert ours.score == pytest.approx(max(sums), abs=1e-4)
        later += ours.pivot != pivots[0].text
    assert later


class Listed:
    def __init__(self, pieces):
        self.pieces = lambda: pieces


def vocabulary_of(pieces, foreign=()):
    blank = blank_vocabulary()
    table = (*blank.pieces, "<2>", *pieces, *foreign)
    return replace(
        blank,
        pieces=table,
        segmenters={"": Listed(pieces)},
        languages=dict.fromkeys(ONWARD, Language("", (4,))),
        routes={ONWARD: Route(len(table), np.array([2]), 1.0)},
    )


def test_the_legs_mix_where_they_cut_the_same_piece():
    ours = [["▁a", "▁dog", "s", "▁sit", "s"], ["<unk>", "▁a", "▁dog"]]
    theirs = [["▁a", "▁do", "g", "s", "▁sits"], ["▁x", "▁a", "▁do", "g"]]
    writer = vocabulary_of(["▁a", "▁dog", "s", "▁sit", "▁q"])
    reader = vocabulary_of(["▁a", "▁do", "g", "s", "▁sits", "▁x"], foreign=["▁dog"])
    junction = Junction(writer, reader, ONWARD, np.array([7, 2, 6, 5, 9]))
    seam = junction.seam(writer.look_up(ours), reader.look_up(theirs), 1.0, "none")
    # The writer's second sentence starts at 6, after an end mark. The reader's each have a tag too.
    assert (seam.written.tolist(), seam.read.tolist()) == ([0, 2, 7], [1, 4, 9])
    assert seam.chosen.tolist() == [3, 0, 3]

    candidates = junction.candidates()
    spellings = np.split(candidates.spellings.numpy(), candidates.starts[1:].numpy())
    assert list(map(reader.spelling, spellings)) == [
        ["s"],
        ["</s>"],
        ["▁do", "g"],
        ["▁a"],
        ["<unk>"],
    ]


def directions(text):
    return [Direction.parse(each) for each in text.split()]


@pytest.mark.parametrize(
    ("first", "second", "via", "pair", "expected"),
    [
        ("fr:en", "en:de", None, None, "fr:en en:de"),
        ("fr:en en:fr", "en:fr en:de", None, None, "fr:en en:de"),
        ("fr:en", "en:de en:ro", "en", "fr:ro", "fr:en en:ro"),
        ("fr:en fr:es", "en:de es:de", "es", None, "fr:es es:de"),
        ("fr:en-US", "en:de", "en", "fr-CA:de", "fr:en-US en:de"),
        ("fr:en", "en:de en:ro", None, None, "fr:de, fr:ro, for example. Choose one with --pair"),
        ("fr:en fr:es", "en:de es:de", None, None, "en, es, for example. Choose one with --via"),
        ("fr:pt", "pt:de pt-BR:de", "pt-BR", None, "fr:pt pt-BR:de"),
        ("fr:zh-Hant", "zh:de", None, None, "do not meet"),
        ("fr:en", "en:fr", None, None, "cannot translate into another language"),
    ],
)
def test_finding_the_legs(first, second, via, pair, expected):
    arguments = directions(first), directions(second), via, pair and Direction.parse(pair)
    if expected.count(":") == 2 and "." not in expected:
        assert list(find_legs(*arguments)) == directions(expected)
    else:
        with pytest.raises(GraftError, match=expected):
            find_legs(*arguments)
