"""What a run of `add` will cost, from a few of its steps on this very machine."""

import sys
import time
from dataclasses import dataclass, replace
from statistics import fmean

import torch

from graftmt.lifelong.graft import Graft
from graftmt.lifelong.retention import References
from graftmt.settings import Budget
from graftmt.training.loop import Run

_TRIAL_STEPS, _TRIAL_PAIRS = 4, 48
_USUAL_EPOCHS = 10  # Where no budget says.


@dataclass(frozen=True)
class Forecast:
    method: str
    steps: int
    guessed: bool  # With no budget, dev decides the steps.
    seconds_per_step: float
    seconds: float  # For the whole command.
    memory: int  # The host's peak, in bytes.
    gpu_memory: int | None


def forecast(graft: Graft, run: Run, references: References) -> Forecast:
    """Runs all of `add` but for most of its steps and dev pairs, and scales those parts up."""
    budget, tasks, laps = run.budget, graft.request.tasks, run.laps
    whole = {task.direction: task.dev for task in tasks} | dict(references)
    few = {
        direction: pairs[:: -(-len(pairs) // _TRIAL_PAIRS)] for direction, pairs in whole.items()
    }
    graft.run(replace(run, budget=Budget(steps=_TRIAL_STEPS)), few)
    trial = time.monotonic() - run.began

    trainings = len(laps["epoch"])  # Two, with a reverse model.
    updates = sorted(laps["update"])[:-trainings]  # The first also warms the device up.
    replay = fmean(laps["replayed batch"] or [0]) * fmean(laps["lessons"])
    step = fmean(updates) + replay + fmean(laps["check"]) / fmean(laps["between checks"])
    steps = budget.steps or round(_USUAL_EPOCHS * fmean(laps["epoch"]))
    if budget.minutes:
        left = (60 * budget.minutes - sum(laps["preparation"])) / trainings
        steps = min(max(round(left / step), 1), budget.steps or sys.maxsize)
    share = sum(map(len, few.values())) / sum(map(len, whole.values()))
    seconds = (
        trial + (steps - _TRIAL_STEPS) * step * trainings + sum(laps["scoring"]) * (1 / share - 1)
    )
    gpu = torch.cuda.max_memory_reserved(run.device) if run.device.type == "cuda" else None
    guessed = budget == Budget()
    return Forecast(
        graft.method, steps, guessed, round(step, 3), round(seconds), _peak_memory(), gpu
    )


def _peak_memory() -> int:
    import resource  # Windows has none, and only a dry run needs it.

    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (
        1 if sys.platform == "darwin" else 1024
    )
