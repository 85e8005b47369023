"""All that inference needs. These files are copied into every checkpoint.

So the folder stays flat, imports its siblings only as `from .module import name`, and uses nothing
beyond torch, transformers and what they install. `saving.py` alone is swapped for what it imports.
"""
