"""Accepted links, written in the formats of the tools that keep the source."""
