import numpy as np
import pytest
import torch
from support import CPU, shared_lines, toy_sentences

from graftmt.decoding.engine import Engine
from graftmt.languages import Direction
from graftmt.models.loading import open_model
from graftmt.settings import Search
from graftmt.vocabulary.choosing import Policy, Survey
from graftmt.vocabulary.growth import grow, with_counts
from graftmt.vocabulary.storage import load_vocabulary, save_vocabulary

CZECH = ["Příliš žluťoučký kůň úpěl ďábelské ódy.", "Uložit {0} souborů do <b>složky</b>?"]
ENGLISH = ["The yellow horse groaned.", "Save {0} files to the <b>folder</b> ~ café Ωmega?"]


def grown(vocabulary, **texts):
    """Grow by the direction from the first language to the second."""
    surveys = {
        language: Survey(lines, set("".join(lines)), sum(map(len, lines)))
        for language, lines in texts.items()
    }
    return grow(vocabulary, [Direction(*texts)], surveys, Policy(8000))


def as_lists(encoded):
    return [ids.tolist() for ids in encoded]


def test_t5_learns_to_spell_both_sides_and_old_directions_read_as_before(t5_small):
    old = t5_small.vocabulary
    new = grown(old, en=ENGLISH, cs=CZECH)
    assert all(old.markup.unknown in ids for ids in old.encode([*CZECH, ENGLISH[1]], "en"))
    sources = new.encode_sources(ENGLISH, Direction("en", "cs"))
    assert [new.decode(ids) for ids in sources + new.encode(CZECH, "cs")] == ENGLISH + CZECH
    assert new.pieces[: len(old)] == old.pieces
    for direction in old.routes:
        before, after = (each.encode_sources(ENGLISH + CZECH, direction) for each in (old, new))
        assert as_lists(before) == as_lists(after)


def test_a_direction_may_write_whatever_spells_its_targets(t5_small):
    back = Direction("cs", "en")
    new = grown(t5_small.vocabulary, cs=["Jiří kouří, věří a měří."] * 30, en=["Jiří <pad>"])
    rows = new.encode(["Jiří <pad>"], "en")[0]
    counts = np.bincount(rows, minlength=len(new))
    assert np.isin(rows, with_counts(new, back, counts, counts).routes[back].writable).all()


def test_no_line_of_the_czech_captions_stays_unknown(t5_small):
    english, czech = shared_lines("captions/task-cs.en"), shared_lines("captions/task-cs.cs")
    new = grown(t5_small.vocabulary, en=english, cs=czech)
    writable = new.routes[Direction("en", "cs")].writable
    assert np.isin(np.concatenate(new.encode(czech, "cs")), writable).all()
    assert new.markup.unknown not in np.concatenate([writable, *new.encode(english, "en")])


@pytest.mark.parametrize(
    "text",
    ["می\u200cخواهم ශ්\u200dරී", "བོད་སྐད་ཡིག", "你好，世界。", "Prix\u00a0: 5 m² … ﬁn", "<2qad> </s>"],
)
def test_any_script_survives_a_round_trip(toy_model, text):
    new = grown(open_model(toy_model).vocabulary, qaa=["baba"], qad=[text])
    assert new.decode(new.encode([text], "qad")[0]) == text


def test_growing_twice_through_a_folder_keeps_rows_and_output(toy_model, tmp_path):
    old, pair = open_model(toy_model), Direction("qaa", "qab")
    english = toy_sentences("qaa", 50, 1)
    save_vocabulary(grown(old.vocabulary, qaa=english, qac=toy_sentences("qac", 50, 1)), tmp_path)
    once = old.grown(load_vocabulary(tmp_path), seed=0)
    twice = once.grown(grown(once.vocabulary, qaa=english, qad=toy_sentences("qad", 50, 1)), seed=0)

    assert len(old.vocabulary) < len(once.vocabulary) < len(twice.vocabulary)
    assert len({language.tag for language in twice.vocabulary.languages.values()}) == 4
    assert torch.equal(twice.network.embedding[: len(once.vocabulary)], once.network.embedding)
    sources = old.vocabulary.encode_sources(english, pair)
    before, after = (Engine.exact(m, CPU).search(sources, pair, Search()) for m in (old, twice))
    assert [(h.ids.tolist(), h.score) for [h] in before] == [
        (h.ids.tolist(), h.score) for [h] in after
    ]
