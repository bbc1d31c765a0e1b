"""The functions that make a model: `train` and `add`."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path

from graftmt.api.inputs import Specs, by_direction, known_language, listed
from graftmt.corpus.sources import Corpus, Text, fingerprint
from graftmt.errors import GraftError
from graftmt.evaluation.report import Report
from graftmt.languages import Direction, find_direction
from graftmt.lifelong.graft import Graft
from graftmt.models.folder import save_model
from graftmt.models.loading import open_model
from graftmt.network.architecture import PRESETS
from graftmt.network.devices import pick_device
from graftmt.progress import say
from graftmt.settings import Budget, MethodName, Search, Size, check_choice
from graftmt.training.loop import Run
from graftmt.training.scratch import train_from_scratch
from graftmt.training.tasks import Pair, make_tasks, usable_pairs
from graftmt.training.workspace import Job, is_finished, open_workspace

_Corpora = Mapping[Direction, Sequence[Corpus]]


def train(
    data: Specs,
    out: str | Path,
    *,
    size: Size | None = None,
    dev: Specs = (),
    minutes: float | None = None,
    steps: int | None = None,
    seed: int = 1,
    device: str | None = None,
) -> Path:
    """Train a new model on `data`, such as `"en:de=corpus.tsv"`, and give its folder.

    `size` is tiny on a CPU and small on a GPU. Called again with the same arguments, it resumes.
    """
    budget, where, folder = Budget(minutes, steps), pick_device(device), _folder(out)
    size = size or ("tiny" if where.type == "cpu" else "small")
    check_choice("--size", size, Size)
    corpora, dev_corpora = by_direction(data), by_direction(dev)
    job = {"command": "train", "size": size, **_job(corpora, dev_corpora, budget, seed)}
    if not is_finished(folder, job):
        tasks = make_tasks(corpora, _references(dev_corpora, corpora))
        with open_workspace(folder, job) as workspace:
            run = Run(job, budget, seed, where, workspace)
            model = train_from_scratch(tasks, PRESETS[size], run)
            workspace.publish(partial(save_model, model))
    say(f"The model is in {out}.")
    return folder


def add(
    model: str | Path,
    data: Specs,
    out: str | Path,
    *,
    method: MethodName = "distill",
    dev: Specs = (),
    text: Specs = (),
    teacher_beam: int | None = None,
    k_best: int | None = None,
    minutes: float | None = None,
    steps: int | None = None,
    seed: int = 1,
    device: str | None = None,
) -> Report:
    """Write to `out` a copy of `model` that has learned the directions of `data`.

    Gives the retention report: look at its `damaged`. Called again with the same arguments, it
    resumes.
    """
    budget, where, folder = Budget(minutes, steps), pick_device(device), _folder(out)
    check_choice("--method", method, MethodName)
    search = _teacher_search(method, teacher_beam, k_best)
    if folder.is_relative_to(_folder(model)):
        raise GraftError(f"add never writes into {model}. Give --out a new folder outside it.")
    base = open_model(model)
    languages = base.vocabulary.languages
    corpora, dev_corpora = by_direction(data, base.directions), by_direction(dev, base.directions)
    texts = [
        replace(each, language=known_language(each.language, languages))
        for each in map(Text.parse, listed(text))
    ]
    job = {
        "command": "add",
        "model": base.fingerprint(),
        "method": method,
        "teacher": {"beam": search.beam, "k_best": search.n_best},
        "text": [f"{each.language}={fingerprint([each.path])}" for each in texts],
        **_job(corpora, dev_corpora, budget, seed),
    }
    if not is_finished(folder, job):
        references = _references(dev_corpora, [*base.directions, *corpora])
        graft = Graft(base, make_tasks(corpora, references), references, texts, method, search)
        with open_workspace(folder, job) as workspace:
            student, report = graft.run(Run(job, budget, seed, where, workspace))
            workspace.publish(partial(save_model, student), report.save)
    say(f"The model is in {out}.")
    stored = Report.load(folder)
    if stored is None:
        raise GraftError(f"{out} has lost its report. Delete the folder to make the model again.")
    return stored


def _folder(path: str | Path) -> Path:
    return Path(path).expanduser().resolve()


def _job(data: _Corpora, dev: _Corpora, budget: Budget, seed: int) -> Job:
    if not data:
        raise GraftError("There is nothing to learn from. Give --data SOURCE:TARGET=PATH.")

    def fingerprints(corpora: _Corpora) -> dict[str, str]:
        return {
            str(direction): fingerprint(path for corpus in each for path in corpus.paths)
            for direction, each in corpora.items()
        }

    return {"data": fingerprints(data), "dev": fingerprints(dev), **asdict(budget), "seed": seed}


def _references(dev: _Corpora, directions: Collection[Direction]) -> dict[Direction, list[Pair]]:
    references: dict[Direction, list[Pair]] = {}
    for wanted, corpora in dev.items():
        try:
            direction = find_direction(wanted, directions)
        except GraftError as error:
            raise GraftError(
                f"--dev names {wanted}, which the model will not translate. "
                f"Name one of {', '.join(map(str, directions))}."
            ) from error
        references.setdefault(direction, []).extend(usable_pairs(corpora))
    return references


def _teacher_search(method: MethodName, beam: int | None, k_best: int | None) -> Search:
    if method != "multi-distill":
        if beam is not None or k_best is not None:
            raise GraftError(
                f"{method} takes no --teacher-beam or --k-best. "
                "Leave them out, or use --method multi-distill."
            )
        return Search(beam=1)
    k_best = 1 if k_best is None else k_best
    return Search(max(Search.beam, k_best) if beam is None else beam, k_best)
