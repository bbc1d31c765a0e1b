"""How good a model is, and how much of an old model it has kept."""
