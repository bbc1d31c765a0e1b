"""The functions that make a model: `train` and `add`."""

import time
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import chain
from pathlib import Path
from tempfile import TemporaryDirectory

from graftmt.api.inputs import Specs, known_language, listed
from graftmt.api.material import Material, References, out_folder
from graftmt.corpus.sources import Text
from graftmt.errors import GraftError
from graftmt.evaluation.report import Report
from graftmt.languages import Direction, language_tag, matching_tags
from graftmt.lifelong.choice import settle_method
from graftmt.lifelong.distill import bridges
from graftmt.lifelong.forecast import Forecast, forecast
from graftmt.lifelong.graft import Graft
from graftmt.lifelong.methods import METHODS
from graftmt.lifelong.request import Request
from graftmt.models.folder import save_model
from graftmt.models.loading import open_model, split_name
from graftmt.models.model import Model
from graftmt.network.architecture import PRESETS
from graftmt.network.devices import pick_device
from graftmt.pivot.transfer import chained, transferred
from graftmt.progress import say
from graftmt.settings import (
    EWC_STRENGTH,
    Budget,
    MethodName,
    Pieces,
    Search,
    Size,
    Transfer,
    Tuning,
    check_choice,
    check_positive,
)
from graftmt.training.loop import Run, Watch
from graftmt.training.scratch import Blueprint, train_from_scratch
from graftmt.training.workspace import Job, Workspace, is_finished, open_workspace


