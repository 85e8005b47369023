"""Which syntax a file is in, by its ending and by how it begins."""

import re
from contextlib import suppress
from pathlib import Path

from ..errors import GraphError
from ..files.text import text_chunks
from ..files.unpacking import ending

# Oxigraph knows the syntaxes of RDF by these words.
OBO_FORMAT, OBO_GRAPHS, TURTLE, JSON_LD, RDF_XML = "obo", "obographs", "ttl", "jsonld", "rdf"
CONVERT_OWL = "Save it as RDF/XML or Turtle, in Protégé or with `robot convert`."

_BY_ENDING = {
    **dict.fromkeys((".ttl", ".turtle", ".n3"), TURTLE),
    **dict.fromkeys((".jsonld", ".json-ld"), JSON_LD),
    **{".obo": OBO_FORMAT, ".nt": "nt", ".ntriples": "nt", ".nq": "nq", ".nquads": "nq", ".trig": "trig"},
    **dict.fromkeys((".rdf", ".rdfs", ".owl", ".owx", ".ofn", ".omn")),  # These are used for every syntax.
}
_XML_START = re.compile(r"\s*<(\?xml|!|html>|[\w.:-]+\s+[\w.:-]+\s*=)")
# A declaration of UTF-16 is either beside a byte-order mark, or false.
_XML_ENCODING = re.compile(r"""<\?xml[^>]*encoding\s*=\s*["'](?!utf-?(?:16|32))([\w.-]+)""", re.IGNORECASE)
_JSON_START = re.compile(r"\s*(\{|\[\s*\{)")
_OBO_GRAPHS_START = re.compile(r'\s*\{\s*("(meta|@context)".*)?"graphs"\s*:\s*\[', re.DOTALL)
_OWL_START = re.compile(r"(?:\s|#.*\n)*(?:Prefix|Ontology)(?:\s*(\()|:\s)")


def is_ontology(path: Path, encoding: str) -> bool:
    """Only .json and .xml files are opened, as those may also be tables, GraphML or GEXF."""
    if ending(path) not in (".json", ".xml"):
        return ending(path) in _BY_ENDING
    start = _beginning(path, encoding)
    if ending(path) == ".xml":
        return bool(re.search("rdf-syntax-ns#|/owl#", start)) and not re.search(r"<(graphml|gexf)\b", start)
    # A table may have a column "@id". Without a context, JSON-LD must also have IRIs for keys.
    is_expanded = re.search(r'"@id"\s*:', start) and re.search(r'"(https?|urn):[^"]*"\s*:', start)
    return bool(is_expanded or re.search(r'"@(context|graph)"\s*:', start) or _OBO_GRAPHS_START.match(start))


def syntax_of(path: Path, encoding: str) -> tuple[str, str]:
    """The file's syntax, and its encoding: the one given, unless XML declares another."""
    start = _beginning(path, encoding)
    if ending(path) == ".obo" or start.startswith("format-version:"):
        return OBO_FORMAT, encoding
    if _XML_START.match(start):
        return RDF_XML, declared[1] if (declared := _XML_ENCODING.match(start)) else encoding
    if match := _OWL_START.match(start):
        name = "functional" if match[1] else "Manchester"
        raise GraphError(f"{path} is in OWL's {name} syntax, which is not RDF. {CONVERT_OWL}")
    if _OBO_GRAPHS_START.match(start):
        return OBO_GRAPHS, encoding
    return _BY_ENDING.get(ending(path)) or (JSON_LD if _JSON_START.match(start) else TURTLE), encoding


def _beginning(path: Path, encoding: str) -> str:
    """Any bytes are Latin-1, which is enough to tell the syntax. The reader then reports what is wrong."""
    for attempt in (encoding, "latin-1"):
        with suppress(GraphError):
            for _, text in text_chunks(path, attempt):
                return text[: 1 << 16]
    return ""
