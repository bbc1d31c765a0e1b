"""`cascade`."""

from dataclasses import asdict, dataclass, replace
from functools import partial
from pathlib import Path

from graftmt.api.inputs import Specs, by_direction
from graftmt.api.material import Material, out_folder
from graftmt.errors import GraftError
from graftmt.evaluation.report import Scores
from graftmt.languages import Direction, language_tag
from graftmt.models.cascade import Cascade, Leg
from graftmt.models.folder import read_manifest, save_cascade
from graftmt.models.loading import open_model
from graftmt.network.devices import pick_device
from graftmt.pivot.end_to_end import Coupling
from graftmt.pivot.legs import find_legs
from graftmt.pivot.tuning import tune
from graftmt.progress import say
from graftmt.settings import Budget, CascadeMethod, Tuning, check_choice
from graftmt.training.loop import Run, Watch
from graftmt.training.workspace import is_finished, open_workspace


@dataclass(frozen=True)
class Verdict:
    """The scores on dev. Unless `gained`, the cascade that was saved is the plain pivot."""

    direction: str
    plain: Scores
    trained: Scores
    gained: bool


def cascade(
    first: str | Path,
    second: str | Path,
    out: str | Path,
    *,
    via: str | None = None,
    data: Specs = (),
    pair: str | None = None,
    method: CascadeMethod | None = None,
    dev: Specs = (),
    alpha: float | None = None,
    pivot_weight: float | None = None,
    target_weight: float | None = None,
    rate: float = 1.0,
    minutes: float | None = None,
    steps: int | None = None,
    seed: int = 1,
    device: str | None = None,
    watch: Watch | None = None,
) -> Verdict | None:
    """Write to `out` a cascade of two models, trained on the source-target pairs of `data`.

    Without `data` it is the plain pivot, and has no verdict. Called again with the same arguments,
    it resumes. `watch` is as in `train`.
    """
    budget, tuning = Budget(minutes, steps), Tuning(rate)
    where, folder = pick_device(device), out_folder(out, first, second)
    corpora, dev_corpora = by_direction(data), by_direction(dev)
    method = method or ("soft" if corpora else "pivot")
    check_choice("--method", method, CascadeMethod)
    coupling = _coupling(
        method, alpha=alpha, pivot_weight=pivot_weight, target_weight=target_weight
    )
    if method == "pivot" and (corpora or dev_corpora or (budget, tuning) != (Budget(), Tuning())):
        raise GraftError(
            "A plain pivot is not trained. To train, give --data SOURCE:TARGET=PATH and leave out "
            "--method pivot. Otherwise leave out --data, --dev, --steps, --minutes and --rate."
        )
    if method != "pivot" and not corpora:
        raise GraftError(f"{method} has nothing to learn from. Give --data SOURCE:TARGET=PATH.")
    plain = _plain(first, second, via, [*corpora, *([Direction.parse(pair)] if pair else [])])
    corpora = {plain.direction: [c for each in corpora.values() for c in each]} if corpora else {}
    given = Material(corpora, dev_corpora)
    job = {
        "command": "cascade",
        "legs": plain.fingerprint(),
        "method": method,
        **(asdict(coupling) if coupling else {}),
        **given.job(budget, tuning, seed),
    }
    if not is_finished(folder, job):
        references = given.references(plain.directions)
        with open_workspace(folder, job) as workspace:
            run = Run(job, budget, seed, where, workspace, tuning, watch)
            tasks = given.tasks(references, run)
            result = (
                tune(plain, tasks[0], coupling, run) if tasks else replace(plain, history=(job,))
            )
            workspace.publish(partial(save_cascade, result))
    say(f"The cascade, {plain.direction} through {plain.via}, is in {out}.")
    if found := read_manifest(folder)["history"][-1].get("verdict"):
        scores = Scores(**found["plain"]), Scores(**found["trained"])
        return Verdict(str(plain.direction), *scores, found["kept"] == "trained")
    return None


def _coupling(method: CascadeMethod, **options: float | None) -> Coupling | None:
    given = {name: value for name, value in options.items() if value is not None}
    if given and method != "soft":
        option = f"--{next(iter(given)).replace('_', '-')}"
        raise GraftError(f"{method} takes no {option}. Leave it out, or use --method soft.")
    return Coupling(**given) if method == "soft" else None


def _plain(
    first: str | Path, second: str | Path, via: str | None, wanted: list[Direction]
) -> Cascade:
    """The untrained cascade, which must serve every direction that is wanted."""
    one = open_model(first)
    other = one if second == first else open_model(second)
    pivot = None if via is None else language_tag(via)
    find = partial(find_legs, one.directions, other.directions, pivot)
    found = set(map(find, wanted)) or {find(None)}
    if len(found) > 1:
        raise GraftError(
            f"A cascade has one direction, but was asked for {', '.join(map(str, wanted))}. "
            "Make one for each."
        )
    there, onward = found.pop()
    return Cascade(Leg(one, there), Leg(other, onward))
