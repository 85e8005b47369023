"""The edges that an OWL class expression implies."""

from collections import defaultdict
from collections.abc import Iterator

from .iris import SUBCLASS_OF
from .rdf_vocabulary import OWL, RDF

_ON_PROPERTY, INTERSECTION_OF = OWL + "onProperty", OWL + "intersectionOf"
_FILLERS = (OWL + "someValuesFrom", OWL + "hasValue")
_ON_CLASS, _FIRST, _REST = OWL + "onClass", RDF + "first", RDF + "rest"

PARTS = {_ON_PROPERTY, INTERSECTION_OF, *_FILLERS, _ON_CLASS, _FIRST, _REST}
LEAST_COUNTS = {OWL + "qualifiedCardinality", OWL + "minQualifiedCardinality"}


def is_blank(node: str) -> bool:
    return node.startswith("_:") or "/.well-known/genid/" in node


class Expressions:
    """Restrictions, intersections and their lists, which RDF spreads over several statements."""

    def __init__(self) -> None:
        self._parts: defaultdict[str, dict[str, set[str]]] = defaultdict(dict)
        self.at_least_one: set[str] = set()

    def add(self, node: str, part: str, value: str) -> None:
        self._parts[part].setdefault(node, set()).add(value)

    def is_expression(self, node: str) -> bool:
        """Some stores give restrictions and lists an IRI."""
        return is_blank(node) or node in self._parts[_ON_PROPERTY] or node in self._parts[_FIRST]

    def implied_links(self, expression: str, kind_of: str = SUBCLASS_OF) -> Iterator[tuple[str, str]]:
        """Yield (relation, tail) for whatever falls under `expression`. Unions and "only" imply none."""
        pending, seen = [expression], {expression}
        while pending:
            node = pending.pop()
            if not self.is_expression(node):
                yield kind_of, node
                continue
            fillers = self._values(node, *_FILLERS, *[_ON_CLASS] * (node in self.at_least_one))
            for relation in self._values(node, _ON_PROPERTY):
                yield from ((relation, filler) for filler in fillers)
            following = self._values(node, INTERSECTION_OF, _FIRST, _REST) - seen - {RDF + "nil"}
            seen |= following
            pending += following

    def _values(self, node: str, *parts: str) -> set[str]:
        return {value for part in parts for value in self._parts[part].get(node, ())}
