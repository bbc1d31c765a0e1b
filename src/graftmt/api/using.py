"""The functions that use a model: `load`, `translate`, `fill` and `info`."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import asdict
from pathlib import Path
from typing import Any

from graftmt.corpus.formats import FILLABLE, XLIFF_SUFFIXES, content_suffix
from graftmt.corpus.lines import read_lines
from graftmt.corpus.paths import existing_file
from graftmt.decoding.cascade import engine_for
from graftmt.decoding.translation import Translation
from graftmt.decoding.translator import Translator
from graftmt.errors import GraftError
from graftmt.evaluation.report import Report
from graftmt.models.cascade import Cascade
from graftmt.models.loading import open_any, split_name
from graftmt.models.model import Model
from graftmt.network.devices import pick_device
from graftmt.progress import say
from graftmt.settings import LINES_AT_A_TIME, Pivoting, Search


def load(
    model: str | Path,
    *,
    device: str | None = None,
    exact: bool = False,
    pivoting: Pivoting | None = None,
) -> Translator:
    """Open a graftmt folder, a Hugging Face folder or a hub name, ready to translate.

    `exact` searches in float32, with no shortcuts. `pivoting` is for a cascade.
    """
    where, opened = pick_device(device), open_any(model)
    if pivoting and not isinstance(opened, Cascade):
        raise GraftError(f"{model} is no cascade, so it has no pivot. Leave out those options.")
    return Translator(engine_for(opened, where, exact, pivoting))


def translate(
    model: str | Path,
    lines: Iterable[str] | Path,
    pair: str | None = None,
    *,
    beam: int = Search.beam,
    n_best: int = Search.n_best,
    length_penalty: float = Search.length_penalty,
    device: str | None = None,
    exact: bool = False,
    pivoting: Pivoting | None = None,
    lines_at_a_time: int = LINES_AT_A_TIME,
    advance: Callable[[int], None] = lambda _: None,
) -> Iterator[list[Translation]]:
    """Stream each line's best translations. `load(model).translate` is simpler for plain text."""
    search = Search(beam, n_best, length_penalty)
    translator = load(model, device=device, exact=exact, pivoting=pivoting)
    direction = translator.direction(pair)
    if isinstance(lines, Path):
        lines = read_lines(lines, [direction.source])
    lines = [lines] if isinstance(lines, str) else lines
    return translator.stream(lines, direction, search, lines_at_a_time, advance)


def fill(
    model: str | Path,
    file: str | Path,
    pair: str | None = None,
    *,
    beam: int = Search.beam,
    length_penalty: float = Search.length_penalty,
    device: str | None = None,
    exact: bool = False,
    pivoting: Pivoting | None = None,
) -> bytes:
    """A PO or XLIFF file's content, with its untranslated entries filled and marked for review."""
    from graftmt.documents.inline import Job
    from graftmt.documents.po import fill_po
    from graftmt.documents.xliff import fill_xliff

    path, search = existing_file(str(file)), Search(beam, 1, length_penalty)
    if (suffix := content_suffix(path)) not in FILLABLE:
        raise GraftError(f"{path} has no entries to fill. Give one of {', '.join(FILLABLE)}.")
    translator = load(model, device=device, exact=exact, pivoting=pivoting)
    filler = fill_xliff if suffix in XLIFF_SUFFIXES else fill_po
    content, count = filler(path, Job(translator, translator.direction(pair), search))
    say(f"Entries filled, and marked for review: {count:,}.")
    return content


def info(model: str | Path) -> dict[str, Any]:
    """A model's directions, size, history and last retention report, as JSON holds them.

    A cascade has its pivot language, and the same facts of each of its `legs`.
    """
    return facts_of(model, open_any(model))


def facts_of(name: str | Path, opened: Model | Cascade) -> dict[str, Any]:
    if isinstance(opened, Cascade):
        legs = opened.first, opened.second
        return {
            "directions": [str(opened.direction)],
            "via": opened.via,
            "alpha": opened.alpha,
            "legs": [{"direction": str(leg.direction), **_facts(leg.model)} for leg in legs],
            "history": list(opened.history),
        }
    report = last_report(name, opened)
    return _facts(opened) | {"report": report and asdict(report)}


def last_report(name: str | Path, model: Model) -> Report | None:
    added = model.history[-1]["command"] == "add"
    return Report.load(Path(split_name(name)[0]).expanduser()) if added else None


def _facts(opened: Model) -> dict[str, Any]:
    return {
        "directions": [str(direction) for direction in opened.directions],
        "adapters": [list(map(str, adapter.directions)) for adapter in opened.adapters],
        "reverse": list(map(str, opened.reverse.directions)) if opened.reverse else [],
        "family": opened.family,
        "parameters": opened.parameters,
        "pieces": len(opened.vocabulary),
        "architecture": asdict(opened.network.shape),
        "history": list(opened.history),
    }
