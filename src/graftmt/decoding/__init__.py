"""From a model and sentences to translations."""
