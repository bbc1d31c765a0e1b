"""The commands. Results go to standard output; progress and messages to standard error."""

import io
import json
import sys
import traceback
from contextlib import nullcontext
from dataclasses import asdict
from itertools import islice
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

import graftmt
from graftmt import ranks
from graftmt.cli.options import (
    CORPUS,
    Alpha,
    AsJson,
    Beam,
    Data,
    Dev,
    Device,
    Exact,
    Merges,
    Minutes,
    Model,
    Out,
    PivotBeam,
    PivotCorrection,
    Pivots,
    Rate,
    Seed,
    Steps,
    Teacher,
    pivoting,
)
from graftmt.corpus.formats import FILLABLE, content_suffix
from graftmt.corpus.lines import read_blocks, read_lines
from graftmt.errors import GraftError
from graftmt.evaluation.report import Report
from graftmt.progress import line_counter, say
from graftmt.settings import (
    EWC_STRENGTH,
    HOST,
    LINES_AT_A_TIME,
    PORT,
    CascadeMethod,
    Format,
    MethodName,
    Pieces,
    Pivoting,
    Search,
    Size,
    Transfer,
)

app = typer.Typer(
    help=graftmt.__doc__,
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)


@app.command()
def add(
    model: Model,
    out: Out,
    data: Data = None,
    method: Annotated[
        MethodName, Option(help="How old directions are kept. auto is distill or adapter.")
    ] = "auto",
    dev: Annotated[
        list[str] | None,
        Option(
            metavar=CORPUS,
            help="Dev pairs of a new direction (else held out of --data), or references of an old.",
        ),
    ] = None,
    text: Annotated[
        list[str] | None,
        Option(metavar="LANG=PATH", help="Sentences to rehearse and check old directions on."),
    ] = None,
    teacher: Teacher = None,
    related: Annotated[
        list[str] | None,
        Option(metavar="NEW=KNOWN", help="Start a new language's tag from a related one's."),
    ] = None,
    pieces: Annotated[
        Pieces, Option(help="Spell a new language with the model's pieces, or learn new ones.")
    ] = "auto",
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
    dry_run: Annotated[
        bool, Option("--dry-run", help="Take a few steps, forecast time and memory, and stop.")
    ] = False,
) -> None:
    """Add a language to a model and keep its others. Exits 1 if one of them is damaged."""
    from graftmt.cli.tables import forecast_table, report_advice, report_table

    report = graftmt.add(
        model, data or (), out, method=method, dev=dev or (), text=text or (), teacher=teacher,
        teacher_beam=teacher_beam, k_best=k_best, ewc_strength=ewc_strength, merges=merges,
        related=related or (), pieces=pieces, rate=rate, minutes=minutes, steps=steps, seed=seed,
        device=device, dry_run=dry_run,
    )  # fmt: skip
    if ranks.rank() > 0:
        return
    if not isinstance(report, Report):
        print(forecast_table(report))
        return
    print(report_table(report), flush=True)
    for advice in report_advice(report, method):
        say(advice)
    raise typer.Exit(1 if report.damaged else 0)


@app.command()
def cascade(
    first: Annotated[str, Argument(help="A model into the pivot language.")],
    second: Annotated[str, Argument(help="A model out of it. It may be the same one.")],
    out: Out,
    via: Annotated[
        str | None, Option(metavar="LANG", help="The pivot language, if there is a choice.")
    ] = None,
    data: Data = None,
    pair: Annotated[
        str | None, Option(metavar="SRC:TGT", help="The direction, if there is a choice.")
    ] = None,
    method: Annotated[
        CascadeMethod | None, Option(help="soft with --data, and pivot without.")
    ] = None,
    dev: Dev = None,
    alpha: Alpha = None,
    pivot_weight: Annotated[float | None, Option(help="soft: on the pivot's loss.")] = None,
    target_weight: Annotated[float | None, Option(help="soft: on the target's loss.")] = None,
    rate: Rate = 1.0,
    minutes: Minutes = None,
    steps: Steps = None,
    seed: Seed = 1,
    device: Device = None,
) -> None:
    """Join two models through a pivot language, and train them as one on --data."""
    from graftmt.cli.tables import verdict_table

    verdict = graftmt.cascade(
        first, second, out, via=via, data=data or (), pair=pair, method=method, dev=dev or (),
        alpha=alpha, pivot_weight=pivot_weight, target_weight=target_weight, rate=rate,
        minutes=minutes, steps=steps, seed=seed, device=device,
    )  # fmt: skip
    if verdict and ranks.rank() == 0:
        print(verdict_table(verdict))


