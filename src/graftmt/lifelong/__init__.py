"""Life-long learning: adding a language to a model, and keeping the others."""
