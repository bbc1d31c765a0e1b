"""The one spelling in which every reader's text reaches a model."""

import re
import unicodedata

# No-break spaces carry meaning (French punctuation, digit groups), so a model should learn them.
_BREAKING_SPACES = re.compile(r"[^\S\u00a0\u2007\u202f]+")


def fold_spaces(text: str) -> str:
    """Turn each run of white space into one space, and strip the ends."""
    if text.isprintable():  # No white space but U+0020, so `split`, which is faster, will do.
        return " ".join(text.split())
    # Files joined with `cat` keep their BOMs in the middle.
    return _BREAKING_SPACES.sub(" ", text.replace("\ufeff", "")).strip()


def fold(text: str) -> str:
    """Fold white space, and compose characters (NFC)."""
    return unicodedata.normalize("NFC", fold_spaces(text))
