"""What every reader yields."""

# Its line or row in the file, its source and target, and why it is no pair, if it is none.
Record = tuple[int, str, str, str | None]

UNTRANSLATED, FUZZY, OBSOLETE = "untranslated", "fuzzy", "obsolete"
LOCKED, OTHER_LANGUAGES = "not for translation", "other languages"
