"""Checking what TOML gives against type annotations, so that each key is declared only once."""

import inspect
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import is_dataclass
from types import UnionType
from typing import Any, Literal, TypeVar, Union, get_args, get_origin

from graftmt.errors import GraftError

_Record = TypeVar("_Record")

_TYPE_NAMES = {
    str: "text",
    int: "a whole number",
    float: "a number",
    bool: "true or false",
    dict: "a table",
}


def read_table(kind: Callable[..., _Record], table: Mapping[str, Any], place: str) -> _Record:
    """The dataclass `kind`, with the fields that `table` gives it."""
    fields = inspect.signature(kind).parameters
    check_values(table, fields, place)
    for name, field in fields.items():
        if field.default is field.empty and name not in table:
            raise GraftError(f"{place} has no '{name}'. Give it one.")
    values = dict(table)
    for name, value in table.items():
        inner = next(iter(get_args(fields[name].annotation)), None)
        if isinstance(inner, type) and is_dataclass(inner):
            values[name] = [
                read_table(inner, each, f"[[{name}]] {number}")
                for number, each in enumerate(value, 1)
            ]
    return kind(**values)


def check_values(
    table: Mapping[str, Any], parameters: Mapping[str, inspect.Parameter], place: str
) -> None:
    for name, value in table.items():
        if name not in parameters:
            raise GraftError(f"{place} takes no '{name}'. Use {', '.join(parameters)}.")
        if not _fits(value, kind := parameters[name].annotation):
            raise GraftError(f"{place} has {name} = {value!r}. Give {_described(kind)}.")


def check_distinct(values: Collection[object], what: str) -> None:
    seen = set()
    for value in values:
        if value in seen:
            raise GraftError(f"The {what} '{value}' comes twice. Change or remove one.")
        seen.add(value)


def _fits(value: object, kind: Any) -> bool:
    origin, parts = get_origin(kind), get_args(kind)
    if origin in (Union, UnionType):
        return any(_fits(value, part) for part in parts)
    if origin is Literal:
        return value in parts
    if origin in (list, Iterable):
        return isinstance(value, list) and all(_fits(each, parts[0]) for each in value)
    if origin is dict or is_dataclass(kind):
        return isinstance(value, dict)
    return type(value) is kind or (kind is float and type(value) is int)


def _described(kind: Any) -> str:
    origin, parts = get_origin(kind), get_args(kind)
    if origin in (Union, UnionType):
        return " or ".join(_described(part) for part in parts if part is not type(None))
    if origin is Literal:
        return f"one of {', '.join(parts)}"
    if origin in (list, Iterable):
        return f"a list in which each is {_described(parts[0])}"
    return _TYPE_NAMES.get(origin or kind, "a table")
