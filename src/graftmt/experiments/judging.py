"""What is worked out from stored translations: significance, and lines in the wrong language."""

from collections.abc import Iterable, Sequence
from typing import Any

from sacrebleu.metrics.bleu import BLEU
from sacrebleu.significance import PairedTest

from graftmt.corpus.identification import identifiable, ranked


def p_values(
    baseline: Sequence[str],
    systems: Sequence[Sequence[str]],
    references: Sequence[str],
    signature: str,
) -> list[float]:
    """By paired bootstrap resampling, with the tokenizer that BLEU's `signature` names."""
    tokenizer = dict(part.split(":", 1) for part in signature.split("|"))["tok"]
    named = [(str(number), lines) for number, lines in enumerate([baseline, *systems])]
    metric = BLEU(tokenize=tokenizer, references=[references])
    results: list[Any] = PairedTest(named, {"BLEU": metric}, None, test_type="bs")()[1]["BLEU"]
    # sacreBLEU gives identical outputs its lowest p, since no resample then differs by more.
    return [
        1.0 if lines == baseline else float(result.p_value)
        for lines, result in zip(systems, results[1:], strict=True)
    ]


class LanguageCheck:
    """It chooses only among the given languages."""

    def __init__(self, languages: Iterable[str]) -> None:
        self._known = set(filter(None, map(identifiable, languages)))

    def wrong(self, lines: Sequence[str], language: str) -> float | None:
        """The percentage of lines that are blank or in another language, if it can tell."""
        code = identifiable(language)
        if code not in self._known or len(self._known) < 2:
            return None
        right = sum(bool(line) and ranked(line, self._known)[0][0] == code for line in lines)
        return 100 * (1 - right / len(lines))
