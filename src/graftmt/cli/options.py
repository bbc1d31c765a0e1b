"""The arguments and options that several commands share."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from graftmt.settings import Correction, Pivoting

CORPUS = "SRC:TGT=PATH"
Model = Annotated[
    str,
    Argument(help="A graftmt or Hugging Face folder, or a hub name. MODEL@fr:en names directions."),
]
Data = Annotated[
    list[str] | None,
    Option(
        metavar=CORPUS,
        help="A TMX, XLIFF, PO or table; two files with a comma between; or a prefix.",
    ),
]
Dev = Annotated[
    list[str] | None, Option(metavar=CORPUS, help="Dev pairs. Held out of --data when absent.")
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
Teacher = Annotated[
    str | None,
    Option(metavar="MODEL", help="A cascade to distil: it translates the --text into pairs."),
]
Pivots = Annotated[int, Option(help="A cascade: translate this many pivots, and keep the best.")]
PivotBeam = Annotated[int | None, Option(help="A cascade: its first leg's beam, if not --beam.")]
Alpha = Annotated[
    float | None, Option(help="A soft cascade: the power of the pivot's probabilities.")
]
PivotCorrection = Annotated[
    Correction, Option(help="A soft cascade: for pivot pieces that were not the likeliest.")
]


def pivoting(
    pivots: int, pivot_beam: int | None, alpha: float | None, correction: Correction
) -> Pivoting | None:
    """None if the user gave no such option, since only a cascade takes them."""
    given = Pivoting(pivots, pivot_beam, alpha, correction)
    return None if given == Pivoting() else given
