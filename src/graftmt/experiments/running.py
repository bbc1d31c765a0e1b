"""`experiment`."""

from collections.abc import Iterable, Sequence
from importlib.util import find_spec
from pathlib import Path

from graftmt.errors import GraftError
from graftmt.experiments.jobs import Job, missing_jobs
from graftmt.experiments.markdown import as_markdown
from graftmt.experiments.pictures import draw, panels
from graftmt.experiments.plan import Plan, make_plan
from graftmt.experiments.pool import run_jobs
from graftmt.experiments.schema import check_distinct
from graftmt.experiments.store import Store, write_file, write_json
from graftmt.experiments.summary import summarise
from graftmt.models.loading import open_model
from graftmt.network.devices import pick_device
from graftmt.progress import say


def experiment(
    recipe: str | Path | Iterable[str | Path],
    data_dir: str | Path,
    out: str | Path,
    *,
    device: str | None = None,
    jobs: int = 1,
) -> str:
    """Run one recipe or several, write their tables to `out`, and give them as Markdown.

    Only what `out` lacks is done, `jobs` stages at a time. With more than one, a script must call
    this under `if __name__ == "__main__"`.
    """
    paths = [Path(each) for each in ([recipe] if isinstance(recipe, str | Path) else recipe)]
    if not paths:
        raise GraftError("There is nothing to run. Name a recipe's file.")
    if jobs < 1:
        raise GraftError(f"--jobs is {jobs}. Give 1 or more.")
    if not (data := Path(data_dir).expanduser().resolve()).is_dir():
        raise GraftError(f"There is no folder {data_dir}. Give --data-dir the corpora's folder.")
    check_distinct([path.stem for path in paths], "recipe's file name")
    pick_device(device)
    plans = [make_plan(path.expanduser(), data) for path in paths]
    _check_extra(plans)
    store = Store(Path(out).expanduser().resolve())
    missing = missing_jobs(plans, store)
    _prepare(missing, store)
    failures = run_jobs(missing, store, device, jobs)
    tables = "\n".join(_publish(plan, store) for plan in plans)
    if failures:
        causes = "".join(f"\n  {key}: {cause}" for key, cause in failures.items())
        raise GraftError(
            f"These stages failed, so the tables in {out} lack their rows:{causes}\n"
            "Mend that, and run the same command again."
        )
    say(f"The tables are in {out}.")
    return tables


def _check_extra(plans: Sequence[Plan]) -> None:
    if any(plan.recipe.curves for plan in plans) and find_spec("matplotlib") is None:
        raise GraftError("Curves need matplotlib. Install it: pip install 'graftmt[experiments]'.")


def _prepare(jobs: Sequence[Job], store: Store) -> None:
    """Fetch each base once, rather than in every worker, and see that `out` can be written."""
    roots = (each for job in jobs for each in job.stage.with_inputs)
    for name in {store.model(root) for root in roots if root.command == "base"}:
        open_model(name)
    try:
        (store.out / "models" if jobs else store.out).mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise GraftError(
            f"Cannot write to {store.out}: {error.strerror}. "
            "Give --out a folder that you may write to."
        ) from error
    for stage in (job.stage for job in jobs):
        if store.record(stage).exists() and not store.has_model(stage):
            say(f"Stage {stage.key} is needed but has no model here, so it is trained again.")


def _publish(plan: Plan, store: Store) -> str:
    summary, picture = summarise(plan, store), None
    if plan.recipe.curves and (tasks := panels(plan, store)):
        picture = f"{plan.name}.png"
        write_file(store.out / picture, draw(plan.recipe.title, tasks))
    markdown = as_markdown(summary, picture)
    write_json(store.out / f"{plan.name}.json", summary)
    write_file(store.out / f"{plan.name}.md", markdown.encode())
    return markdown
