"""Compiled loops. Those that a model is handed, in `fast.FAST`, have a plain twin in `models/`."""
