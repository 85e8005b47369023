"""JSON-LD made safe to hand to the RDF parser: bounded in depth, and with no context to fetch."""

import json
import re
from collections import Counter
from functools import partial
from pathlib import Path
from typing import Any

from ..errors import GraphError, excerpt
from ..files.json_values import parse_json
from ..files.text import read_document

MAX_TERM_CHAIN = 16
_SCHEMA_ORG = re.compile(r"https?://(www\.)?schema\.org/?(docs/jsonldcontext\.json(ld)?)?")
_SCHEMA_ORG_CONTEXT = {
    "@vocab": "http://schema.org/",
    "schema": "http://schema.org/",
    "id": "@id",
    "type": "@type",
    "isPartOf": {"@type": "@id"},
}


def self_contained_json(path: Path, encoding: str) -> bytes:
    # `int` refuses a very long number, of which no digit matters here.
    decoder = json.JSONDecoder(
        object_pairs_hook=partial(_checked_object, path), parse_int=lambda n: int(n[:18])
    )
    return json.dumps(parse_json(path, read_document(path, encoding), decoder)).encode()


def _checked_object(path: Path, pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    node = dict(pairs)
    if len(node) < len(pairs):
        [(key, _)] = Counter(key for key, _ in pairs).most_common(1)
        raise GraphError(f"{path} has the key {excerpt(key)} twice in one object. Put its values in a list.")
    if "@context" in node:
        contexts = node["@context"] if isinstance(node["@context"], list) else [node["@context"]]
        node["@context"] = [_local_context(path, context) for context in contexts]
    return node


def _local_context(path: Path, context: Any) -> Any:
    if isinstance(context, str) and _SCHEMA_ORG.fullmatch(context):
        return _SCHEMA_ORG_CONTEXT
    if isinstance(address := context.get("@import") if isinstance(context, dict) else context, str):
        raise GraphError(
            f"{path} needs the context {excerpt(address)}, which is never fetched. "
            'Put its content in place of that address under "@context".'
        )
    if isinstance(context, dict):
        _check_term_chains(path, context)
    return context


def _check_term_chains(path: Path, context: dict[str, Any]) -> None:
    """The parser recurses when one term is defined by another."""
    pending = {}
    for term, definition in context.items():
        parts = definition if isinstance(definition, dict) else {"@id": definition}
        uses = [use for use in (term, *map(parts.get, ("@id", "@type", "@reverse"))) if isinstance(use, str)]
        pending[term] = {*uses, *(use.partition(":")[0] for use in uses if "://" not in use)} - {term}
    for _ in range(MAX_TERM_CHAIN):
        pending = {term: uses for term, uses in pending.items() if not pending.keys().isdisjoint(uses)}
    if pending:
        raise GraphError(
            f"{path} defines the term {excerpt(min(pending))} in a circle, or through a chain of terms "
            f"over the limit of {MAX_TERM_CHAIN}."
        )
