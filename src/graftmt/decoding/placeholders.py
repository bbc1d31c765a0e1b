"""What must come through translation unchanged: variables, addresses, tags, unknown text."""

import re
from bisect import bisect
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import count

_ATTRIBUTES = r"""\s(?=[^<>]*=|/?>)(?:[^<>"']|"[^<>"]*"|'[^<>']*'){0,2000}?"""
TAG = re.compile(rf"<(/?)([A-Za-z][\w:.-]*+|\d++)(?:{_ATTRIBUTES})?(/?)>")
_CONVERSION = r"[-+#0']?(?:\d{1,4}|\*)?(?:\.(?:\d{1,4}|\*))?(?:hh?|ll?|[zLjt])?[diouxXeEfFgGcsrp@]"
_UNNAMED = re.compile(rf"%{_CONVERSION}|\{{(?::[^{{}}]*)?\}}")  # These are filled in order.
_NO_URL = r'\s<>"\u0e00-\u0eff\u2e80-\uffef'  # Scripts without spaces go on right after one.
PLACEHOLDER = re.compile(
    "|".join([
        rf"(?:https?://|ftp://|www\.)[^{_NO_URL}]{{0,2000}}[^{_NO_URL}.,;:!?)\]'’”»]",
        r"(?a:(?<![\w.+-])[\w.+-]{1,64}@[\w-]+(?:\.[\w-]+)+)",
        TAG.pattern,
        r"\{\{[^{}]{1,200}\}\}|\{%[^{}]{1,200}%\}|\{\w+, ?(?:number|date|time)[^{}]{0,50}\}",
        r"[$%]?\{[\w.:!,#%<>\[\]-]{0,100}\}|(?a:(?<!\w)\$[A-Za-z_]\w+)",
        # Not the percent signs of "50%off", German "10 %ige" or Turkish "%3'ü".
        rf"%%|%(?:\(\w{{1,100}}\)|\d{{1,2}}\$){_CONVERSION}|(?<!(?<!%)\d)%(?!ig){_CONVERSION}",
        r"%[1-9](?![\w']|[.,]\d)|%[A-Z_]{3,100}\b%?|(?<!\d)%[YymHMSBbAaI]\b",
        r"&(?:[a-zA-Z]{2,10}|#\d{1,7}|#x[0-9a-fA-F]{1,6});",
    ])
)  # fmt: skip
VOID_TAGS = {"br", "hr", "img", "input", "link", "meta", "wbr"}  # HTML never closes these.
_MAY_HOLD_ONE = re.compile(r"[%{<@&$]|://|www\.")
_NUMBER = re.compile(r"\[?\s?\d+\s?\]|\[?\d+")
_HOLE, _CLING = "\t", "\n"  # Folded text has neither.

Span = tuple[int, int]


def placeholder_spans(text: str) -> list[Span]:
    return (
        [each.span() for each in PLACEHOLDER.finditer(text)] if _MAY_HOLD_ONE.search(text) else []
    )


def placeholders(text: str) -> list[str]:
    return [text[start:end] for start, end in placeholder_spans(text)]


def is_faithful(source: str, translation: str) -> bool:
    """Whether each placeholder came back once, and in an order that still works."""
    ours, theirs = placeholders(source), placeholders(translation)
    if ours == theirs:
        return True
    unnamed = ([each for each in side if _UNNAMED.fullmatch(each)] for side in (ours, theirs))
    tags = [[each for each in side if TAG.fullmatch(each)] for side in (ours, theirs)]
    nested = tags[0] == tags[1] or all(map(is_nested, tags))
    return Counter(ours) == Counter(theirs) and next(unnamed) == next(unnamed) and nested


def without_invented(source: str, translation: str) -> str:
    """For a source with no placeholder: an invented one would break the user's program."""

    def kept(found: re.Match[str]) -> str:
        percentage = found[0][0] == "%" and ("%" in source or found[0][1].isdigit())
        return found[0] if percentage else " "

    cleared = PLACEHOLDER.sub(kept, translation) if placeholder_spans(translation) else translation
    return translation if cleared == translation else " ".join(filter(None, cleared.split(" ")))


@dataclass(frozen=True)
class _Slot:
    text: str
    number: str  # Its stand-in.
    place: float  # The share of the sentence's other characters that come before it.
    hugs_left: bool
    hugs_right: bool
    has_unit: bool  # A word goes on right after it, as in %dpx.

    @property
    def is_markup(self) -> bool:
        return not TAG.sub("", self.text).strip()


