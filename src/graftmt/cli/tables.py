"""Results as plain text."""

from collections.abc import Iterator, Mapping, Sequence
from datetime import timedelta
from typing import TYPE_CHECKING, Any

from graftmt.evaluation.report import DAMAGE_BLEU, Check, Report, Scores, Spelling
from graftmt.languages import Direction, listed_directions
from graftmt.models.history import described

if TYPE_CHECKING:
    from graftmt.api.evaluating import Evaluation
    from graftmt.api.inspecting import Findings
    from graftmt.api.joining import Verdict
    from graftmt.lifelong.forecast import Forecast
    from graftmt.runtimes.checking import Agreement


def report_table(report: Report) -> str:
    labels, net_limit = ["Direction", "Status", "Checked on"], report.limits.net_drift
    rows = [[*labels, "Lines", "Agreement", "Drift", "Net", "BLEU", "chrF"]]
    for entry in report.directions:
        lines = list(map(_check_cells, entry.checks))
        if entry.after:
            scores = _compared(entry.before, entry.after)
            lines.append(["references", f"{entry.after.sentences:,}", "", "", "", *scores])
        for number, line in enumerate(lines or [[]]):
            rows.append([*(["", ""] if number else [entry.direction, entry.status]), *line])
    if report.others_frozen:
        rows.append([f"{report.others_frozen:,} others", "frozen"])
    net = "" if net_limit is None else f" (net, {net_limit:g})"
    return (
        f"{_aligned(rows, len(labels))}\n\n"
        "Agreement is chrF against the old model's output. Drift is the accuracy lost, as the old "
        "model judges it;\nnet drift, as both do. "
        f"Damage is a drift of over {report.limits.drift:g}{net}, "
        f"or a loss of over {DAMAGE_BLEU:g} BLEU."
    )


def _check_cells(check: Check) -> list[str]:
    drifts = (f"{each:.2f}" for each in (check.drift, check.net_drift))
    text = check.text if check.counts else f"{check.text} (guessed)"
    return [text, f"{check.sentences:,}", f"{check.agreement:.1f}", *drifts]


def report_advice(report: Report, method: str) -> Iterator[str]:
    if unchecked := report.having("unchecked"):
        yield (
            f"Unchecked: {', '.join(unchecked)}. Give --text in the source language, or references "
            "with --dev."
        )
    if report.damaged:
        remedy = "Leave out --method"
        if report.having("frozen") or report.others_frozen or method == "adapter":
            remedy = "Train for longer, or on more pairs"
        elif method in ("auto", "distill"):
            remedy = "Rehearse on more text with --text, or use --method adapter"
        yield f"Damaged: {', '.join(report.damaged)}. The model is saved all the same. {remedy}."


def evaluation_table(results: Sequence["Evaluation"]) -> str:
    rows = [["Direction", "Lines", "BLEU", "chrF"]]
    rows += [
        [each.direction, f"{each.scores.sentences:,}", *_compared(each.against, each.scores)]
        for each in results
    ]
    signatures = [f"BLEU: {each.scores.bleu_signature}" for each in results]
    signatures += [f"chrF: {each.scores.chrf_signature}" for each in results]
    return "\n".join([_aligned(rows, labels=1), "", *dict.fromkeys(signatures)])


def verdict_table(verdict: "Verdict") -> str:
    rows = [[f"{verdict.direction} on dev", "Lines", "BLEU", "chrF", ""]]
    for name, scores in ("Plain pivot", verdict.plain), ("Trained", verdict.trained):
        kept = "kept" * ((scores is verdict.trained) == verdict.gained)
        rows.append([name, f"{scores.sentences:,}", *_compared(None, scores), kept])
    return _aligned(rows, labels=1)


