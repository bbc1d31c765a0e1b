"""What is still to do, given what `--out` holds, and in which order."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from graftmt.experiments.plan import Plan
from graftmt.experiments.stages import Measure, Stage
from graftmt.experiments.store import Store

_STEPS_WITHOUT_BUDGET = 10_000  # A guess, which only orders the jobs.


@dataclass
class Job:
    """Train a stage unless its model is there, and take its missing measures."""

    stage: Stage
    curves: bool = False
    measures: dict[str, Measure] = field(default_factory=dict)
    after: list[str] = field(default_factory=list)  # The keys of the jobs that make its inputs.
    chain_cost: int = 0  # Its own, and that of the longest chain of jobs that wait for it.


def missing_jobs(plans: Iterable[Plan], store: Store) -> list[Job]:
    """Longest chain first, which also puts each job before those that wait for it."""
    every: dict[str, Job] = {}
    for plan in plans:
        for trial in plan.trials:
            for stage in trial.stages:
                every.setdefault(stage.key, Job(stage)).curves |= plan.recipe.curves
            for measure in trial.measures:
                if not store.result(measure).exists():
                    every[measure.stage.key].measures[measure.key] = measure
    jobs = []
    for job in reversed(every.values()):  # Children come before their parents.
        stage = job.stage
        if not (job.measures or job.chain_cost) and store.record(stage).exists():
            continue
        jobs.append(job)
        if store.has_model(stage):
            continue
        job.chain_cost += stage.arguments.get("steps", _STEPS_WITHOUT_BUDGET) * _directions(stage)
        for needed in (every[each.key] for each in stage.inputs if not store.has_model(each)):
            job.after.append(needed.stage.key)
            needed.chain_cost = max(needed.chain_cost, job.chain_cost)
    jobs.reverse()  # Equals keep the order of the recipe.
    return sorted(jobs, key=lambda job: -job.chain_cost)


def _directions(stage: Stage) -> int:
    """Old ones count too, since most methods rehearse them."""
    return max(sum(len(each.data) for each in stage.lineage), 1)
