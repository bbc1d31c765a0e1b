"""An export's model card."""

import inspect
import json
from collections.abc import Iterator, Mapping, Sequence
from itertools import chain

from graftmt.evaluation.report import Report
from graftmt.languages import Direction, listed_directions
from graftmt.models.history import described
from graftmt.models.model import Model
from graftmt.runtimes.checking import Agreement, snippet
from graftmt.settings import Format


def model_card(
    model: Model,
    runtime: Format,
    report: Report | None,
    agreements: Sequence[Agreement],
    others: Mapping[str, Sequence[Direction]],
) -> str:
    base = model.history[0] if model.pretrained else {}
    facts = {
        "language": sorted(set(chain(*model.directions))),
        "license": base.get("licence"),
        "library_name": runtime,
        "pipeline_tag": "translation",
    }
    # The latest direction is the one that a reader has come for.
    usage = f'print(Translator(".").translate(["Your sentence."], "{model.directions[-1]}"))'
    parts = [
        "\n".join(["---", *(f"{k}: {json.dumps(v)}" for k, v in facts.items() if v), "---"]),
        "# A translation model made with graftmt",
        f"Directions: {listed_directions(model.directions)}.",
        *(f"The folder `{name}` has {listed_directions(each)}." for name, each in others.items()),
        "## Use",
        "Run this in the model's folder. `directions.json` has each direction's tags.",
        f"```python\n{inspect.getsource(snippet(runtime))}\n\n{usage}\n```",
        "## History",
        "\n".join(f"    {' '.join(described(event).split())}" for event in model.history),
        *_licence(base.get("model"), base.get("licence")),
        *_scores(model, report),
        "## Check of this export",
        "Greedy output on sample sentences, beside graftmt's own.",
        _table(
            ["Direction", "Sentences", "Identical", "chrF"],
            [[each.direction, each.sentences, each.identical, each.chrf] for each in agreements],
        ),
    ]
    return "\n\n".join(parts) + "\n"


def _licence(base: str | None, licence: str | None) -> Iterator[str]:
    if base:
        terms = f"licence is {licence}" if licence else "files name no licence: see its own page"
        yield "## Licence"
        yield f"The terms of the imported model above apply to this one too. Its {terms}."


def _scores(model: Model, report: Report | None) -> Iterator[str]:
    own = set(map(str, model.directions))
    rows = [
        [
            each.direction,
            each.status,
            *([s.sentences, s.bleu, s.chrf] if (s := each.after) else [""] * 3),
        ]
        for each in (report.directions if report else ())
        if each.direction in own
    ]
    if rows:
        yield "## Scores"
        yield "On dev pairs, from the report of the last addition."
        yield _table(["Direction", "Status", "Sentences", "BLEU", "chrF"], rows)


def _table(headings: Sequence[str], rows: Sequence[Sequence[object]]) -> str:
    lines = [headings, ["---"] * len(headings), *rows]
    return "\n".join(f"| {' | '.join(map(str, line))} |" for line in lines)
