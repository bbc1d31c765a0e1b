"""Add a language to a translation model, without the old data and without forgetting."""
