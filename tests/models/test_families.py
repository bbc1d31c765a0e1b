"""Each family's import, against transformers."""

import json
import os
import shutil
from dataclasses import replace

import numpy as np
import pytest
import replicas
import torch
from replicas import FAMILIES, sentences
from safetensors.torch import load_file
from support import CPU, SHARED, forced_logits, relative_error, run, shared_lines, their_logits
from transformers import MT5ForConditionalGeneration

from graftmt.decoding.cascade import engine_for
from graftmt.decoding.engine import Engine
from graftmt.decoding.translator import Translator
from graftmt.errors import GraftError
from graftmt.languages import Direction
from graftmt.lifelong.spelling import spellings
from graftmt.models.cascade import Cascade, Leg
from graftmt.models.folder import save_model
from graftmt.models.loading import open_model
from graftmt.settings import Search
from graftmt.vocabulary.choosing import Policy, Survey
from graftmt.vocabulary.growth import grow

FLORES = ["en", "de", "fr", "ro", "zh", "ja", "fi", "tr", "lv", "ug", "mn", "bo"]
LINES = [*sentences("en", 6, 5), "baba  ＤＡＤＡ… ཀཁ x", " ".join(sentences("en", 9, 6))]
REAL = {"opus-mt-en-mg": "marian", "opus-mt-tc-big-fr-en": "marian", "m2m100_418M": "m2m"}
EN_DE = Direction("en", "de")


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    folder = tmp_path_factory.mktemp("replicas")
    return {family: replicas.build(family, folder / family) for family in FAMILIES}


@pytest.fixture(scope="module", params=[*FAMILIES, *REAL])
def case(request, built, tmp_path_factory):
    """A replica, its import, and the direction that `Replica` asks for."""
    if request.param in REAL:
        shared_lines("flores/dev.en")
        folder = tmp_path_factory.mktemp("real") / "model"
        replica = replicas.shrunk(
            REAL[request.param], SHARED / "checkpoints" / request.param, folder
        )
    else:
        replica = built[request.param]
    model = open_model(replica.folder)
    return replica, model, EN_DE if EN_DE in model.vocabulary.routes else model.directions[0]


def inputs(model, lines, direction=EN_DE):
    encoded = model.vocabulary.encode_sources(lines, direction)
    return [ids.tolist() for ids in model.vocabulary.encoder_inputs(encoded, direction)]


def grown(model, policy=None, **texts):
    surveys = {tag: Survey(x, set("".join(x)), sum(map(len, x))) for tag, x in texts.items()}
    vocabulary = grow(model.vocabulary, [Direction(*texts)], surveys, policy or Policy(30_000))
    return model.grown(vocabulary, seed=0)


def test_ids_are_the_stock_tokenizers(case):
    replica, model, direction = case
    lines = [" ".join(line.split()) for line in LINES]
    assert inputs(model, lines, direction) == replica.inputs(lines).input_ids
    targets, vocabulary = sentences("de", 3, 0), model.vocabulary
    forced = vocabulary.decoder_inputs(vocabulary.encode(targets, direction.target), direction)
    assert [[*ids[1:], vocabulary.markup.end] for ids in forced] == replica.labels(targets)


def test_ids_are_the_stock_tokenizers_in_twelve_languages(case, tmp_path):
    replica, model, direction = case
    lines = [line for language in FLORES for line in shared_lines(f"flores/dev.{language}")[::8]]
    if len(model.vocabulary) < 1_000:  # A toy tokenizer would know none of it.
        replica = replicas.build(replica.family, tmp_path / "model", lines[::3])
        model = open_model(replica.folder)
    lines = [" ".join(line.split()) for line in lines]
    assert inputs(model, lines, direction) == replica.inputs(lines).input_ids


def test_logits_match_transformers(case):
    replica, model, direction = case
    sources = [np.array(ids, np.int32) for ids in inputs(model, LINES, direction)]
    targets = model.vocabulary.encode(LINES[::-1], direction.target)
    targets = model.vocabulary.decoder_inputs(targets, direction)
    theirs = their_logits(replica.model(), sources, targets)
    assert relative_error(forced_logits(model, sources, targets), theirs) < 1e-4


