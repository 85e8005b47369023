"""Plumbing that every reader and writer shares: text, archives, downloads, limits and safe saving."""
