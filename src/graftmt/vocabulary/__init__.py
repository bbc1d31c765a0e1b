"""Pieces, the languages that own them, and how the table of them grows."""