@app.command()
def train(
    out: Out,
    data: Data = None,
    size: Annotated[Size | None, Option(help="tiny on a CPU, small on a GPU.")] = None,
    dev: Dev = None,
    text: Annotated[
        list[str] | None,
        Option(metavar="LANG=PATH", help="Sentences to pre-train on, or for the --teacher."),
    ] = None,
    teacher: Teacher = None,
    vocabulary: Annotated[
        str | None, Option(metavar="MODEL", help="Reuse its pieces for the languages that it has.")
    ] = None,
    transfer: Annotated[
        Transfer | None, Option(help="Make one direction out of two that meet in a pivot.")
    ] = None,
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
        data or (), out, size=size, dev=dev or (), text=text or (), teacher=teacher,
        vocabulary=vocabulary, transfer=transfer, reverse=reverse, fisher=fisher, merges=merges,
        rate=rate, minutes=minutes, steps=steps, seed=seed, device=device,
    )  # fmt: skip


@app.command()
def translate(
    model: Model,
    file: Annotated[
        Path | None, Argument(help="Text, PO or XLIFF. Standard input when absent.")
    ] = None,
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
    show_pivot: Annotated[
        bool, Option("--show-pivot", help="A cascade: add a tab and the pivot text to each line.")
    ] = False,
    pivots: Pivots = Pivoting.pivots,
    pivot_beam: PivotBeam = None,
    alpha: Alpha = None,
    correction: PivotCorrection = Pivoting.correction,
    exact: Exact = False,
    device: Device = None,
) -> None:
    """Translate text, one line out for each line in, or fill the gaps in a PO or XLIFF file."""
    through = pivoting(pivots, pivot_beam, alpha, correction) or (
        Pivoting() if show_pivot else None
    )
    if file and content_suffix(file) in FILLABLE:
        if n_best or show_pivot:
            raise GraftError(f"{file} holds one translation of each entry. Leave out that option.")
        content = graftmt.fill(
            model, file, pair, beam=beam, length_penalty=length_penalty, device=device, exact=exact,
            pivoting=through,
        )  # fmt: skip
        sys.stdout.buffer.write(content)
        return
    typed = file is None and sys.stdin.isatty()
    # A bar would garble translations that go to the same terminal.
    quiet = nullcontext(lambda _: None) if typed or sys.stdout.isatty() else None
    with quiet or line_counter("Translating", _count_lines(file)) as advance:
        for best in graftmt.translate(
            model, file or read_lines(sys.stdin.buffer), pair, beam=beam,
            n_best=1 if n_best is None else n_best, length_penalty=length_penalty, device=device,
            exact=exact, pivoting=through, lines_at_a_time=1 if typed else LINES_AT_A_TIME,
            advance=advance,
        ):  # fmt: skip
            if n_best:
                facts = ({k: v for k, v in vars(each).items() if v is not None} for each in best)
                print(json.dumps(list(facts), ensure_ascii=False))
            else:
                print(f"{best[0].text}\t{best[0].pivot}" if show_pivot else best[0].text)


