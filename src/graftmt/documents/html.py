"""HTML. Tags come back byte for byte, and what the model writes is always escaped."""

import re
from collections.abc import Iterator, Sequence
from html import escape, unescape

from graftmt.decoding.placeholders import VOID_TAGS
from graftmt.documents.inline import Code, Content, Line

_TOKEN = re.compile(
    r"""<!--.*?(?:-->|\Z)|<[!?][^<>]*>|<(/?)([a-zA-Z][^\s/<>]*+)(?:[^<>"']|"[^"]*+"|'[^']*+')*+>""",
    re.S,
)
_INLINE = {
    "a", "abbr", "b", "bdi", "bdo", "cite", "code", "data", "del", "dfn", "em", "font", "i", "img",
    "ins", "kbd", "mark", "q", "s", "samp", "small", "span", "strong", "sub", "sup", "time", "u",
    "var", "wbr",
}  # fmt: skip
_NOT_PROSE = {"script", "style", "code", "pre", "kbd", "samp", "var", "textarea", "svg", "math"}
_OPTED_OUT = re.compile(
    r"""\stranslate\s*=\s*["']?no\b|\sclass\s*=\s*["'][\w -]*?\bnotranslate\b""", re.I
)
_SPACES = re.compile(r"[ \t\r\n\f]+")


class Page:
    """`strings` are the runs of prose between block-level tags."""

    def __init__(self, html: str) -> None:
        self._parts = [part if isinstance(part, str) else Line(part) for part in _parts(html)]
        self.strings = [part.text for part in self._parts if isinstance(part, Line)]

    def translated(self, strings: Sequence[str]) -> str:
        found, written = iter(strings), []
        for part in self._parts:
            content = [Code("alone", part)] if isinstance(part, str) else part.content(next(found))
            written += [x.payload if isinstance(x, Code) else escape(x, False) for x in content]
        return "".join(written)


def _parts(html: str) -> Iterator[str | Content[str]]:
    run: list[str | Code[str]] = []
    start = at = 0
    while True:
        tag = _TOKEN.search(html, at)
        place = tag.start() if tag else len(html)
        run.append(_SPACES.sub(" ", unescape(html[at:place])))
        name = (tag[2] or "").lower() if tag else ""
        at = tag.end() if tag else place
        skipped = tag and not tag[1] and (name in _NOT_PROSE or _OPTED_OUT.search(tag[0]))
        if tag and skipped and name and name not in VOID_TAGS and not tag[0].endswith("/>"):
            at = _end_of(name, html, at)
        if tag and name in _INLINE:
            alone = skipped or name in VOID_TAGS
            run.append(Code("alone" if alone else "closes" if tag[1] else "opens", html[place:at]))
            continue
        prose = any(isinstance(part, str) and part.strip() for part in run)
        yield run if prose else html[start:place]
        yield html[place:at]
        run, start = [], at
        if tag is None:
            return


def _end_of(name: str, html: str, at: int) -> int:
    """Of the element whose content starts here."""
    depth = 1
    for tag in re.compile(rf"<(/?){re.escape(name)}\b[^<>]*>", re.I).finditer(html, at):
        depth += -1 if tag[1] else name not in ("script", "style")
        if not depth:
            return tag.end()
    return len(html)
