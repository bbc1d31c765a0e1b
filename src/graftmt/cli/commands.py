"""The commands. Results go to standard output; progress and messages to standard error."""

import io
import json
import sys
import traceback
from contextlib import nullcontext
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

import graftmt
from graftmt import ranks
from graftmt.corpus.lines import read_lines
from graftmt.errors import GraftError
from graftmt.progress import line_counter, say
from graftmt.settings import EWC_STRENGTH, LINES_AT_A_TIME, MethodName, Search, Size

app = typer.Typer(
    help=graftmt.__doc__,
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)

_CORPUS = "SRC:TGT=PATH"
Model = Annotated[str, Argument(help="A graftmt folder, a Hugging Face folder or a hub name.")]
Data = Annotated[
    list[str],
    Option(metavar=_CORPUS, help="A TSV or PO file, two files with a comma between, or a prefix."),
]
Dev = Annotated[
    list[str] | None, Option(metavar=_CORPUS, help="Dev pairs. Held out of --data when absent.")
]
Out = Annotated[Path, Option(help="A new folder for the model. Repeat the command to resume.")]
Minutes = Annotated[float | None, Option(help="Train for at most this long.")]
Steps = Annotated[int | None, Option(help="Train for this many updates.")]
Merges = Annotated[int | None, Option(help="Learn this many BPE merges for each new language.")]
Rate = Annotated[float, Option(help="A factor on the learning rate.")]
Seed = Annotated[int, Option(help="Decides all that is random.")]
Device = Annotated[str | None, Option(help="cpu, cuda or cuda:N. A GPU if there is one.")]
Beam = Annotated[int, Option(help="The beam's width; 1 is greedy search.")]
Exact = Annotated[bool, Option("--exact", help="Search in float32, with no shortcuts.")]
AsJson = Annotated[bool, Option("--json", help="Print JSON.")]


@app.command()
def add(
    model: Model,
    data: Data,
    out: Out,
    method: Annotated[
        MethodName, Option(help="How old directions are kept. auto is distill or adapter.")
    ] = "auto",
    dev: Annotated[
        list[str] | None,
        Option(
            metavar=_CORPUS,
            help="Dev pairs of a new direction (else held out of --data), or references of an old.",
        ),
    ] = None,
    text: Annotated[
        list[str] | None,
        Option(metavar="LANG=PATH", help="Sentences to rehearse and check old directions on."),
    ] = None,
    teacher_beam: Annotated[
        int | None, Option(help="The paper's methods: the teacher's beam, 4 unless given.")
    ] = None,
    k_best: Annotated[
        int | None, Option(help="multi-distill: replay this many translations of each sentence.")
    ] = None,
    ewc_strength: Annotated[
        float | None, Option(help=f"ewc: the penalty's weight, {EWC_STRENGTH:g} unless given.")
    ] = None,
    merges: Merges = None,
    rate: Rate = 1.0,
    minutes: Minutes = None,
    steps: Steps = None,
    seed: Seed = 1,
    device: Device = None,
) -> None:
    """Add a language to a model and keep its others. Exits 1 if one of them is damaged."""
    from graftmt.cli.tables import report_advice, report_table

    report = graftmt.add(
        model, data, out, method=method, dev=dev or (), text=text or (), teacher_beam=teacher_beam,
        k_best=k_best, ewc_strength=ewc_strength, merges=merges, rate=rate, minutes=minutes,
        steps=steps, seed=seed, device=device,
    )  # fmt: skip
    if ranks.rank() > 0:
        return
    print(report_table(report), flush=True)
    for advice in report_advice(report, method):
        say(advice)
    raise typer.Exit(1 if report.damaged else 0)


