"""Files in, one `KnowledgeGraph` out. This package knows no model."""

from .errors import GraphError
from .graph import KnowledgeGraph
from .loading import load_graph
from .mixture import mix_graphs
from .sources.additions import read_additions
from .sources.decisions import new_term_id, read_decisions
from .sources.new_terms import read_new_terms
from .sources.questions import read_questions, read_triples

__all__ = [
    "GraphError",
    "KnowledgeGraph",
    "load_graph",
    "mix_graphs",
    "new_term_id",
    "read_additions",
    "read_decisions",
    "read_new_terms",
    "read_questions",
    "read_triples",
]
