"""Reading a recipe, and finding its faults before any work."""

import tomllib
from pathlib import Path
from typing import get_args

from graftmt.errors import GraftError
from graftmt.experiments.recipe import COUPLING_OPTIONS, Recipe, Row, option_parameters
from graftmt.experiments.schema import check_distinct, check_values, read_table
from graftmt.languages import language_tag
from graftmt.pivot.end_to_end import Coupling
from graftmt.settings import Budget, CascadeMethod, Pivoting, Search

_WITH_LEGS = ("cascade", "transfer", "distilled")
_NEEDED_FIRST = {"ewc": "fisher", "reverse-teacher": "reverse"}


def read_recipe(path: Path) -> Recipe:
    try:
        table = tomllib.loads(path.read_text("utf-8-sig"))
    except OSError as error:
        raise GraftError(f"Cannot read it: {error.strerror}. Name a recipe's file.") from error
    except ValueError as error:
        raise GraftError(f"It is not TOML in UTF-8: {error}. Mend the file.") from error
    recipe = read_table(Recipe, table, "The recipe")
    _check_recipe(recipe)
    for row in recipe.row:
        check_distinct(row.seeds or recipe.seeds, "seed")
        if recipe.leg:
            _check_row_with_legs(row, recipe)
        else:
            _check_row(row, recipe)
            _check_row_options(row, recipe)
    return recipe


def _check_recipe(recipe: Recipe) -> None:
    if not (recipe.task and recipe.row and recipe.seeds):
        raise GraftError("There is nothing to run. Give at least one task, one row and one seed.")
    Search(recipe.beam)
    if recipe.pivot is not None:
        language_tag(recipe.pivot)
    check_distinct([row.name for row in recipe.row], "row")
    check_distinct([task.name for task in recipe.task], "task")
    check_distinct([each for task in recipe.task for each in task.parsed], "tasks' direction")
    check_distinct([f"{test.name} {each}" for test in recipe.test for each in test.parsed], "test")
    for task in *recipe.leg, *recipe.task:
        Budget(task.minutes, task.steps)
    for task in recipe.task:
        if task.dev is None:
            raise GraftError(f"Task '{task.name}' has no 'dev'. Give it one.")
        if recipe.score_on == "test" and task.test is None:
            raise GraftError(
                f"Task '{task.name}' has no test. Give one, or set score_on = \"dev\"."
            )
    for test in recipe.test:
        if test.lines is not None and test.lines < 1:
            raise GraftError(f"Test '{test.name}' has {test.lines} lines. Give 1 or more.")
    commands = ["add", *["train"] * (not recipe.base), *["cascade"] * bool(recipe.leg)]
    taken = {name: each for c in commands for name, each in option_parameters(c).items()}
    check_values(recipe.options, taken, "[options]")
    if recipe.leg:
        _check_legs(recipe)


def _check_legs(recipe: Recipe) -> None:
    there, *rest = [each for leg in recipe.leg for each in leg.parsed]
    direct = [each for task in recipe.task for each in task.parsed]
    meet = len(recipe.leg) == 2 and len(rest) == 1 and there.target == rest[0].source
    if not meet or direct != [(there.source, rest[0].target)]:
        raise GraftError(
            "The legs do not add up to the task. Give a [[leg]] into the pivot, one out of it, and "
            "one [[task]] from end to end, as in fr:en, en:de and fr:de."
        )
    if recipe.base or "size" not in recipe.options:
        raise GraftError(
            'Legs are trained anew. Give no base, and a size such as "tiny" in [options].'
        )


