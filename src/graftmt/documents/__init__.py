"""Whole files and pages, of which only the text is translated."""
