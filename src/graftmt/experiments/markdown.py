"""A recipe's summary as Markdown."""

import re
from collections.abc import Iterator, Mapping
from urllib.parse import quote

from graftmt.experiments.store import Json

_MARKUP = re.compile(r"[\\`*_\[\]<>|~&#$]")


def as_markdown(summary: Json, picture: str | None = None) -> str:
    parts = [f"# {_text(summary['title'])}", _scores(summary["tasks"], summary["rows"])]
    for name, table in summary["extras"].items():
        parts += [f"## {_text(name)}", _scores(table, {})]
    parts += ["## CPU time", _table({name: _costs(row) for name, row in summary["rows"].items()})]
    if picture:
        parts.append(f"![Dev BLEU during the second stage]({quote(picture)})")
    parts += ["## Notes", "\n".join(f"- {note}" for note in _notes(summary))]
    return "\n\n".join(parts) + "\n"


def _scores(table: Json, about: Json) -> str:
    lines = {}
    for name, row in table["rows"].items():
        paper = about.get(name, {}).get("paper")
        spread = "" if row["spread"] is None else f" ± {row['spread']:.2f}"
        lines[name] = {
            **{
                direction: _number(row["bleu"].get(direction)) + _mark(table, row, direction)
                for direction in table["directions"]
            },
            "Average": _number(row["average"]) + spread,
            "Δ single": _number(row["from_single"], "+.2f"),
            "Δ pivot": _number(row["from_pivot"], "+.2f"),
            "Δ joint": _number(row["from_joint"], "+.2f"),
            "Worst forgetting": _number(row["worst_forgetting"]),
            "Wrong language, %": _number(row["wrong_language"]),
            "Unmasked, %": _number(row["wrong_language_unmasked"]),
            "Paper": _text(paper) if isinstance(paper, str) else _number(paper),
        }
    floor = table["wrong_language_in_references"]
    note = f"\n\npy3langid takes {_number(floor)}% of the references for another language."
    return _table(lines) + note * (floor is not None)


def _mark(table: Json, row: Json, direction: str) -> str:
    """The paper's marks, for a first seed that is significantly better than the baseline's."""
    p_value = row["p_values"].get(direction, 1.0)
    if p_value >= 0.05:
        return ""
    ours, theirs = (
        each["bleu_by_seed"][direction] for each in (row, table["rows"][table["baseline"]])
    )
    return "" if ours[0] <= theirs[0] else "\\*" if p_value < 0.01 else "†"


def _costs(row: Json) -> dict[str, str]:
    return {
        "Seeds": ", ".join(map(str, row["seeds"])),
        "All stages, s": _number(row["cpu_seconds"], ",.0f"),
        "Last stage to its best dev BLEU, s": _number(row["cpu_seconds_to_best"], ",.0f"),
    }


def _notes(summary: Json) -> Iterator[str]:
    tasks = summary["tasks"]
    if unfinished := summary["unfinished"]:
        names = "; ".join(f"{_text(each['row'])}, seed {each['seed']}" for each in unfinished)
        yield f"**Unfinished, and left out:** {names}."
    yield (
        f"BLEU on the {summary['score_on']} sets with a beam of {summary['beam']}, as means over "
        f"each row's seeds. The first table averages {', '.join(tasks['directions'])}. "
        "± is the average's standard deviation over seeds."
    )
    if tasks["baseline"]:
        yield (
            f"† and \\* mark a score better than that of '{_text(tasks['baseline'])}' with "
            "p < 0.05 and p < 0.01, by sacreBLEU's paired bootstrap test on the first seed."
        )
    for name, row in summary["rows"].items():
        for seed, bleu in row["fell_back"].items():
            yield f"{_text(name)}, seed {seed}, is the plain pivot: trained, it had {bleu} on dev."
    if any(row["forgetting"] for row in tasks["rows"].values()):
        yield "Forgetting is a direction's BLEU when it was learned, or in the base, less its last."
    if any(row["wrong_language_unmasked"] is not None for row in tasks["rows"].values()):
        yield "Unmasked is the wrong-language rate when every direction may write every piece."
    if summary["base"]:
        yield f"Base model: {_text(summary['base'])}."
    yield f"Signature: {', '.join(f'`{each}`' for each in summary['signatures'])}."
    for name, hashes in summary["data"].items():
        yield f"Hashes of the {name} data: {', '.join(hashes)}."
    yield f"Device: {_text(', '.join(summary['devices']))}."


def _table(lines: Mapping[str, Mapping[str, str]]) -> str:
    """Without the columns that no row fills."""
    if not lines:
        return "No row has a result."
    headings = [key for key in next(iter(lines.values())) if any(x[key] for x in lines.values())]
    rows = [
        ["Method", *headings],
        ["---", *["---:"] * len(headings)],
        *([_text(name), *(line[key] for key in headings)] for name, line in lines.items()),
    ]
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


def _number(value: float | None, form: str = ".2f") -> str:
    return "" if value is None else format(value + 0.0, form)  # Adding zero turns -0.0 into 0.0.


def _text(name: str) -> str:
    return _MARKUP.sub(r"\\\g<0>", " ".join(name.split()))