@app.command()
def evaluate(
    model: Model,
    data: Annotated[list[str], Option(metavar=CORPUS, help="Sources and their references.")],
    against: Annotated[
        str | None, Option(metavar="MODEL", help="Score this model too, and compare.")
    ] = None,
    beam: Beam = Search.beam,
    pivots: Pivots = Pivoting.pivots,
    pivot_beam: PivotBeam = None,
    alpha: Alpha = None,
    correction: PivotCorrection = Pivoting.correction,
    exact: Exact = False,
    device: Device = None,
    as_json: AsJson = False,
) -> None:
    """Score a model's translations with BLEU and chrF."""
    from graftmt.cli.tables import evaluation_table

    through = pivoting(pivots, pivot_beam, alpha, correction)
    results = graftmt.evaluate(
        model, data, against=against, beam=beam, device=device, exact=exact, pivoting=through
    )
    print(
        json.dumps(list(map(asdict, results)), indent=2) if as_json else evaluation_table(results)
    )


@app.command()
def inspect(
    data: Annotated[list[str], Option(metavar=CORPUS, help="As for train.")],
    dev: Annotated[list[str] | None, Option(metavar=CORPUS, help="Pairs to keep out.")] = None,
    model: Annotated[str | None, Option(help="Show how add would spell the text for it.")] = None,
    pairs: Annotated[bool, Option("--pairs", help="Print the kept pairs, as JSON Lines.")] = False,
    as_json: AsJson = False,
) -> None:
    """Show what training would read and what it would drop, why, and where."""
    from graftmt.cli.tables import inspection_text

    inspection = graftmt.inspect(data, dev=dev or (), model=model)
    findings, spellings = inspection.findings(), inspection.spellings
    if pairs:
        say(inspection_text(findings, spellings))
        lines = (
            json.dumps({"source": s, "target": t}, ensure_ascii=False)
            for s, t in inspection.pairs()
        )
        for chunk in iter(lambda: list(islice(lines, LINES_AT_A_TIME)), []):
            print("\n".join(chunk))
    elif as_json:
        facts = {"corpora": list(map(asdict, findings)), "spellings": list(map(asdict, spellings))}
        print(json.dumps(facts, indent=2, ensure_ascii=False))
    else:
        print(inspection_text(findings, spellings))


@app.command()
def serve(
    models: Annotated[
        list[str], Argument(help="One model or more. The first that has a pair serves it.")
    ],
    host: Annotated[str, Option(help="The address to listen on.")] = HOST,
    port: Annotated[int, Option(help="0 takes a free one.")] = PORT,
    api_key: Annotated[
        str | None, Option(envvar="GRAFTMT_API_KEY", help="Clients must send this key.")
    ] = None,
    allow_origin: Annotated[
        list[str] | None, Option(metavar="ORIGIN", help="Let this site's pages call the server.")
    ] = None,
    device: Device = None,
) -> None:
    """Serve LibreTranslate's protocol, and a page to try the models on."""
    graftmt.serve(
        models,
        host=host,
        port=port,
        api_key=api_key,
        allow_origin=allow_origin or (),
        device=device,
    )


@app.command()
def info(model: Model, as_json: AsJson = False) -> None:
    """Describe a model: its directions, size and history."""
    from graftmt.cli.tables import description

    facts = graftmt.info(model)
    print(json.dumps(facts, indent=2) if as_json else description(facts))


@app.command()
def export(
    model: Model,
    format: Annotated[Format, Option(help="The library that is to run it.")],
    out: Annotated[Path, Option(help="A new folder for the export.")],
    int8: Annotated[bool, Option("--int8", help="ctranslate2: store 8-bit weights.")] = False,
) -> None:
    """Write a model for transformers or CTranslate2, and check that it translates alike there."""
    from graftmt.cli.tables import agreement_table

    print(agreement_table(graftmt.export(model, format, out, int8=int8)))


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
    if file is None or not file.is_file():
        return None
    return sum(block.count(b"\n") for block in read_blocks(file)) or None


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
