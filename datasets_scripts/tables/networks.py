"""A networkx graph as a table of nodes and one of edges. GraphML, GEXF and GML files come this way."""

import ast
import io
import re
import warnings
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element, tostring

from defusedxml import ElementTree

from ..errors import GraphError, line_error
from ..files.limits import MAX_DOCUMENT_BYTES
from ..files.text import read_document, read_lines
from ..files.unpacking import ending, open_unpacked
from .records import record_table
from .table import Table

ENDINGS = (".graphml", ".gexf", ".gml")
_EDGE_LIST_LINE = re.compile(r"(\S+) (\S+) (\{(?:'.*)?\})")
_GML_GRAPH = re.compile(r'\A(?:"[^"]*"|#.*|[^"#])*?\bgraph\s*\[')


def network_tables(graph: Any, path: Path, keys_are_relations: bool = False) -> list[Table]:
    """The ids go into Neo4j's reserved columns, which no attribute is mistaken for."""

    def nodes() -> Iterator[tuple[int, Any]]:
        defaults = graph.graph.get("node_default", {})
        for number, (node, attributes) in enumerate(graph.nodes(data=True), 1):
            yield number, {":ID": _node_id(node)} | defaults | attributes

    def edges() -> Iterator[tuple[int, Any]]:
        defaults = graph.graph.get("edge_default", {})
        rows = graph.edges(keys=True, data=True) if graph.is_multigraph() else graph.edges(data=True)
        for number, (head, tail, *key, attributes) in enumerate(rows, 1):
            named = {"label": key[0]} if keys_are_relations and key and isinstance(key[0], str) else {}
            yield (
                number,
                {":START_ID": _node_id(head), ":END_ID": _node_id(tail)} | named | defaults | attributes,
            )

    return [record_table(path, "nodes", "node", nodes), record_table(path, "edges", "edge", edges)]


def _node_id(node: object) -> object:
    return str(node) if isinstance(node, tuple | frozenset) else node


def read_network(path: Path, encoding: str) -> list[Table]:
    """Every file is read as a directed multigraph. Otherwise networkx would turn some edges round."""
    import networkx  # Takes a fifth of a second, and few graphs need it.

    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", module="networkx")  # About ports, and keys without a type.
            if ending(path) == ".gml":
                text = _GML_GRAPH.sub(r"\g<0> directed 1 multigraph 1 ", read_document(path, encoding))
                graph = networkx.parse_gml(text, label=None)
            else:
                with open_unpacked(path, MAX_DOCUMENT_BYTES) as file:
                    root = ElementTree.fromstring(file.read())
                read = (
                    networkx.read_gexf
                    if _tag(root) == "gexf"
                    else partial(networkx.read_graphml, force_multigraph=True)
                )
                graph = read(io.BytesIO(tostring(_as_one_directed_graph(root))))
    except GraphError:
        raise
    except Exception as error:  # networkx passes on whatever a damaged file happens to raise.
        raise GraphError(f"Cannot read {path} as {ending(path)[1:]}: {error!r}.") from error
    return network_tables(graph, path)


def _as_one_directed_graph(root: Element) -> Element:
    """networkx would also skip further and nested graphs, and keep one of the edges that share an id."""
    first, *others = (element for element in root.iter() if _tag(element) == "graph")
    first.attrib |= {"edgedefault": "directed", "defaultedgetype": "directed"}
    for other in others:
        first.extend(child for child in other if _tag(child) != "data")
        other.clear()
    for element in first.iter():
        if _tag(element) == "edge":
            for name in ("id", "type", "directed"):
                element.attrib.pop(name, None)
    return root


def _tag(element: Element) -> str:
    return element.tag.rpartition("}")[2]


def is_edge_list(lines: list[str]) -> bool:
    return bool(lines) and all(map(_EDGE_LIST_LINE.fullmatch, lines))


def read_edge_list(path: Path, encoding: str) -> Table:
    """networkx's `write_edgelist` ends each line with a dict of attributes."""

    def edges() -> Iterator[tuple[int, Any]]:
        for number, line in read_lines(path, encoding):
            try:
                # NumPy's numbers are written as calls, such as np.float64(0.5).
                head, tail, attributes = re.sub(r"\bnp\.\w+\(", "(", line).split(" ", 2)
                yield number, {":START_ID": head, ":END_ID": tail} | ast.literal_eval(attributes)
            except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError) as error:
                raise line_error(path, number, "expected two ids and a dict of plain values.") from error

    return record_table(path, "", "line", edges)
