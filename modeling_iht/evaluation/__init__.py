"""Filtered ranking, its metrics, and baselines that need no training."""
