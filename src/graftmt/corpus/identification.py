"""Which language some text is in, by py3langid."""

import math
from collections.abc import Collection
from functools import cache
from typing import Any


def identifiable(tag: str) -> str | None:
    """The code by which the identifier knows a language, if it does."""
    code = tag.partition("-")[0]
    return code if len(code) == 2 and code in _identifier().nb_classes else None


def ranked(text: str, among: Collection[str] = ()) -> list[tuple[str, float]]:
    """Codes with their probabilities, best first. Choosing `among` a few makes it far surer."""
    every = _identifier().rank(text)
    kept = [(code, float(score)) for code, score in every if not among or code in among]
    odds = [(code, math.exp(score - kept[0][1])) for code, score in kept]
    total = sum(each for _, each in odds)
    return [(code, each / total) for code, each in odds]


@cache
def _identifier() -> Any:
    from py3langid.langid import MODEL_FILE, LanguageIdentifier

    return LanguageIdentifier.from_model_file(MODEL_FILE)
