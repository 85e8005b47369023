"""Readers of OBO, OBO Graphs and RDF."""