def _check_row_with_legs(row: Row, recipe: Recipe) -> None:
    place, kinds = f"Row '{row.name}'", ("single", *_WITH_LEGS)
    if row.kind not in kinds:
        raise GraftError(f"{place} is in a recipe with legs. Give it a kind: {', '.join(kinds)}.")
    _refuse_keys(row, "initial", "pivot")
    if row.kind == "cascade":
        if row.method not in (methods := get_args(CascadeMethod)):
            raise GraftError(f"{place} is a cascade. Give it a method: {', '.join(methods)}.")
        _refuse_keys(row, "teacher", *["options"] * (row.method == "pivot"))
        read_table(Pivoting, row.pivoting, f"{place}, in 'pivoting',")
    elif row.kind == "distilled":
        _refuse_keys(row, "pivoting", "own_vocabularies", "second", "first")
        if not any(each.name == row.teacher and each.kind == "cascade" for each in recipe.row):
            raise GraftError(f"{place} has no teacher. Give it the name of a cascade's row.")
        if "text" not in row.options or row.method in get_args(CascadeMethod):
            raise GraftError(
                f"{place} is distilled. Give it text, and any method of `add` or none."
            )
    else:
        _refuse_keys(row, "pivoting", "own_vocabularies", "second", "teacher", "method")
        _refuse_keys(row, *["first"] * (row.kind == "single"))
    if (row.kind == "transfer") != ("transfer" in row.first):
        raise GraftError(
            f'{place} needs both kind = "transfer" and first = {{ transfer = ... }}, or neither.'
        )
    check_values(row.first, option_parameters("train"), f"{place}, in 'first',")
    check_values(row.options, option_parameters(row.command), f"{place}, in 'options',")
    if row.method != "soft" and (stray := COUPLING_OPTIONS & row.options.keys()):
        raise GraftError(f"{place} is not soft, so it has no use for '{min(stray)}'. Remove it.")
    Coupling(**{k: v for k, v in (recipe.options | row.options).items() if k in COUPLING_OPTIONS})


def _refuse_keys(row: Row, *keys: str) -> None:
    if given := [key for key in keys if getattr(row, key)]:
        raise GraftError(f"Row '{row.name}' has no use for '{given[0]}'. Remove it.")


def _check_row(row: Row, recipe: Recipe) -> None:
    place, sequential = f"Row '{row.name}'", row.kind == "sequential"
    if row.kind in _WITH_LEGS or row.method in get_args(CascadeMethod):
        raise GraftError(f"{place} goes through a pivot, so the recipe needs two [[leg]] tables.")
    _refuse_keys(row, "pivoting", "own_vocabularies", "second", "teacher")
    if sequential and row.method is None:
        raise GraftError(f"{place} has no method. Give one, or a kind: single, joint or initial.")
    if row.method and not (sequential or recipe.base):
        raise GraftError(f"{place} adds to no model, so it has no use for a method. Remove it.")
    if row.first and not sequential:
        raise GraftError(f"{place} has no later stages. Move what 'first' holds to 'options'.")
    if row.initial is not None:
        least, most = 0 if recipe.base else 1, len(recipe.task) - sequential
        if row.kind in ("single", "joint"):
            raise GraftError(f"{place} is {row.kind}, so it has no use for 'initial'. Remove it.")
        if not least <= row.initial <= most:
            raise GraftError(f"{place} has initial = {row.initial}. Give {least} to {most} tasks.")
    if row.pivot and row.kind == "single":
        raise GraftError(f"{place} has no one model to pivot with. Remove its 'pivot'.")
    if row.pivot and recipe.pivot is None:
        raise GraftError(f'{place} pivots, but through no language. Set pivot = "en" at the top.')


def _check_row_options(row: Row, recipe: Recipe) -> None:
    place = f"Row '{row.name}'"
    first = "add" if recipe.base else "train"
    later = "add" if row.kind == "sequential" else first
    check_values(row.first, option_parameters(first), f"{place}, in 'first',")
    check_values(row.options, option_parameters(later), f"{place}, in 'options',")
    if recipe.base:
        return
    opening = recipe.options | (row.first if row.kind == "sequential" else row.options)
    if "size" not in opening:  # The default depends on the device, which a stage's key must not.
        raise GraftError(f'{place} has no model size. Set one in [options], as in size = "tiny".')
    if (needed := _NEEDED_FIRST.get(row.method or "")) and not opening.get(needed):
        raise GraftError(
            f"{place} uses {row.method}, which the first stage must prepare for. "
            f"Give the row first = {{ {needed} = true }}."
        )