@app.command()
def train(
    data: Data,
    out: Out,
    size: Annotated[Size | None, Option(help="tiny on a CPU, small on a GPU.")] = None,
    dev: Dev = None,
    reverse: Annotated[
        bool, Option("--reverse", help="Also train the reverse model, as a teacher for add.")
    ] = False,
    fisher: Annotated[bool, Option("--fisher", help="Store what add --method ewc needs.")] = False,
    merges: Merges = None,
    rate: Rate = 1.0,
    minutes: Minutes = None,
    steps: Steps = None,
    seed: Seed = 1,
    device: Device = None,
) -> None:
    """Train a new model, in one direction or many."""
    graftmt.train(
        data, out, size=size, dev=dev or (), reverse=reverse, fisher=fisher, merges=merges,
        rate=rate, minutes=minutes, steps=steps, seed=seed, device=device,
    )  # fmt: skip


@app.command()
def translate(
    model: Model,
    file: Annotated[Path | None, Argument(help="Standard input when absent.")] = None,
    pair: Annotated[
        str | None, Option(metavar="SRC:TGT", help="The direction, if the model has several.")
    ] = None,
    beam: Beam = Search.beam,
    n_best: Annotated[
        int | None, Option(help="Print this many translations of each line, as JSON Lines.")
    ] = None,
    length_penalty: Annotated[
        float, Option(help="Scores are divided by length to this power.")
    ] = Search.length_penalty,
    exact: Exact = False,
    device: Device = None,
) -> None:
    """Translate text, one line out for each line in."""
    typed = file is None and sys.stdin.isatty()
    # A bar would garble translations that go to the same terminal.
    quiet = nullcontext(lambda _: None) if typed or sys.stdout.isatty() else None
    with quiet or line_counter("Translating", _count_lines(file)) as advance:
        for best in graftmt.translate(
            model, read_lines(file or sys.stdin.buffer), pair, beam=beam,
            n_best=1 if n_best is None else n_best, length_penalty=length_penalty, device=device,
            exact=exact, lines_at_a_time=1 if typed else LINES_AT_A_TIME, advance=advance,
        ):  # fmt: skip
            listing = json.dumps(list(map(asdict, best)), ensure_ascii=False)
            print(listing if n_best else best[0].text)


@app.command()
def evaluate(
    model: Model,
    data: Data,
    against: Annotated[
        str | None, Option(metavar="MODEL", help="Score this model too, and compare.")
    ] = None,
    beam: Beam = Search.beam,
    exact: Exact = False,
    device: Device = None,
    as_json: AsJson = False,
) -> None:
    """Score a model's translations with BLEU and chrF."""
    from graftmt.cli.tables import evaluation_table

    results = graftmt.evaluate(model, data, against=against, beam=beam, device=device, exact=exact)
    print(
        json.dumps(list(map(asdict, results)), indent=2) if as_json else evaluation_table(results)
    )


@app.command()
def info(model: Model, as_json: AsJson = False) -> None:
    """Describe a model: its directions, size and history."""
    from graftmt.cli.tables import description

    facts = graftmt.info(model)
    print(json.dumps(facts, indent=2) if as_json else description(facts))


@app.command()
def experiment(
    recipe: Annotated[list[Path], Argument(help="One TOML file, or several.")],
    data_dir: Annotated[Path, Option(help="The folder that the recipe's paths start from.")],
    out: Annotated[Path, Option(help="For tables and models. Repeat the command to resume.")],
    jobs: Annotated[int, Option(help="Run this many stages at a time.")] = 1,
    device: Device = None,
) -> None:
    """Compare methods on a sequence of tasks, and write the tables."""
    print(graftmt.experiment(recipe, data_dir, out, device=device, jobs=jobs), end="")


def _count_lines(file: Path | None) -> int | None:
    """The lines to translate, unless they come from a pipe, which can be read only once."""
    return sum(1 for line in read_lines(file) if line.strip()) if file and file.is_file() else None


def main() -> None:
    """A user's mistake exits 2, with its message and no traceback."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", line_buffering=True)
    try:
        app(prog_name="graftmt")
    except GraftError as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(2)
    except OSError as error:  # Such as a full disk.
        print(f"Error: {error}. Mend that, and run the same command again.", file=sys.stderr)
        sys.exit(2)
    except Exception:
        traceback.print_exc()
        sys.exit(3)  # Python's own status is 1, which here means that a model was saved.
