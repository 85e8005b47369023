"""Benchmarks with a name or a layout of their own. It finds their files, and `tables` reads them."""
