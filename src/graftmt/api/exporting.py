"""`export`."""

from importlib.util import find_spec
from pathlib import Path

from graftmt.api.material import out_folder
from graftmt.api.using import last_report
from graftmt.errors import GraftError
from graftmt.languages import listed_directions
from graftmt.lifelong.texts import general_sentences
from graftmt.models.cascade import Cascade
from graftmt.models.loading import open_any
from graftmt.models.model import Model
from graftmt.progress import say
from graftmt.runtimes import for_ctranslate2, for_transformers
from graftmt.runtimes.card import model_card
from graftmt.runtimes.checking import Agreement, Examiner
from graftmt.runtimes.parts import folders_of, part_for
from graftmt.runtimes.tokenizers import write_tokenizers
from graftmt.settings import Format, check_choice
from graftmt.training.workspace import is_free, open_workspace

_WRITERS = {
    "transformers": for_transformers.write_model,
    "ctranslate2": for_ctranslate2.write_model,
}
_LEAST_AGREEMENT = 0.9  # A near tie may fall either way. A fault leaves hardly a line the same.
_LEAST_INT8_CHRF = 80


def export(
    model: str | Path, format: Format, out: str | Path, *, int8: bool = False
) -> list[Agreement]:
    """Write `model` to `out` for another runtime, and give how far that agrees with graftmt.

    Each adapter is merged into a model of its own, in a folder inside `out`.
    """
    check_choice("--format", format, Format)
    if int8 and format != "ctranslate2":
        raise GraftError(
            "Only CTranslate2 takes --int8. Leave it out, or use --format ctranslate2."
        )
    if find_spec(format) is None:
        raise GraftError(
            f"An export is checked by running it. Install: pip install 'graftmt[{format}]'."
        )
    if not is_free(folder := out_folder(out, model)):
        raise GraftError(f"{out} already holds something. Give --out a new or empty folder.")
    opened = _single(open_any(model), model)
    report, agreements = last_report(model, opened), []

    def write(draft: Path) -> None:
        folders = folders_of(opened)
        for name, directions in folders.items():
            say(f"Writing and checking {Path(out, name)}: {listed_directions(directions)[:200]}.")
            part = part_for(opened, directions)
            found = _write_part(part, format, int8, draft / name)
            inside = {} if name else {key: each for key, each in folders.items() if key}
            card = model_card(part, format, report, found, inside)
            (draft / name / "README.md").write_text(card, "utf-8")
            agreements.extend(found)

    with open_workspace(folder, {"command": "export"}) as workspace:
        workspace.publish(write)
    say(f"The export is in {out}. Its README.md shows how to use it.")
    return agreements


def _single(model: Model | Cascade, name: str | Path) -> Model:
    if isinstance(model, Cascade):
        cause = "No other runtime passes distributions between two models"
        if model.alpha is None:
            cause = f"Its legs can be exported apart, starting with {Path(name, 'first')}"
        raise GraftError(
            f"{name} is a cascade. {cause}. To export it whole, distil it into one model: "
            f"graftmt train --teacher {name} --text {model.direction.source}=PATH --out DIR"
        )
    if not model.directions:
        raise GraftError(f"{name} does not say its directions. Name them, as in {name}@en:de.")
    return model


def _write_part(part: Model, runtime: Format, int8: bool, folder: Path) -> list[Agreement]:
    """int8 changes some lines by right, so the conversion is first proved in float32."""
    write_tokenizers(part.vocabulary, folder)
    _WRITERS[runtime](part, folder)
    examiner = Examiner(part, general_sentences())
    agreements = examiner.examine(runtime, folder)
    same, lines = (
        sum(getattr(each, key) for each in agreements) for key in ("unmasked", "sentences")
    )
    if same < _LEAST_AGREEMENT * lines or any(2 * x.unmasked < x.sentences for x in agreements):
        raise GraftError(
            f"The export gave graftmt's own translation of only {same} of {lines} sentences, so it "
            f"was not kept. Try another version of {runtime}, and please report this."
        )
    if int8:
        for_ctranslate2.write_model(part, folder, int8=True)
        agreements = examiner.examine(runtime, folder)
        if min(each.chrf for each in agreements) < _LEAST_INT8_CHRF:
            say("int8 changes this model's output a good deal. Score it before you prefer it.")
    return agreements