def train(
    data: Specs,
    out: str | Path,
    *,
    size: Size | None = None,
    dev: Specs = (),
    text: Specs = (),
    teacher: str | Path | None = None,
    vocabulary: str | Path | None = None,
    transfer: Transfer | None = None,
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

    A `teacher` translates the `text` in its source language into more pairs, and `data` may then be
    empty. Other `text` is for pre-training. `vocabulary` names a model whose pieces are reused.
    `size` is tiny on a CPU and small on a GPU. Called again with the same arguments, it resumes.
    At each dev check, `watch` is given the step and a translator on the weights in training.
    """
    budget, tuning = Budget(minutes, steps), Tuning(rate, merges)
    where, folder = pick_device(device), out_folder(out, vocabulary, teacher)
    size = size or ("tiny" if where.type == "cpu" else "small")
    check_choice("--size", size, Size)
    given = Material.of(data, dev, text, teacher)
    texts = _pretraining_texts(given)
    if transfer is not None:
        _check_transfer(transfer, given.directions, texts, reverse or fisher)
    lender = None if vocabulary is None else _lender(vocabulary, given.directions)
    job: Job = {
        "command": "train",
        "size": size,
        "reverse": reverse,
        "fisher": fisher,
        "transfer": transfer,
        "vocabulary": lender and lender.fingerprint(),
        **given.job(budget, tuning, seed),
    }
    if not is_finished(folder, job):
        references = given.references(given.directions)
        blueprint = Blueprint(PRESETS[size], lender.vocabulary if lender else None, texts)
        with open_workspace(folder, job) as workspace:
            run = Run(job, budget, seed, where, workspace, tuning, watch)
            tasks = given.tasks(references, run)
            if transfer:
                model = transferred(transfer, tasks, blueprint, run)
            else:
                model = train_from_scratch(tasks, blueprint, run, reverse, fisher)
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
    teacher: str | Path | None = None,
    related: Specs = (),
    pieces: Pieces = "auto",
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
    dry_run: bool = False,
) -> Report | Forecast:
    """Write to `out` a copy of `model` that has learned the directions of `data`.

    Gives the retention report: look at its `damaged`. Called again with the same arguments, it
    resumes. `teacher` and `watch` are as in `train`. `related`, such as `"sk=cs"`, starts a new
    language's tag from a known one's. A `dry_run` writes nothing, and gives a forecast instead.
    """
    began, budget, tuning = time.monotonic(), Budget(minutes, steps), Tuning(rate, merges, pieces)
    where, folder = pick_device(device), out_folder(out, model, teacher)
    check_choice("--method", method, MethodName)
    _check_options(method, teacher_beam=teacher_beam, k_best=k_best, ewc_strength=ewc_strength)
    k_best = k_best or 1
    search = Search(teacher_beam or max(Search.beam, k_best), k_best)
    base = open_model(model)
    given = Material.of(data, dev, text, teacher, base.directions)
    kin = _related(related, given.directions, base)
    job = {
        "command": "add",
        "only": list(map(str, split_name(model)[1])),
        "related": kin,
        "model": base.fingerprint(),
        "asked_method": method,
        "teacher_search": {"beam": teacher_beam, "k_best": k_best},
        "ewc_strength": ewc_strength,
        **given.job(budget, tuning, seed),
    }

    def planned(workspace: Workspace) -> tuple[Graft, Run, References]:
        new = given.directions
        bridged = bridges(base.directions, new) if method in ("auto", "distill") else {}
        references = given.references([*base.directions, *new, *bridged])
        run = Run(job, budget, seed, where, workspace, tuning, watch, began)
        if given.tutor and method != "auto":
            settle_method(Request(base, given.outlines(), given.spare_texts), method, (), where)
        request = Request(base, given.tasks(references, run), given.spare_texts)
        chosen = settle_method(request, method, references, where)
        graft = Graft(request, chosen, search, ewc_strength or EWC_STRENGTH, kin)
        return graft, replace(run, job=job | {"method": chosen}), references

    if dry_run and teacher:
        raise GraftError(
            "A dry run would wait for all of the teacher's work. Leave one of them out."
        )
    if dry_run:
        with TemporaryDirectory() as scratch:
            return forecast(*planned(Workspace(Path(scratch), folder)))
    if not is_finished(folder, job):
        with open_workspace(folder, job) as workspace:
            graft, run, references = planned(workspace)
            student, report = graft.run(run, references)
            workspace.publish(partial(save_model, student), report.save)
    say(f"The model is in {out}.")
    stored = Report.load(folder)
    if stored is None:
        raise GraftError(f"{out} has lost its report. Delete the folder to make the model again.")
    return stored


def _related(specs: Specs, taught: Sequence[Direction], base: Model) -> dict[str, str]:
    known, related = base.vocabulary.languages, {}
    newcomers = sorted(set(chain(*taught)) - set(known))
    for spec in listed(specs):
        if spec.count("=") != 1:
            raise GraftError(f"--related is '{spec}'. Write NEW=KNOWN, as in sk=cs.")
        new, old = map(language_tag, spec.split("="))
        new, old = known_language(new, newcomers), known_language(old, known)
        if new not in newcomers or old not in known:
            raise GraftError(
                f"--related {spec} must name a language that is new to the model "
                f"({', '.join(newcomers) or 'there is none'}), and then one that it has."
            )
        related[new] = old
    return related


def _pretraining_texts(given: Material) -> list[Text]:
    languages = sorted(set(chain(*given.directions)))
    if stray := next((text for text in given.spare_texts if text.language not in languages), None):
        raise GraftError(
            f"The model will not know {stray.language}, so {stray.path} is of no use. "
            f"Give --text in {' or '.join(languages)}."
        )
    return given.spare_texts


def _lender(name: str | Path, directions: Sequence[Direction]) -> Model:
    model = open_model(name)
    if not any(matching_tags(tag, model.vocabulary.languages) for tag in chain(*directions)):
        raise GraftError(
            f"{name} has none of the data's languages, and so no pieces to lend. "
            "Leave out --vocabulary, or name another model."
        )
    return model


def _check_transfer(
    kind: Transfer, directions: Sequence[Direction], texts: Sequence[Text], extras: bool
) -> None:
    check_choice("--transfer", kind, Transfer)
    chained(directions)
    if extras:
        raise GraftError(
            "--transfer stores no reverse model or Fisher information. Leave them out."
        )
    if texts and kind != "triangular":
        raise GraftError(f"{kind} takes no --text. Leave it out, or use --transfer triangular.")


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
