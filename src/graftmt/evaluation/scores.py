"""BLEU and chrF, by sacreBLEU."""

from collections.abc import Sequence

from sacrebleu.metrics.bleu import BLEU
from sacrebleu.metrics.chrf import CHRF

from graftmt.decoding.translator import Translator
from graftmt.evaluation.report import Scores
from graftmt.languages import Direction
from graftmt.progress import line_counter
from graftmt.settings import Search

# BLEU needs words. For scripts without spaces, use what needs no further package.
_TOKENIZERS = {"zh": "zh", "yue": "zh"} | dict.fromkeys(
    ("ja", "th", "lo", "km", "my", "bo"), "char"
)


def score_texts(translations: Sequence[str], references: Sequence[str], language: str) -> Scores:
    bleu, chrf = BLEU(tokenize=_TOKENIZERS.get(language.partition("-")[0], "13a")), CHRF()
    return Scores(
        bleu=round(bleu.corpus_score(translations, [references]).score, 2),
        chrf=round(chrf.corpus_score(translations, [references]).score, 2),
        sentences=len(references),
        bleu_signature=str(bleu.get_signature()),
        chrf_signature=str(chrf.get_signature()),
    )


def score_model(
    translator: Translator,
    direction: Direction,
    pairs: Sequence[tuple[str, str]],
    search: Search = Search(),  # noqa: B008 (It is frozen.)
) -> Scores:
    sources, references = zip(*pairs, strict=True)
    with line_counter(f"Scoring {direction}", len(pairs)) as advance:
        found = list(translator.stream(sources, direction, search, advance=advance))
    return score_texts([best[0].text for best in found], references, direction.target)
