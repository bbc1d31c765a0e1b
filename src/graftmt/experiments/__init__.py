"""Recipes: whole comparisons of methods, run stage by stage and set out as tables."""
