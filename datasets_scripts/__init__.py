"""Files in, one `KnowledgeGraph` out. This package knows no model."""

from .additions import read_additions
from .errors import GraphError
from .graph import KnowledgeGraph
from .loading import load_graph

__all__ = ["GraphError", "KnowledgeGraph", "load_graph", "read_additions"]
