"""What the columns of edge and node tables are usually called."""

import re
import unicodedata
from collections.abc import Sequence

END_NAMES = (
    *(("head", "tail"), ("subject", "object"), ("subj", "obj"), ("source", "target"), ("src", "dst")),
    *(("source", "destination"), ("from", "to"), ("start", "end"), ("child", "parent"), ("lhs", "rhs")),
    *(("entity1", "entity2"), ("node1", "node2"), ("e1", "e2"), ("h", "t"), ("s", "o")),
)
RELATION_NAMES = ("predicate", "pred", "relation", "relationship", "rel", "property", "edge", "interaction")
# These often mean something else, so they count only where nothing above does.
VAGUE_RELATION_NAMES = ("type", "label")
RELATION_LETTERS = ("r", "p")

ID_ENDINGS = ("id", "nodeid", "entityid", "iri", "uri", "curie")
NODE_ID_NAMES = ("id", "nodeid", "entityid", "identifier", "curie", "iri", "uri", "entity", "node")
RELATION_ID_NAMES = ("relationid", "predicateid", "relation", "predicate")
# Best first. "text" may be a name, a description or both.
TEXT_NAMES = {
    "name": ("name", "label", "preflabel", "preferredlabel", "displayname", "title", "symbol"),
    "description": ("description", "definition", "desc", "def", "abstract", "summary"),
    "type": ("type", "category", "kind", "labels"),
    "text": ("text",),
}

# The reserved columns of Gremlin, APOC and Neo4j's bulk import.
_RESERVED = {
    **{"~from": "head", "~to": "tail", "~label": "label", "~id": "id"},
    **{"_start": "head", "_end": "tail", "_type": "relation", "_id": "id", "_labels": "label"},
    **{":start_id": "head", ":end_id": "tail", ":type": "relation", ":id": "id", ":label": "label"},
}
_NEO4J = re.compile(r"[\w ]*(:\w+)(?:\((.*)\))?(?:\{.*\})?")
_VALUE_TYPE = re.compile(r":(string|int|long|float|double|bool|boolean|date)(\(\w+\))?(\[\])?$")


def word(cell: str) -> str:
    """A column's name without case, spacing, punctuation or value type: "Name:String" -> "name"."""
    name = _VALUE_TYPE.sub("", unicodedata.normalize("NFKC", cell).strip().lower())
    return re.sub(r"[\W_]", "", name)


def reserved_role(cell: str) -> str | None:
    """One of head, relation, tail, id and label, for a column that a graph database reserves."""
    name = cell.strip(' "').lower()
    if match := _NEO4J.fullmatch(name):
        # "rdf:type" is an ordinary label, where "kind:TYPE" and ":type" are not.
        return _RESERVED.get(match[1]) if name[0] == ":" or match[1].upper() in cell else None
    return _RESERVED.get(name)


def id_space(cell: str) -> str:
    """ "Person" for Neo4j's ":START_ID(Person)"."""
    match = reserved_role(cell) and _NEO4J.fullmatch(cell.strip())
    return (match[2] or "") if match else ""


def columns_named(words: Sequence[str], names: Sequence[str]) -> list[int]:
    """In the order of `names`."""
    return [column for name in names for column, found in enumerate(words) if found == name]


def column_order(cells: Sequence[str]) -> list[int] | None:
    """Where head, relation and tail stand in three cells, or None if they are not a header."""
    heads, tails = zip(*END_NAMES, strict=True)
    roles = heads, (*RELATION_NAMES, *VAGUE_RELATION_NAMES, *RELATION_LETTERS), tails
    # "Head ID", ":START_ID" and "tail_entity" all count.
    words = [re.sub(r"(?<=...)(id|entity|node|name|type)$", "", word(cell)) for cell in cells]
    order = [[column for column, found in enumerate(words) if found in names] for names in roles]
    return [columns[0] for columns in order] if all(order) else None
