"""LibreTranslate's requests, in any of the three ways that its clients send them."""

import json
from collections.abc import Mapping
from typing import Any
from urllib.parse import parse_qsl

from starlette.requests import Request

from graftmt.errors import GraftError
from graftmt.languages import language_tag

LARGEST_REQUEST = 1_000_000  # Bytes.
MOST_ALTERNATIVES = 10

_ALIASES = {"zt": "zh-Hant", "pb": "pt-BR"}


class Refusal(Exception):
    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


async def read_fields(request: Request) -> dict[str, Any]:
    """From the query string, and from a JSON or form body."""
    body = bytearray()
    async for block in request.stream():
        body += block
        if len(body) > LARGEST_REQUEST:
            raise Refusal(400, f"The request has over {LARGEST_REQUEST:,} bytes. Send it in parts.")
    fields: dict[str, Any] = dict(request.query_params)
    kind = request.headers.get("content-type", "")
    if kind.startswith("multipart/"):

        async def again() -> dict[str, Any]:
            return {"type": "http.request", "body": bytes(body)}

        return fields | dict(await Request(request.scope, again).form(max_files=0))
    try:
        if "json" not in kind:  # Starlette's own parser takes unescaped bytes for Latin-1.
            return fields | dict(parse_qsl(body.decode(), errors="strict"))
        parsed = json.loads(body or b"{}")
        json.dumps(parsed, ensure_ascii=False).encode()  # Which half a surrogate pair fails.
    except (ValueError, RecursionError) as error:
        raise GraftError("The body is not valid JSON, or a form, in UTF-8.") from error
    if not isinstance(parsed, dict):
        raise GraftError("The body must be a JSON object.")
    return fields | parsed


def texts_of(fields: Mapping[str, Any]) -> list[str]:
    given = fields.get("q")
    texts = given if isinstance(given, list) else [given]
    if not given or not all(isinstance(text, str) for text in texts):
        raise GraftError("Give q: a string, or in JSON a list of strings.")
    return texts  # type: ignore[return-value]


def word_of(fields: Mapping[str, Any], name: str, default: str | None = None) -> str:
    value = fields.get(name) or default
    if not isinstance(value, str) or len(value) > 200:
        raise GraftError(f"Give {name}, as a short string.")
    return value


def language_of(code: str) -> str:
    return language_tag(_ALIASES.get(code.lower(), code))


def alternatives_of(fields: Mapping[str, Any]) -> int:
    given = str(fields.get("alternatives") or 0)
    if given not in map(str, range(MOST_ALTERNATIVES + 1)):
        raise GraftError(f"Give alternatives as a whole number from 0 to {MOST_ALTERNATIVES}.")
    return int(given)