def test_greedy_output_and_its_score_are_transformers(case):
    replica, model, direction = case
    engine, vocabulary = Engine.exact(model, CPU), model.vocabulary
    sources = vocabulary.encode_sources(LINES[:6], direction)
    found = [best for (best,) in engine.search(sources, direction, Search(beam=1))]
    assert [best.ids[:16].tolist() for best in found] == replica.greedy(LINES[:6], 16)

    chances = engine.predict(sources, [best.ids for best in found], direction, 1).probabilities
    count = len(found[0].ids) + (not found[0].cut)
    assert np.log(chances[:count]).mean() == pytest.approx(found[0].score, abs=1e-4)


@pytest.mark.parametrize("family", FAMILIES)
def test_growth_keeps_every_old_row_and_translation(built, family, tmp_path):
    model = open_model(built[family].folder)
    before = Translator(Engine.exact(model, CPU)).translate(LINES, "en:de")
    model = grown(model, en=["baba"], de=["kaka"])  # ASCII, which every direction may copy.
    for start, count in (0, 1), (1, 7), (8, 1000):
        text = ["".join(chr(0x4E00 + n) for n in range(start, start + count))]
        larger = grown(model, fr=["papa"], de=text)
        assert len(larger.vocabulary) - len(model.vocabulary) >= count
        save_model(larger, tmp_path / str(count))
        old, model = model, open_model(tmp_path / str(count))
        assert model.vocabulary.pieces[: len(old.vocabulary)] == old.vocabulary.pieces
        for name, weight in old.network.state_dict().items():
            assert torch.equal(model.network.state_dict()[name][: len(weight)], weight)
        assert len(model.directions) == len({*old.directions, Direction("fr", "de")})
    untouched = grown(open_model(built[family].folder), en=LINES, cs=sentences("cs", 50, 0))
    assert Translator(Engine.exact(untouched, CPU)).translate(LINES, "en:de") == before


@pytest.mark.parametrize("pieces", ["keep", "learn"])
def test_any_script_survives_growth(case, pieces):
    _, model, direction = case
    joiners = ["می\u200cخواهم ශ්\u200dරී", "10\u00a0km！"]
    for language in "ug", "bo", "mn", "zh", "ja":
        lines = [" ".join(x.split()) for x in shared_lines(f"flores/dev.{language}")[:40]] + joiners
        surveys = {
            direction.source: Survey(["a"], {"a"}, 1),
            language: Survey(lines, set("".join(lines)), 4000),
        }
        wanted = Direction(direction.source, language)
        vocabulary = grow(model.vocabulary, [wanted], surveys, Policy(30_000, pieces=pieces))
        encoded = vocabulary.encode(lines, language)
        assert np.isin(np.concatenate(encoded), vocabulary.routes[wanted].writable).all()
        assert [vocabulary.decode(ids.tolist()) for ids in encoded] == lines
        if len(model.vocabulary) > 1_000:  # Each of these takes a second.
            break


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (sentences("de", 300, 1), "kept"),
        ([f"{line} ß" for line in sentences("de", 300, 1)], "extended"),
        (sentences("cs", 300, 1), "learned"),
    ],
)
def test_a_new_language_keeps_the_models_pieces_where_they_will_do(built, text, expected):
    class Task:
        direction = Direction("en", "qaa")

        def pairs(self):
            return (("baba", line) for line in text)

    model = open_model(built["nllb"].folder)
    _, spelling = spellings(
        model.vocabulary, grown(model, en=["baba"], qaa=text).vocabulary, [Task()]
    )
    assert spelling.pieces == expected
    assert ("ß" in spelling.unknown[0], spelling.unknown[1]) == (expected == "extended", {})


def test_a_new_tag_starts_from_its_related_languages(built):
    model = open_model(built["nllb"].folder)
    vocabulary = grown(model, en=["baba"], qaa=sentences("cs", 50, 0)).vocabulary
    table = model.grown(vocabulary, 0, {"qaa": "sk"}).network.embedding.detach()
    nearest = (table[:-1] - table[vocabulary.languages["qaa"].tag[0]]).norm(dim=1).argsort()[1]
    assert vocabulary.pieces[nearest] == "slk_Latn"


