"""Going through a pivot language: the trainable cascade, and its baselines."""
