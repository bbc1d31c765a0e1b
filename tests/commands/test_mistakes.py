"""Each mistake exits 2 with its cause and remedy, before any long work, and overwrites nothing."""

import json
import shutil

import pytest
from support import contents, run, toy_corpus, write_lines

from graftmt.training.loop import Trainer

MISTAKES = {
    "train --data qaa:qab=uneven --out new": ["12", "11"],
    "train --data qaa:qab=empty.tsv --out new": ["empty.tsv", "Give a corpus"],
    "train --data qaa:qab=few.tsv --out new": ["too few different", "at least 10"],
    "train --data qaa:qab=long.tsv --out new": ["longer than 256", "Split"],
    "train --data qaa:german=few.tsv --out new": ["'german'", "Write de"],
    "train --data qaa:qab=absent --out new": ["absent"],
    "train --data {new} --dev qaa:qab=few.tsv --out new": ["--dev names qaa:qab", "qaa:qac"],
    "train --data {new} --out taken": ["holds something else", "new or empty"],
    "train --data {new} --out few.tsv": ["holds something else"],
    "train --data {new} --out few.tsv/model": ["Cannot write"],
    "train --data {new} --out other": ["other.partial holds something else"],
    "train --data {new} --out model": ["another model", "never overwritten"],
    "train --data {new} --out new --minutes 0": ["--minutes", "above 0"],
    "train --data {new} --out new --device tpu": ["no device 'tpu'", "--device cpu"],
    "add ./absent --data {new} --out new": ["no folder ./absent", "Check the path"],
    "add taken --data {new} --out new": ["not a model's folder"],
    "add model --data {new} --out model": ["never writes into", "new folder"],
    "add model --data {new} --out model/inside": ["never writes into"],
    "add model --data {new} --out taken": ["holds something else"],
    "add model --data {new} --method ewc --out new": ["holds none", "train --fisher"],
    "add model --data {back} --method reverse-teacher --out new": ["qab:qaa", "train --reverse"],
    "add model --data {new} --method reverse-teacher --out new": ["no qab side"],
    "add model --data {back} --method multi-distill --out new": ["no qaa side"],
    "add model --data {apart} --method distill --out new": ["--text qaa=PATH", "adapter"],
    "add model --data {new} --ewc-strength 2 --out new": ["--method ewc"],
    "add model --data {new} --method pseudo-input --teacher-beam 0 --out new": ["above 0"],
    "add model --data {new} --rate 0 --out new": ["--rate", "above 0"],
    "experiment absent.toml --data-dir . --out new": ["absent.toml"],
    "add model --data qaa:qac=uneven --out new": ["12", "11"],
    "add model --data {new} --text qad=few.tsv --out new": ["starts from qad", "--text in qaa"],
    "add model --data {new} --k-best 2 --out new": ["--method multi-distill"],
    "cascade model model --out new": ["do not meet", "into qab", "from qaa"],
    "cascade onward model --via qab --data {new} --out new": ["do not meet in qab", "into qac"],
    "cascade model onward --via qad --out new": ["do not meet in qad"],
    "cascade model onward --data {old} --out new": ["cannot translate qaa:qab", "ends in qac"],
    "cascade model onward --data {new} --data {back} --out new": ["cannot translate qac:qab"],
    "cascade model onward --data {new} --dev {old} --out new": ["--dev names qaa:qab"],
    "cascade model onward --method soft --out new": ["nothing to learn from", "--data"],
    "cascade model onward --steps 5 --out new": ["plain pivot is not trained"],
    "cascade model onward --data {new} --method joint --alpha 2 --out new": ["takes no --alpha"],
    "cascade model onward --data {new} --pivot-weight -1 --out new": ["0 or more"],
    "cascade model onward --out onward/inside": ["never writes into onward"],
    "cascade joined onward --out new": ["is a cascade", "--teacher joined --text qaa=PATH"],
    "add joined --data {back} --out new": ["is a cascade", "Distil"],
    "add model --teacher joined --text qaa=few.tsv --method ewc --out new": ["holds none"],
    "train --out new": ["nothing to learn from"],
    "train --teacher joined --out new": ["--text qaa=PATH"],
    "train --data {new} --text qad=few.tsv --out new": ["will not know qad", "qaa or qac"],
    "train --data {apart} --vocabulary model --out new": ["no pieces to lend"],
    "train --data {new} --data {old} --transfer step-wise --out new": ["cannot chain"],
    "translate model --show-pivot few.tsv": ["is no cascade"],
    "translate joined --pivots 3 --pivot-beam 2 few.tsv": ["--pivots is 3", "1 to 2"],
    "translate joined --alpha 0 few.tsv": ["--alpha", "above 0"],
    "translate model --pair qaa:qac few.tsv": ["does not translate qaa:qac", "are qaa:qab"],
    "translate model --pair qaa-qab few.tsv": ["not a direction", "en:de"],
    "translate model absent.txt": ["absent.txt"],
    "add model --data {new} --text qaa=huge.txt --out new": ["huge.txt", "a line of its own"],
    "add model --data {new} --text qaa=empty.tsv --out new": ["empty.tsv holds no text"],
    "train --data {old} --dev qaa:qab=long.tsv --out new": ["dev pair is longer than 256"],
    "translate model --beam 2 --n-best 3 few.tsv": ["widen the beam"],
    "evaluate model --data qab:qaa=few.tsv": ["does not translate qab:qaa"],
    "info truncated": ["damaged or incomplete", "again"],
    "info newer": ["format version 99", "Upgrade"],
    "info bert": ["type 'bert'", "t5"],
}


@pytest.fixture(scope="module")
def place(toy_model, onward_model, tmp_path_factory):
    folder = tmp_path_factory.mktemp("mistakes")
    for name in "model", "truncated", "newer":
        shutil.copytree(toy_model, folder / name)
    shutil.copytree(onward_model, folder / "onward")
    run("cascade", toy_model, onward_model, "--out", folder / "joined")
    (folder / "truncated/weights.safetensors").write_bytes(b"\x10" * 20)
    (folder / "newer/graftmt.json").write_text(json.dumps({"format_version": 99}))
    for name in "taken", "other.partial", "bert":
        (folder / name).mkdir()
        write_lines(folder / name / "notes.txt", ["precious"])
    (folder / "bert/config.json").write_text(json.dumps({"model_type": "bert"}))
    for language, count in ("qaa", 12), ("qab", 11), ("qac", 11):
        write_lines(folder / f"uneven.{language}", map(str, range(count)))
    write_lines(folder / "empty.tsv", [])
    write_lines(folder / "few.tsv", ["baba\tkaka", "dada\tlala"] * 20)
    write_lines(folder / "long.tsv", [f"{n} {'b ' * 300}\t{n} {'k ' * 300}" for n in range(20)])
    write_lines(folder / "huge.txt", ["baba " * 2000])
    pairs = {"old": "qaa:qab", "new": "qaa:qac", "back": "qac:qab", "apart": "qac:qad"}
    return folder, {name: toy_corpus(folder, pair, 50) for name, pair in pairs.items()}


@pytest.mark.parametrize("command", MISTAKES)
def test_mistake(command, place, monkeypatch):
    folder, corpora = place
    monkeypatch.chdir(folder)
    monkeypatch.delattr(Trainer, "train")
    before = contents(folder)
    outcome = run(*(word.format(**corpora) for word in command.split()))
    assert (outcome.code, outcome.out) == (2, "")
    for phrase in MISTAKES[command]:
        assert phrase in outcome.err
    assert contents(folder) == before
    assert not any((folder / name).exists() for name in ("new", "new.partial"))