def forecast_table(forecast: "Forecast") -> str:
    guess = ", for ten epochs; with no budget, dev decides" * forecast.guessed
    rows = [
        ["Method", forecast.method],
        ["Steps", f"{forecast.steps:,}{guess}"],
        [
            "Time",
            f"{timedelta(seconds=forecast.seconds)}, at {forecast.seconds_per_step:.3g} s a step",
        ],
        ["Memory", f"{forecast.memory / 1e9:.1f} GB"],
    ]
    if forecast.gpu_memory:
        rows.append(["GPU memory", f"{forecast.gpu_memory / 1e9:.1f} GB"])
    return _aligned(rows, labels=2)


def agreement_table(agreements: Sequence["Agreement"]) -> str:
    rows = [["Direction", "Lines", "Identical", "chrF"]]
    rows += [[x.direction, str(x.sentences), str(x.identical), f"{x.chrf:.1f}"] for x in agreements]
    return f"{_aligned(rows, labels=1)}\n\nThe export's greedy output, against graftmt's own."


def inspection_text(findings: Sequence["Findings"], spellings: Sequence[Spelling]) -> str:
    parts = []
    for each in findings:
        lines = [f"{each.direction} {each.corpus}: {each.kept:,} pairs kept of {each.read:,}"]
        for reason, count in each.dropped.items():
            lines.append(f"  {reason}: {count:,}")
            for example in each.examples[reason]:
                # As Python would quote them, so that no text can steer the terminal.
                sides = (
                    repr(side[:50] + "…" * (len(side) > 50))
                    for side in (example.source, example.target)
                )
                lines.append(f"    line {example.line}: {' -> '.join(sides)}")
        parts.append("\n".join([*lines, *(f"  Unfit: {fault}" for fault in each.faults)]))
    return "\n\n".join([*parts, *map(str, spellings)])


def description(facts: Mapping[str, Any]) -> str:
    if "legs" not in facts:
        report = f"\n\n{report_table(Report.of(facts['report']))}" if facts["report"] else ""
        return _aligned(_model_rows(facts), labels=2) + report
    reads = "plain text" if facts["alpha"] is None else f"distributions, alpha {facts['alpha']:g}"
    rows = [["Directions", *facts["directions"]], ["Pivot", f"{facts['via']}, read as {reads}"]]
    rows += _history_rows(facts)
    for name, leg in zip(("First leg", "Second leg"), facts["legs"], strict=True):
        rows += [[], [name, leg["direction"]], *_model_rows(leg)[1:]]
    return _aligned(rows, labels=2)


def _model_rows(facts: Mapping[str, Any]) -> list[list[str]]:
    shape = facts["architecture"]
    layers = f"{shape['encoder_layers']}+{shape['decoder_layers']} layers of width {shape['width']}"
    rows = [
        [
            "Directions",
            listed_directions([Direction(*each.split(":")) for each in facts["directions"]]),
        ],
        ["Network", f"{facts['family']}, {layers}, {facts['parameters']:,} parameters"],
        ["Vocabulary", f"{facts['pieces']:,} pieces"],
    ]
    if facts["adapters"]:
        rows.append(["Adapters", "; ".join(map(" ".join, facts["adapters"]))])
    if facts["reverse"]:
        rows.append(["Reverse", " ".join(facts["reverse"])])
    return rows + _history_rows(facts)


def _history_rows(facts: Mapping[str, Any]) -> list[list[str]]:
    return [["" if n else "History", described(event)] for n, event in enumerate(facts["history"])]


def _compared(before: Scores | None, after: Scores) -> list[str]:
    if before is None:
        return [f"{after.bleu:.1f}", f"{after.chrf:.1f}"]
    return [f"{before.bleu:.1f} -> {after.bleu:.1f}", f"{before.chrf:.1f} -> {after.chrf:.1f}"]


def _aligned(rows: Sequence[Sequence[str]], labels: int) -> str:
    """The first `labels` columns stand to the left, and the figures to the right."""
    widths = [max(len(row[i]) for row in rows if i < len(row)) for i in range(len(rows[0]))]
    return "\n".join(
        "  ".join(
            cell.ljust(widths[i]) if i < labels else cell.rjust(widths[i])
            for i, cell in enumerate(row)
        ).rstrip()
        for row in rows
    )
