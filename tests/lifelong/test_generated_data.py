"""What each method trains on, in cases worked out by hand.

The teacher knows de:en and en:de, and its reverse model only en:de, in other rows. Both translate
word for word, by `WORDS`. The new corpus is Czech and English.
"""

from collections import Counter
from dataclasses import replace
from itertools import islice

import numpy as np
import pytest
from support import CPU, STOCK

from graftmt.decoding.engine import Engine
from graftmt.decoding.search import Hypothesis
from graftmt.languages import Direction
from graftmt.lifelong.disguises import by_recall, ranked_rows
from graftmt.lifelong.distill import bridges
from graftmt.lifelong.gloss import by_gloss, lexicon
from graftmt.lifelong.methods import METHODS
from graftmt.lifelong.rehearsal import GREEDY, Rehearsal
from graftmt.lifelong.teacher import Teacher
from graftmt.lifelong.texts import CORPUS, GENERAL, Material
from graftmt.models.model import HOME_FAMILY, Model
from graftmt.network.transformer import Transformer
from graftmt.settings import Budget
from graftmt.training.batches import Examples
from graftmt.training.loop import Run
from graftmt.training.sequences import Sequences
from graftmt.training.workspace import Workspace
from graftmt.vocabulary.growth import with_bridges
from graftmt.vocabulary.table import Language, Route, blank_vocabulary

DE_EN, EN_DE, CS_EN, EN_CS = map(Direction.parse, ("de:en", "en:de", "cs:en", "en:cs"))
WORDS = {"der": "the", "Hund": "dog", "läuft": "runs", "Taxi": "taxi", "<unk>": "the"}
GERMAN_COUNTS = {"Hund": 5, "der": 9, "läuft": 2, "Taxi": 1}
OLD = ["Hund", "der", "läuft", "Taxi", "the", "dog", "runs", "taxi"]
# By frequency: pes, běží, Taxi, ten, velký.
CZECH = ["pes běží", "ten pes Taxi", "velký pes běží"]
ENGLISH = ["dog runs", "the dog taxi", "the dog runs"]


def vocabulary_of(words, routes):
    blank = blank_vocabulary()
    pieces = (*blank.pieces, *(f"▁{word}" for word in words))
    counts = {pieces.index(f"▁{word}"): count for word, count in GERMAN_COUNTS.items()}
    languages = dict.fromkeys(("en", "cs"), Language("none", (0,)))
    languages["de"] = Language("none", (0,), counts)
    route = Route(len(pieces), np.arange(2, len(pieces), dtype=np.int32), 1.0)
    return replace(blank, pieces=pieces, languages=languages, routes=dict.fromkeys(routes, route))


def word_for_word(engine, sources, direction, settings):
    table = WORDS if direction == DE_EN else {v: k for k, v in reversed(WORDS.items())}
    vocabulary, found = engine.vocabulary, []
    for source in sources:
        words = [table[piece.lstrip("▁")] for piece in vocabulary.spelling(source)]
        found.append([Hypothesis(vocabulary.look_up([[f"▁{w}" for w in words]])[0], 0.0, False)])
    return found


@pytest.fixture
def rehearsal_of(tmp_path, monkeypatch):
    monkeypatch.setattr(Engine, "search", word_for_word)
    monkeypatch.setattr("graftmt.lifelong.teacher._TOP_PIECES", 4)
    run = Run({}, Budget(), 1, CPU, Workspace(tmp_path, tmp_path))

    def make(old, new, reverse=False):
        student = vocabulary_of([*OLD, "pes", "běží", "ten", "velký"], new)
        student = replace(student, routes=vocabulary_of(OLD, old).routes | student.routes)
        bridged = bridges(old, new)
        student = with_bridges(student, bridged)

        def teacher(words, routes):
            vocabulary = vocabulary_of(words, routes)
            network = Transformer.random(STOCK, len(vocabulary), 0)
            return Teacher(Model(network, vocabulary, HOME_FAMILY), student, run)

        sides = {
            language: Sequences.of(student.look_up([f"▁{w}" for w in s.split()] for s in sentences))
            for language, sentences in (("cs", CZECH), ("en", ENGLISH))
        }
        examples = [Examples(each, sides[each.source], sides[each.target]) for each in new]
        material = [Material(CORPUS, "en", sides["en"], Sequences.of([]))]
        backward = teacher(OLD[::-1], [EN_DE]) if reverse else None
        return Rehearsal(
            teacher(OLD, old), backward, student, examples, bridged, material, GREEDY, run
        )

    return make


def taught(method, rehearsal):
    """Each direction's pairs in the first updates."""
    found = {}
    for lesson in METHODS[method].lessons(rehearsal):
        for batch, _ in islice(lesson, 30):
            sides = batch.examples.sources, batch.examples.targets
            for pair in zip(*(side.select(batch.indices) for side in sides), strict=True):
                spelt = (rehearsal.vocabulary.spelling(ids) for ids in pair)
                text = tuple(" ".join(pieces).replace("▁", "") for pieces in spelt)
                found.setdefault(str(batch.examples.direction), set()).add(text)
    return found


GERMAN = ["Hund läuft", "der Hund Taxi", "der Hund läuft"]


def pairs(sources, targets):
    return set(zip(sources, targets, strict=True))


def test_multi_distill_translates_the_new_sources(rehearsal_of):
    found = taught("multi-distill", rehearsal_of([EN_DE], [EN_CS]))
    assert found == {"en:de": pairs(ENGLISH, GERMAN)}