@pytest.mark.parametrize(
    ("family", "pair", "pieces"),
    [
        ("nllb", "ar:pt-BR", ["arb_Arab", "por_Latn"]),
        ("nllb", "arb_Latn:zho_Hant", None),
        ("nllb", "zh-TW:zh", ["zho_Hant", "zho_Hans"]),
        ("nllb", "khk_Cyrl:fa", ["khk_Cyrl", "pes_Arab"]),
        ("nllb", "ks-Deva:nb", ["kas_Deva", "nob_Latn"]),
        ("nllb", "ko:tw", ["kor_Hang", "twi_Latn"]),
        ("nllb", "kor_Hang:aka_Latn", ["kor_Hang", "aka_Latn"]),
        ("nllb", "no:acm", ["nob_Latn", "acm_Arab"]),
        ("m2m", "__ns__:tl", ["__ns__", "__tl__"]),
        ("mbart", "en_XX:ar_AR", ["en_XX", "ar_AR"]),
        ("mbart", "pt-BR:zh", ["pt_XX", "zh_CN"]),
        ("madlad", "en:<2zh_Hant>", ["<2en>", "<2zh_Hant>"]),
    ],
)
def test_people_may_write_their_own_tags_or_the_familys(built, family, pair, pieces):
    model = open_model(built[family].folder)
    translator, vocabulary = Translator(Engine.exact(model, CPU)), model.vocabulary
    if pieces is None:
        with pytest.raises(GraftError, match="does not translate"):
            translator.direction(pair)
        return
    tags = [vocabulary.languages[language].tag[0] for language in translator.direction(pair)]
    assert [vocabulary.pieces[row] for row in tags] == pieces


def test_every_language_of_a_checkpoint_has_a_tag(built):
    counts = {
        family: len(open_model(each.folder).vocabulary.languages) for family, each in built.items()
    }
    assert counts == {"marian": 2, "m2m": 100, "nllb": 202, "mbart": 52, "madlad": 4}


def copied(built, family, tmp_path, file=None, **changes):
    folder = shutil.copytree(built[family].folder, tmp_path / "copy")
    if file:
        (folder / file).write_text(json.dumps(json.loads((folder / file).read_text()) | changes))
    return folder


def test_a_legacy_nllb_tokenizer_has_the_tag_last(built, tmp_path):
    folder = copied(built, "nllb", tmp_path, "tokenizer_config.json", legacy_behaviour=True)
    ours = inputs(open_model(folder), LINES[:2])
    assert ours == replicas.Replica("nllb", folder).inputs(LINES[:2]).input_ids
    assert ours[0][-2] == 2


def test_a_marian_with_several_targets_is_given_their_tags(built, tmp_path):
    folder = copied(
        built, "marian", tmp_path, "tokenizer_config.json", source_lang="ROMANCE", target_lang="gem"
    )
    table = list(json.loads((folder / "vocab.json").read_text()))
    table[2:5] = ">>deu<<", ">>nld<<", ">>pob<<"
    (folder / "vocab.json").write_text(json.dumps({piece: row for row, piece in enumerate(table)}))
    assert "MODEL@fr:de" in run("translate", folder, "--pair=fr:de").err
    model, theirs = open_model(f"{folder}@fr:de,es:nl"), replicas.Replica("marian", folder)
    assert (
        inputs(model, LINES[:1], Direction("es", "nl"))
        == theirs.inputs([f">>nld<< {LINES[0]}"]).input_ids
    )
    back = inputs(open_model(f"{folder}@de:pt-BR"), LINES[:1], Direction("de", "pt-BR"))
    assert back == theirs.inputs([f">>pob<< {LINES[0]}"]).input_ids
    assert "no tag for sv" in run("info", f"{folder}@fr:sv").err
    assert (
        "no tag by which to tell de from nl"
        in run("info", f"{built['marian'].folder}@en:de,en:nl").err
    )


def test_mt5_has_its_own_head_and_no_rescaling(built, tmp_path):
    folder = copied(built, "madlad", tmp_path, "config.json", model_type="mt5", architectures=None)
    (folder / "tokenizer.json").unlink()  # Like the published one, it has only spiece.model.
    model, ids = open_model(folder), [np.array([9, 30, 1], np.int32)]
    theirs = their_logits(MT5ForConditionalGeneration.from_pretrained(folder), ids, ids)
    assert relative_error(forced_logits(model, ids, ids), theirs) < 1e-4
    assert inputs(model, LINES[:3]) == built["madlad"].inputs(LINES[:3]).input_ids


