"""Recipes, samplers, collators, and the one loop that trains every model."""
