"""Readers of RDF and OBO."""