@pytest.mark.parametrize("family", FAMILIES)
def test_one_hot_soft_embeddings_have_the_scale_and_places_of_plain_ones(built, family):
    first = Leg(open_model(built["m2m"].folder), Direction("fr", "en"))
    vocabulary = first.model.vocabulary
    english = np.unique(np.concatenate(vocabulary.encode(sentences("en", 50, 0), "en")))
    routes = {first.direction: replace(vocabulary.routes[first.direction], writable=english)}
    first = replace(
        first, model=replace(first.model, vocabulary=replace(vocabulary, routes=routes))
    )
    sources, scores = vocabulary.encode(sentences("fr", 3, 0), "fr"), []
    for alpha in None, 1e6, 1.0:
        cascade = Cascade(first, Leg(open_model(built[family].folder), EN_DE), alpha)
        found = engine_for(cascade, CPU, exact=True).search(sources, cascade.direction, Search(2))
        scores.append([best.score for (best,) in found])
    assert scores[0] == pytest.approx(scores[1], abs=1e-5)
    assert scores[0] != scores[2] or family in ("marian", "mbart", "madlad")  # They cut otherwise.


def test_separate_marian_vocabularies_are_refused(built, tmp_path):
    folder = copied(
        built, "marian", tmp_path, "config.json", share_encoder_decoder_embeddings=False
    )
    assert "one vocabulary for its source" in run("info", folder).err


def test_no_network_is_named(monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    assert "needs the network" in run("info", "graftmt-tests/absent").err


def test_pickled_weights_load_unless_they_hold_code(built, tmp_path):
    folder = copied(built, "mbart", tmp_path)
    torch.save(load_file(folder / "model.safetensors"), folder / "pytorch_model.bin")
    (folder / "model.safetensors").unlink()
    assert open_model(folder).fingerprint() == open_model(built["mbart"].folder).fingerprint()

    class Trap:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    torch.save({"weight": Trap()}, folder / "pytorch_model.bin")
    assert "could run code" in run("info", folder).err
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("family", "file"),
    [
        ("marian", "target.spm"),
        ("m2m", "vocab.json"),
        ("nllb", "tokenizer.json"),
        ("mbart", "special_tokens_map.json"),
        ("madlad", "model.safetensors"),
    ],
)
def test_a_missing_file_is_named(built, family, file, tmp_path):
    (copied(built, family, tmp_path) / file).unlink()
    outcome = run("info", tmp_path / "copy")
    assert outcome.code == 2
    assert file in outcome.err and "Copy" in outcome.err


def test_a_misspelt_language_is_answered_with_near_ones(built):
    outcome = run("translate", built["mbart"].folder, "--pair", "en:dz")
    assert outcome.code == 2
    assert "2,652 directions" in outcome.err and "en:de" in outcome.err


def test_an_output_bias_trains_in_bfloat16(built, tmp_path, monkeypatch):
    monkeypatch.setattr("graftmt.training.learner.fast_dtype", lambda _: torch.bfloat16)
    data = replicas.corpus(tmp_path, "en:qad", 40)
    run(
        "add",
        built["marian"].folder,
        "--data",
        data,
        "--method=adapter",
        "--steps=2",
        "--out",
        tmp_path / "out",
    )
    assert open_model(tmp_path / "out").history[-1]["outcome"]["steps"] == 2


def test_add_takes_an_adapter_for_thousands_of_directions(built, tmp_path):
    command = "add", built["nllb"].folder, "--data", replicas.corpus(tmp_path, "en:qad", 100)
    command += "--related=qad=cs", "--steps=6", "--out", tmp_path / "out"
    assert "too many to check" in run(*command, "--method=fine-tune").err
    forecast = run(*command, "--dry-run")
    assert forecast.out.split()[:4] == ["Method", "adapter", "Steps", "6"]
    assert not (tmp_path / "out").exists()
    assert "40,602 others  frozen" in run(*command).out


def test_thousands_of_directions_are_stored_and_shown_briefly(built, tmp_path):
    model = open_model(built["nllb"].folder)
    routes = dict(model.vocabulary.routes)
    del routes[EN_DE]
    save_model(replace(model, vocabulary=replace(model.vocabulary, routes=routes)), tmp_path)
    assert set(open_model(tmp_path).directions) == set(routes)
    assert (tmp_path / "vocabulary.json").stat().st_size < 40_000
    assert "40,602: between any of ace acm-Arab " in run("info", built["nllb"].folder).out
