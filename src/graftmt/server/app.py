"""The endpoints, and who may call them."""

import asyncio
import ipaddress
import secrets
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Any

from fastapi import Depends, FastAPI, Request
from fastapi.concurrency import run_in_threadpool
from fastapi.middleware.cors import CORSMiddleware
from fastapi.responses import FileResponse, JSONResponse
from starlette.exceptions import HTTPException

from graftmt.documents.html import Page
from graftmt.documents.inline import lines_of, refilled
from graftmt.errors import GraftError
from graftmt.languages import Direction, english_name, matching_tags
from graftmt.models.history import described
from graftmt.server.batching import Batcher, Busy
from graftmt.server.catalog import Catalog
from graftmt.server.protocol import (
    Refusal,
    alternatives_of,
    language_of,
    read_fields,
    texts_of,
    word_of,
)
from graftmt.settings import Search

_PAGE = Path(__file__).with_name("page")
_PAGE_FILES = {"": "index.html", "page.js": "page.js", "page.css": "page.css"}
_PAGE_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src data:; frame-ancestors 'none'"
}


def make_app(
    catalog: Catalog, api_key: str | None = None, origins: Collection[str] = (), local: bool = True
) -> FastAPI:
    """A `local` server answers only to this machine's own names, which defeats DNS rebinding."""

    async def admit(request: Request) -> None:
        origin, host = request.headers.get("origin"), request.headers.get("host")
        if local and not is_loopback(request.url.hostname or ""):
            raise Refusal(403, "This server answers only on localhost. See --host.")
        if origin and origin.partition("://")[2] != host and {origin, "*"}.isdisjoint(origins):
            raise Refusal(
                403, "Pages of other origins may not call this server. See --allow-origin."
            )

    async def fields_of(request: Request) -> dict[str, Any]:
        fields = await read_fields(request)
        if api_key and not fields.get("api_key"):
            raise Refusal(400, "This server needs an api_key.")
        if api_key and not secrets.compare_digest(
            str(fields["api_key"]).encode(), api_key.encode()
        ):
            raise Refusal(403, "The api_key is wrong.")
        return fields

    app, batcher = FastAPI(openapi_url=None, dependencies=[Depends(admit)]), Batcher()
    if origins:
        app.add_middleware(CORSMiddleware, allow_origins=list(origins), allow_methods=["*"])
    for kind in GraftError, Refusal, Busy, HTTPException, Exception:
        app.add_exception_handler(kind, _error)

    @app.post("/translate")
    async def translate(request: Request) -> JSONResponse:
        return JSONResponse(await _translate(await fields_of(request), catalog, batcher))

    @app.post("/detect")
    async def detect(request: Request) -> JSONResponse:
        text = " ".join(texts_of(await fields_of(request)))
        return JSONResponse(
            list(map(_verdict, (await run_in_threadpool(catalog.detect, text))[:3]))
        )

    @app.get("/languages")
    def languages() -> JSONResponse:
        return JSONResponse([
            {"code": tag, "name": _name(tag), "targets": targets}
            for tag, targets in catalog.targets.items()
        ])  # fmt: skip

    @app.post("/models")
    async def models(request: Request) -> JSONResponse:
        await fields_of(request)
        return JSONResponse([
            {"name": each.name, "targets": each.targets, **_summary(each.facts)}
            for each in catalog.models
        ])  # fmt: skip

    @app.get("/health")
    async def health() -> JSONResponse:
        return JSONResponse({"status": "ok"})

    @app.get("/{name}")
    @app.get("/")
    async def page(request: Request) -> FileResponse:
        if (file := _PAGE_FILES.get(request.path_params.get("name", ""))) is None:
            raise Refusal(404, "There is no such page. /translate and /detect take POST.")
        return FileResponse(_PAGE / file, headers=_PAGE_HEADERS)

    return app


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


async def _translate(
    fields: Mapping[str, Any], catalog: Catalog, batcher: Batcher
) -> dict[str, Any]:
    texts, source, kind = (
        texts_of(fields),
        word_of(fields, "source"),
        word_of(fields, "format", "text"),
    )
    target, count = language_of(word_of(fields, "target")), alternatives_of(fields)
    if kind not in ("text", "html"):
        raise GraftError(f"The format '{kind}' is not supported. Use text or html.")
    pages = await run_in_threadpool(lambda: list(map(Page, texts))) if kind == "html" else []
    strings = [string for page in pages for string in page.strings] if pages else texts
    reply: dict[str, list[Any]] = {}
    if source.lower() == "auto":
        detected = (await run_in_threadpool(catalog.detect, " ".join(strings)))[0]
        source, reply["detectedLanguage"] = detected[0], [_verdict(detected)] * len(texts)
    source, lines = language_of(source), lines_of(strings)
    wanted, model = Direction(source, target), fields.get("model") and word_of(fields, "model")
    ranks = [texts]
    if not matching_tags(source, [target]) or target in catalog.targets.get(source, ()):
        translator, direction = catalog.route(wanted, model or None)
        wide = 1 if pages else count + 1
        work = translator, direction, Search(max(Search.beam, wide), wide)
        found = await asyncio.wrap_future(batcher.submit(work, lines))
        ranks = [
            refilled(strings, [x[min(n, len(x) - 1)].text for x in found]) for n in range(wide)
        ]
        if pages:
            rest = iter(ranks[0])
            ranks = [[page.translated([next(rest) for _ in page.strings]) for page in pages]]
        elif translator.via:
            reply["pivotText"] = refilled(strings, [best[0].pivot or "" for best in found])
        if flagged := [n for n, best in enumerate(found) if best[0].cut or best[0].guessed]:
            reply["needsReview"] = _flags(
                flagged, [p.strings for p in pages] or [[t] for t in texts]
            )
    reply["translatedText"] = ranks[0]
    if count:
        reply["alternatives"] = [list(dict.fromkeys(each))[1:] for each in zip(*ranks, strict=True)]
    return {key: each if isinstance(fields["q"], list) else each[0] for key, each in reply.items()}


def _flags(flagged: Sequence[int], texts: Sequence[Sequence[str]]) -> list[bool]:
    """Whether each text has one of the flagged lines."""
    owners = [number for number, strings in enumerate(texts) for _ in lines_of(strings)]
    affected = {owners[line] for line in flagged}
    return [number in affected for number in range(len(texts))]


def _summary(facts: Mapping[str, Any]) -> dict[str, Any]:
    legs = [
        event
        for leg in facts.get("legs", ())
        for event in leg["history"]
        if event["command"] != "cascade"
    ]
    history = [
        {"text": described(event), "curve": event.get("outcome", {}).get("curve", [])}
        for event in (*legs, *facts["history"])
    ]
    return {"via": facts.get("via"), "history": history, "report": facts.get("report")}


def _verdict(detected: tuple[str, float]) -> dict[str, Any]:
    return {"language": detected[0], "confidence": round(100 * detected[1], 1)}


def _name(tag: str) -> str:
    name = english_name(tag.partition("-")[0])
    return tag if name is None else f"{name} ({tag})" if "-" in tag else name


def _error(_: Request, error: Exception) -> JSONResponse:
    status, message = 500, "The translation failed. The server's log says why."
    if isinstance(error, Busy):
        status, message = 429, "Too much text is waiting. Try again shortly."
    elif isinstance(error, HTTPException):
        status, message = error.status_code, error.detail
    elif isinstance(error, Refusal | GraftError):
        status, message = getattr(error, "status", 400), str(error)
    return JSONResponse({"error": message}, status)
