"""New entities, and perhaps their edges, for a model that is already trained."""

from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from ..arrays import joined
from ..merging.merge import without_false_triples
from ..merging.readable_ids import named_table
from ..merging.spellings import match_ids
from ..merging.text import first_text, notes_of, require_one_text
from ..options import ReadOptions
from ..schema import ENTITY_SCHEMA
from ..tables.conventions import TEXT_NAMES
from .reading import SourceReader


def read_additions(
    entities: Any, triples: Any = None, **reading: Any
) -> tuple[pa.Table, list[tuple[str, str, str]], list[str]]:
    """Read a table of nodes and a source of edges, with `load_graph`'s options.

    Args:
        entities: Any table with an id or a name column, or lines of id, tab and text. Without an id
            column, the names are the ids. None lists no entity.

    Returns:
        The entities (id, name, description, type, synonyms) and the (head, relation, tail) ids, each
        distinct and in the order of its file; and notes for the user.

    Raises:
        GraphError: For anything wrong with the files.
    """
    options = ReadOptions(**reading)
    with SourceReader(options) as reader:
        nodes = [] if entities is None else reader.read(reader.expand(entities, "entity"))
        links = [] if triples is None else reader.read_edges(reader.expand(triples))
        require_one_text(nodes, TEXT_NAMES, joined(fragment.entity_ids for fragment in nodes))
        # In one file that holds both, the edges were not dropped.
        is_one_file = {fragment.path for fragment in nodes} == {fragment.path for fragment in links}
        notes = [
            fragment.dropped_note(count, reason)
            for fragment in (links if is_one_file else nodes + links)
            for reason, count in (+fragment.dropped).items()
        ]
        links = list(map(without_false_triples, links))
        match_ids(nodes + links, options)
    edges = []
    for fragment in links:
        ends, relations = fragment.ids("entity").to_pylist(), fragment.ids("relation").to_pylist()
        edges += [(ends[head], relations[kind], ends[tail]) for head, kind, tail in fragment.triples.tolist()]
    ids = pc.unique(joined(fragment.entity_ids for fragment in nodes))
    notes[:0] = notes_of(nodes + links)
    table = named_table(ids, ENTITY_SCHEMA, first_text(nodes, "entity"))
    return table, list(dict.fromkeys(edges)), list(dict.fromkeys(notes))