def test_direct_distill_shows_teacher_and_student_the_same_unknowns(rehearsal_of):
    assert taught("direct-distill", rehearsal_of([DE_EN], [CS_EN])) == {
        "de:en": {
            ("<unk> <unk>", "the the"),
            ("<unk> <unk> Taxi", "the the taxi"),
            ("<unk> <unk> <unk>", "the the the"),
        }
    }


def test_pseudo_input_swaps_pieces_of_equal_rank_and_starts_again_past_the_last(rehearsal_of):
    assert taught("pseudo-input", rehearsal_of([DE_EN], [CS_EN])) == {
        "de:en": {
            ("der Hund", "the dog"),
            ("Taxi der läuft", "taxi the runs"),
            ("der der Hund", "the the dog"),
        }
    }


@pytest.mark.parametrize("method", ["reverse-teacher", "distill"])
def test_a_reverse_model_gives_sources_to_the_real_targets(rehearsal_of, method):
    found = taught(method, rehearsal_of([DE_EN], [CS_EN], reverse=True))
    assert found == {"de:en": pairs(GERMAN, ENGLISH)}


def test_a_model_that_goes_both_ways_teaches_every_direction_from_one_pass(
    rehearsal_of, monkeypatch
):
    rehearsal, asked = rehearsal_of([EN_DE, DE_EN], [CS_EN, EN_CS]), []
    monkeypatch.setattr(Engine, "search", lambda *call: asked.append(call) or word_for_word(*call))
    assert taught("distill", rehearsal) == {
        "en:de": pairs(ENGLISH, GERMAN),
        "de:en": pairs(GERMAN, ENGLISH),
        "cs:de": pairs(CZECH, GERMAN),
        "de:cs": pairs(GERMAN, CZECH),
    }
    assert len(asked) == 1


def test_a_bridge_rests_on_the_new_languages_pairs_when_an_old_direction_gets_some_too(
    rehearsal_of,
):
    rehearsal = rehearsal_of([EN_DE, DE_EN], [CS_EN, EN_CS])
    adapted = replace(rehearsal.new[0], direction=DE_EN, sources=rehearsal.new[0].targets)
    found = taught("distill", replace(rehearsal, new=[adapted, *rehearsal.new]))
    assert (found["cs:de"], found["de:cs"]) == (pairs(CZECH, GERMAN), pairs(GERMAN, CZECH))


def test_a_piece_that_the_old_direction_cannot_write_is_left_out_of_its_pair(rehearsal_of):
    rehearsal = rehearsal_of([DE_EN], [CS_EN], reverse=True)
    text = Sequences.of(rehearsal.vocabulary.look_up([["▁dog", "▁pes", "▁runs"]]))
    replay = rehearsal.replay(DE_EN, "test", text, text.select, text.select, guided=True)
    targets = replay.shard(np.arange(1), "whole", rehearsal.run).examples.targets
    assert rehearsal.vocabulary.decode(targets.ids) == "dog runs"


def test_general_text_alone_does_not_stand_for_the_corpuss_domain(rehearsal_of):
    rehearsal = rehearsal_of([DE_EN], [CS_EN])
    taxi = Sequences.of(rehearsal.vocabulary.look_up([["▁Taxi"]]))
    material = [*rehearsal.material, Material(GENERAL, "de", taxi, Sequences.of([]))]
    found = taught("distill", replace(rehearsal, material=material))["de:en"]
    assert ("Taxi", "taxi") in found
    assert any("Hund" in source and "dog" in target for source, target in found)


def test_only_a_language_that_is_taught_both_ways_is_bridged():
    assert bridges([EN_DE, DE_EN], [EN_CS]) == bridges([EN_DE], [EN_CS, CS_EN]) == {}


def test_a_gloss_finds_the_way_back_through_a_teacher_that_only_goes_forward(rehearsal_of):
    rehearsal = rehearsal_of([DE_EN], [CS_EN])
    gloss, random = by_gloss(rehearsal, DE_EN), np.random.default_rng(0)
    [sentence] = rehearsal.new[0].targets.select([2])
    glosses = Counter(rehearsal.vocabulary.decode(gloss(sentence, random)) for _ in range(100))
    assert glosses.most_common(1)[0][0] == "der Hund läuft"


def test_the_lexicon_is_ibm_model_1(monkeypatch):
    """The first round of the three-sentence example in Koehn's textbook, chapter 4."""
    monkeypatch.setattr("graftmt.lifelong.gloss._ALIGNMENT_ROUNDS", 1)
    sentences = np.array([[0, 1], [0, 2], [3, 2]])
    entries = lexicon(sentences, sentences, 4)
    assert entries["source"][entries["target"] == 0].tolist() == [0, 1, 2]
    assert entries["chances"][entries["target"] == 0].tolist() == [0.5, 0.25, 0.25]


def test_recall_restores_the_old_frequencies_with_the_fewest_swaps():
    text = np.repeat(np.arange(3, dtype=np.int32), [6000, 3000, 1000])
    disguise = by_recall(np.array([6, 3, 1, 0]), np.array([3, 3, 2, 2]))
    recalled = disguise(text, np.random.default_rng(0))
    np.testing.assert_allclose(np.bincount(recalled) / 10_000, [0.3, 0.3, 0.2, 0.2], atol=0.015)
    assert (recalled == text)[6000:].all()


def test_an_imported_language_is_ranked_in_its_segmenters_order(t5_small):
    first = ranked_rows(t5_small.vocabulary, EN_DE)[:6]
    assert t5_small.vocabulary.spelling(first) == ["▁", "X", ".", ",", "s", "▁the"]
