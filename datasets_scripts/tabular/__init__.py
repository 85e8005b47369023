"""Readers of a user's tables: CSV, TSV, Parquet, JSON Lines and xlsx."""
