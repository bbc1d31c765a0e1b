"""What must come through translation unchanged: variables, addresses, tags, unknown text."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import count

TAG = re.compile(
    r"""<(/?)([A-Za-z][\w:.-]*|\d+)(?:\s(?:[^<>"']|"[^<>"]*"|'[^<>']*'){0,2000}?)?(/?)>"""
)
_CONVERSION = r"[-+#0]?\d{0,4}(?:\.\d{1,4})?(?:hh?|ll?|z)?[diouxXeEfFgGcsrp@]"
_UNNAMED = re.compile(rf"%{_CONVERSION}|\{{(?::[^{{}}]*)?\}}")  # These are filled in order.
PLACEHOLDER = re.compile(
    "|".join([
        r"(?:https?://|ftp://|www\.)[^\s<>\"]*[^\s<>\".,;:!?)\]'’”»]",
        r"(?<![\w.+-])[\w.+-]{1,64}@[\w-]+(?:\.[\w-]+)+",
        TAG.pattern,
        r"\{\{[^{}]{1,200}\}\}|\{%[^{}]{1,200}%\}|[$%]?\{[\w.:!,#<>\[\]-]{0,100}\}",
        rf"%%|%(?:\(\w+\)|\d+\$){_CONVERSION}|(?<!\d)%{_CONVERSION}|%\d\b|%[A-Z_]{{3,}}\b%?",
        r"&(?:[a-zA-Z]{2,10}|#\d{1,7}|#x[0-9a-fA-F]{1,6});",
    ])
)  # fmt: skip
VOID_TAGS = {"br", "hr", "img", "input", "link", "meta", "wbr"}  # HTML never closes these.
_MAY_HOLD_ONE = re.compile(r"[%{<@&]|://|www\.")
_NUMBER = re.compile(r"\[?\s?\d+\s?\]|\[?\d+")
_WORD_BREAK = re.compile(r" |$")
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


def without_placeholders(text: str) -> str:
    """For output whose input had none: an invented one would break the user's program."""
    while placeholder_spans(text):
        text = " ".join(filter(None, PLACEHOLDER.sub(" ", text).split(" ")))
    return text


@dataclass(frozen=True)
class _Slot:
    text: str
    number: str  # Its stand-in.
    place: float  # The share of the sentence's other characters that come before it.
    hugs_left: bool
    hugs_right: bool

    @property
    def is_markup(self) -> bool:
        return not TAG.sub("", self.text).strip()


class Masked:
    """A sentence with numbers in place of some stretches. Models copy numbers best."""

    def __init__(self, source: str, spans: Sequence[Span]) -> None:
        self._source, self._slots, spans = source, [], list(_joined(spans))
        others = len(source) - sum(end - start for start, end in spans)
        numbers = (str(n) for n in count(41, 3) if n % 10 and str(n) not in source)
        parts, at, passed = [], 0, 0
        for start, end in spans:
            passed += start - at
            hugs = bool(source[start - 1 : start].strip()), bool(source[end : end + 1].strip())
            slot = _Slot(source[start:end], next(numbers), passed / max(others, 1), *hugs)
            self._slots.append(slot)
            apart = source[start - 1 : start].isalnum(), source[end : end + 1].isalnum()
            stand_in = f"[{slot.number}]" if slot.is_markup else slot.number
            parts += [source[at:start], " " * apart[0], stand_in, " " * apart[1]]
            at = end
        self.text = "".join(parts) + source[at:]

    def restored(self, translation: str) -> tuple[str, bool]:
        """The translation with each stretch back in it, and whether the model placed them all."""
        text, places = self._without_numbers(without_placeholders(translation))
        sure = len(places) == len(self._slots)
        located = [(places.get(s, _word_break(text, s.place)), s, s in places) for s in self._slots]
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


def _word_break(text: str, share: float) -> int:
    """The one nearest to this share of the text. Text without spaces can be cut anywhere."""
    wanted, words = round(share * len(text)), len(text.rstrip(".!?:;…。！？ "))
    if share == 1 or " " not in text:
        return wanted
    breaks = [0, words, *(each.start() for each in _WORD_BREAK.finditer(text[:words]))]
    return min(breaks, key=lambda at: abs(at - wanted))


def _filled(text: str, located: Sequence[tuple[int, _Slot, bool]]) -> str:
    """The last of each triple says whether the model itself left room for the stretch."""
    parts: list[str] = []
    at = 0
    for place, slot, placed in located:
        # A tag clings to the side that it clung to. All else needs spaces if the model left none.
        loose = " " * (slot.is_markup or not placed)
        left = _CLING if slot.is_markup and slot.hugs_left else loose
        right = " " * text[place : place + 1].isalnum() if loose else ""
        if slot.is_markup and slot.hugs_right and not slot.hugs_left:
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
