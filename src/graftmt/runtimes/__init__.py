"""Exports, which other libraries run with no code of ours."""