class Masked:
    """A sentence with numbers in place of some stretches. Models copy numbers best."""

    def __init__(self, source: str, spans: Sequence[Span]) -> None:
        self._source, self._slots, spans = source, [], list(_joined(spans))
        others = len(source) - sum(end - start for start, end in spans)
        taken = set(re.findall(r"\d+", source))
        numbers = (str(n) for n in count(41, 3) if n % 10 and str(n) not in taken)
        parts, at, passed = [], 0, 0
        for start, end in spans:
            passed += start - at
            hugs = bool(source[start - 1 : start].strip()), bool(source[end : end + 1].strip())
            apart = source[start - 1 : start].isalnum(), source[end : end + 1].isalnum()
            slot = _Slot(source[start:end], next(numbers), passed / max(others, 1), *hugs, apart[1])
            self._slots.append(slot)
            stand_in = f"[{slot.number}]" if slot.is_markup else slot.number
            parts += [source[at:start], " " * apart[0], stand_in, " " * apart[1]]
            at = end
        self.text = "".join(parts) + source[at:]

    def restored(self, translation: str) -> tuple[str, bool]:
        """The translation with each stretch back in it, and whether the model placed them all."""
        text, places = self._without_numbers(without_invented(self.text, translation))
        sure = len(places) == len(self._slots)
        nearest = _word_breaks(text)
        located = [(places.get(s, nearest(s.place)), s, s in places) for s in self._slots]
        filled = _filled(text, sorted(located, key=lambda each: each[0]))
        if is_faithful(self._source, filled):
            return filled, sure
        in_order = zip(sorted(at for at, _, _ in located), self._slots, strict=True)
        return _filled(text, [(at, slot, False) for at, slot in in_order]), False

    def _without_numbers(self, translation: str) -> tuple[str, dict[_Slot, int]]:
        """And where each stand-in first stood. A number that the source lacks is a garbled one."""
        slots = {slot.number: slot for slot in self._slots}
        own, text, at = set(re.findall(r"\d+", self.text)) - set(slots), "", 0
        intact = set(re.findall(r"\d+", translation)) >= set(slots)
        places: dict[_Slot, int] = {}
        for found in _NUMBER.finditer(translation):
            slot = slots.get(number := found[0].strip("[] "))
            if slot is None and (intact or number in own):
                continue
            start, end = found.span()
            if slot and not slot.is_markup:  # Any brackets are the sentence's own.
                start += found[0].index(number)
                end = start + len(number)
            text, at = text + translation[at:start], end
            if slot:
                places.setdefault(slot, len(text))
        return text + translation[at:], places


def _joined(spans: Sequence[Span]) -> Iterator[Span]:
    """Stretches that touch or overlap, as one."""
    (start, end), *rest = sorted(spans)
    for following, last in rest:
        if following > end:
            yield start, end
            start = following
        end = max(end, last)
    yield start, end


def _word_breaks(text: str) -> Callable[[float], int]:
    """Gives the one nearest to a share of the text. Text without spaces can be cut anywhere."""
    words = text.rstrip(".!?:;…。！？ ")
    breaks = [0, *(each.start() for each in re.finditer(" ", words)), len(words)]

    def nearest(share: float) -> int:
        wanted = round(share * len(text))
        if share == 1 or len(breaks) == 2:
            return wanted
        after = bisect(breaks, wanted)
        return min(breaks[after - 1 : after + 1], key=lambda at: abs(at - wanted))

    return nearest


def _filled(text: str, located: Sequence[tuple[int, _Slot, bool]]) -> str:
    """The last of each triple says whether the model itself left room for the stretch."""
    parts: list[str] = []
    at = 0
    for place, slot, placed in located:
        # A tag clings to the side that it clung to. All else needs spaces if the model left none.
        loose = " " * (slot.is_markup or not placed)
        left = _CLING if slot.is_markup and slot.hugs_left else loose
        right = " " * text[place : place + 1].isalnum() if loose else ""
        opens = slot.is_markup and slot.hugs_right and not slot.hugs_left
        if opens or (placed and slot.has_unit and not slot.is_markup):
            right = _CLING
        parts += [text[at:place], left, _HOLE, right]
        at = place
    skeleton = "".join(parts) + text[at:]
    skeleton = re.sub(" +", " ", re.sub(f" *{_CLING} *", "", skeleton)).strip(" ")
    texts = (slot.text for _, slot, _ in located)
    return re.sub(_HOLE, lambda _: next(texts), skeleton)


def is_nested(tags: Iterable[str]) -> bool:
    """Whether each tag that opens is closed, the innermost first."""
    open_names: list[str] = []
    for closing, name, alone in (found.groups() for found in map(TAG.fullmatch, tags) if found):
        if closing and open_names[-1:] != [name]:
            return False
        if closing:
            open_names.pop()
        elif not alone and name.lower() not in VOID_TAGS:
            open_names.append(name)
    return not open_names
