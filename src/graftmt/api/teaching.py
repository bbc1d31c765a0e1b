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
from graftmt.lifelong.choice import settle_method
from graftmt.lifelong.distill import bridges
from graftmt.lifelong.graft import Graft
from graftmt.lifelong.methods import METHODS
from graftmt.lifelong.request import Request
from graftmt.models.folder import save_model
from graftmt.models.loading import open_model
from graftmt.network.architecture import PRESETS
from graftmt.network.devices import pick_device
from graftmt.progress import say
from graftmt.settings import (
    EWC_STRENGTH,
    Budget,
    MethodName,
    Search,
    Size,
    Tuning,
    check_choice,
    check_positive,
)
from graftmt.training.loop import Run, Watch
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
    reverse: bool = False,
    fisher: bool = False,
    merges: int | None = None,
    rate: float = 1.0,
    minutes: float | None = None,
    steps: int | None = None,
    seed: int = 1,
    device: str | None = None,
    watch: Watch | None = None,
) -> Path:
    """Train a new model on `data`, such as `"en:de=corpus.tsv"`, and give its folder.

    `size` is tiny on a CPU and small on a GPU. Called again with the same arguments, it resumes.
    At each dev check, `watch` is given the step and a translator on the weights in training.
    """
    budget, tuning = Budget(minutes, steps), Tuning(rate, merges)
    where, folder = pick_device(device), _folder(out)
    size = size or ("tiny" if where.type == "cpu" else "small")
    check_choice("--size", size, Size)
    corpora, dev_corpora = by_direction(data), by_direction(dev)
    job: Job = {
        "command": "train",
        "size": size,
        "reverse": reverse,
        "fisher": fisher,
        **_job(corpora, dev_corpora, budget, tuning, seed),
    }
    if not is_finished(folder, job):
        tasks = make_tasks(corpora, _references(dev_corpora, corpora))
        with open_workspace(folder, job) as workspace:
            run = Run(job, budget, seed, where, workspace, tuning, watch)
            model = train_from_scratch(tasks, PRESETS[size], run, reverse, fisher)
            workspace.publish(partial(save_model, model))
    say(f"The model is in {out}.")
    return folder


def add(
    model: str | Path,
    data: Specs,
    out: str | Path,
    *,
    method: MethodName = "auto",
    dev: Specs = (),
    text: Specs = (),
    teacher_beam: int | None = None,
    k_best: int | None = None,
    ewc_strength: float | None = None,
    merges: int | None = None,
    rate: float = 1.0,
    minutes: float | None = None,
    steps: int | None = None,
    seed: int = 1,
    device: str | None = None,
    watch: Watch | None = None,
) -> Report:
    """Write to `out` a copy of `model` that has learned the directions of `data`.

    Gives the retention report: look at its `damaged`. Called again with the same arguments, it
    resumes. `watch` is as in `train`.
    """
    budget, tuning = Budget(minutes, steps), Tuning(rate, merges)
    where, folder = pick_device(device), _folder(out)
    check_choice("--method", method, MethodName)
    _check_options(method, teacher_beam=teacher_beam, k_best=k_best, ewc_strength=ewc_strength)
    k_best = k_best or 1
    search = Search(teacher_beam or max(Search.beam, k_best), k_best)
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
        "asked_method": method,
        "teacher": {"beam": teacher_beam, "k_best": k_best},
        "ewc_strength": ewc_strength,
        "text": [f"{each.language}={fingerprint([each.path])}" for each in texts],
        **_job(corpora, dev_corpora, budget, tuning, seed),
    }
    if not is_finished(folder, job):
        bridged = bridges(base.directions, list(corpora)) if method in ("auto", "distill") else {}
        references = _references(dev_corpora, [*base.directions, *corpora, *bridged])
        request = Request(base, make_tasks(corpora, references), texts)
        job["method"] = method = settle_method(request, method, references, where)
        graft = Graft(request, method, search, ewc_strength or EWC_STRENGTH)
        with open_workspace(folder, job) as workspace:
            run = Run(job, budget, seed, where, workspace, tuning, watch)
            student, report = graft.run(run, references)
            workspace.publish(partial(save_model, student), report.save)
    say(f"The model is in {out}.")
    stored = Report.load(folder)
    if stored is None:
        raise GraftError(f"{out} has lost its report. Delete the folder to make the model again.")
    return stored


def _folder(path: str | Path) -> Path:
    return Path(path).expanduser().resolve()


def _job(data: _Corpora, dev: _Corpora, budget: Budget, tuning: Tuning, seed: int) -> Job:
    if not data:
        raise GraftError("There is nothing to learn from. Give --data SOURCE:TARGET=PATH.")

    def fingerprints(corpora: _Corpora) -> dict[str, str]:
        return {
            str(direction): fingerprint(path for corpus in each for path in corpus.paths)
            for direction, each in corpora.items()
        }

    settings = {**asdict(budget), **asdict(tuning), "seed": seed}
    return {"data": fingerprints(data), "dev": fingerprints(dev), **settings}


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


def _check_options(method: MethodName, **given: float | None) -> None:
    """Refuse an option that the method would ignore."""
    for name, value in given.items():
        option = f"--{name.replace('_', '-')}"
        check_positive(option, value)
        takers = [each for each in METHODS if option in METHODS[each].options]
        if value is not None and method not in takers:
            raise GraftError(
                f"{method} takes no {option}. Leave it out, or use --method {' or '.join(takers)}."
            )
