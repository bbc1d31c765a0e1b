"""Text with inline codes, as a line whose tags the translator keeps, and back."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Generic, Literal, TypeVar

from graftmt.decoding.translator import Translator
from graftmt.languages import Direction
from graftmt.settings import Search

_Payload = TypeVar("_Payload")


@dataclass(frozen=True, eq=False)
class Code(Generic[_Payload]):
    role: Literal["opens", "closes", "alone"]
    payload: _Payload


Content = Sequence[str | Code[_Payload]]


@dataclass(frozen=True)
class Job:
    """How a file's text is to be translated."""

    translator: Translator
    direction: Direction
    search: Search

    def strings(self, strings: Sequence[str], places: Sequence[int]) -> list[str]:
        """`places` are their lines in the file, by which messages call them."""
        numbers = [n for n, each in zip(places, strings, strict=True) for _ in each.split("\n")]
        found = self.translator.stream(
            lines_of(strings), self.direction, self.search, numbers=numbers
        )
        return refilled(strings, [best[0].text for best in found])

    def contents(
        self, contents: Sequence[Content[_Payload]], places: Sequence[int]
    ) -> list[Content[_Payload]]:
        """Each code comes back once, and those that were nested still are."""
        lines = [Line(each) for each in contents]
        found = self.strings([line.text for line in lines], places)
        return [line.content(text) for line, text in zip(lines, found, strict=True)]


def lines_of(strings: Sequence[str]) -> list[str]:
    return [line.strip() for string in strings for line in string.split("\n")]


def refilled(strings: Sequence[str], translations: Sequence[str]) -> list[str]:
    """The strings with their `lines_of` replaced. Line breaks stay, and white space around them."""
    found = iter(translations)

    def line_for(line: str) -> str:
        return line.replace(line.strip(), next(found), 1)

    return ["\n".join(map(line_for, string.split("\n"))) for string in strings]


class Line(Generic[_Payload]):
    def __init__(self, content: Content[_Payload]) -> None:
        words, name = "".join(part for part in content if isinstance(part, str)), "x"
        while re.search(rf"</?{name}\d", words):  # The text's own tags must stay text.
            name += "x"
        self._codes: dict[str, Code[_Payload]] = {}
        parts, opened = [], []
        for number, part in enumerate(content):
            if isinstance(part, Code):
                tag = f"<{name}{number}/>"
                if part.role == "opens":
                    tag = f"<{name}{number}>"
                    opened.append(number)
                elif part.role == "closes" and opened:
                    tag = f"</{name}{opened.pop()}>"
                self._codes[tag] = part
            parts.append(tag if isinstance(part, Code) else part)
        self.text, self._tag = "".join(parts), re.compile(rf"(</?{name}\d+/?>)")

    def content(self, translation: str) -> Content[_Payload]:
        return [self._codes.get(part, part) for part in self._tag.split(translation) if part]
