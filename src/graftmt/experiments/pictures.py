"""Dev BLEU while a model learns its second task, as in the paper's Figures 2 and 3."""

import io
from statistics import fmean

from graftmt.experiments.plan import Plan
from graftmt.experiments.store import Json, Store, read_json

Line = dict[int, float]  # BLEU by step.

_COLOURS = 10  # In matplotlib's cycle.
_STYLES = ("-", "--", ":", "-.")
_MARKERS = "os^vD"


def panels(plan: Plan, store: Store) -> dict[str, dict[str, Line]]:
    """For each task, the line of each sequential row, from its first seed."""
    curves: dict[str, list[Json]] = {}
    for trial in plan.trials:
        trained = [stage for stage in trial.stages if stage.command != "base"]
        if trial.row.kind == "sequential" and not trial.row.pivot:
            record = store.record(trained[:2][-1])
            if trial.row.name not in curves and record.exists():
                curves[trial.row.name] = read_json(record)["curve"]
    found: dict[str, dict[str, Line]] = {}
    for task in plan.recipe.task:
        directions = list(map(str, task.parsed))
        for name, curve in curves.items():
            if curve and directions[0] in curve[0]["bleu"]:
                found.setdefault(task.name, {})[name] = {
                    point["step"]: fmean(point["bleu"][each] for each in directions)
                    for point in curve
                }
    return found


def draw(title: str, tasks: dict[str, dict[str, Line]]) -> bytes:
    """A PNG file's bytes."""
    from matplotlib.figure import Figure

    names = list(dict.fromkeys(name for lines in tasks.values() for name in lines))
    figure = Figure(figsize=(4.2 * len(tasks) + 3, 4.2), layout="constrained")
    figure.suptitle(_plain(title))
    drawn = {}
    for place, (task, lines) in enumerate(tasks.items(), 1):
        axes = figure.add_subplot(1, len(tasks), place)
        for name, line in lines.items():
            number = names.index(name)  # A row looks the same in every panel.
            (drawn[name],) = axes.plot(
                list(line),
                list(line.values()),
                color=f"C{number % _COLOURS}",
                linestyle=_STYLES[number // _COLOURS % len(_STYLES)],
                marker=_MARKERS[number % len(_MARKERS)],
                markersize=3.5,
            )
        axes.set(title=_plain(task), xlabel="Step of the second stage", ylabel="Dev BLEU, greedy")
        axes.grid(alpha=0.3)
    labels = list(map(_plain, drawn))
    figure.legend(list(drawn.values()), labels, loc="outside right center", frameon=False)
    file = io.BytesIO()
    figure.savefig(file, format="png", dpi=120)
    return file.getvalue()


def _plain(name: str) -> str:
    return name.replace("$", r"\$")  # Between dollar signs, matplotlib reads TeX.
