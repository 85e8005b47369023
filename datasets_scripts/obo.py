"""Ontologies in OBO format: terms are entities, and is_a and relationship lines are edges."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import fastobo

from .errors import GraphError
from .graph import KnowledgeGraph
from .obo_frames import id_text, read_frames
from .splitting import split_triples
from .triples import number_triples

_SUFFIXES = (".obo", ".obo.gz")


def is_obo(path: Path) -> bool:
    return path.name.lower().endswith(_SUFFIXES)


def read_obo(paths: Sequence[Path], seed: int) -> KnowledgeGraph:
    """One graph from all the files. Where they give a term different text, the first wins."""
    notes: list[str] = []
    ontology = _Ontology()
    for path in paths:
        ontology.add_file(path, notes)
    entity_ids, relation_ids, arrays = number_triples(
        {"train": ontology.live_edges()}, more_entities=ontology.terms - ontology.obsolete
    )
    if not len(arrays["train"]):
        files = ", ".join(map(str, paths))
        raise GraphError(f"There are no edges in {files}: no is_a or relationship line links live terms.")
    if undefined := [id_ for id_ in entity_ids if id_ not in ontology.terms]:
        notes.append(
            f"{len(undefined):,} of the entities, such as {undefined[0]}, are linked to but have no [Term], "
            "and so no text. Add their ontology as a source to name them."
        )
    graph = KnowledgeGraph.from_arrays(entity_ids, relation_ids, arrays)
    splits = split_triples(graph.train, graph.num_entities, seed)
    return replace(
        graph.with_text(ontology.term_text, ontology.relation_text),
        train=splits["train"],
        validation=splits["validation"],
        test=splits["test"],
        name="+".join(path.name[: path.name.lower().rindex(".obo")] for path in paths),
        notes=tuple(notes),
    )


class _Ontology:
    """What the files say. Edges wait here because a later frame may declare either end obsolete."""

    def __init__(self) -> None:
        self.terms: set[str] = set()
        self.obsolete: set[str] = set()
        self.term_text: defaultdict[str, dict[str, str]] = defaultdict(dict)
        self.relation_text: defaultdict[str, dict[str, str]] = defaultdict(dict, name={"is_a": "is a"})
        self._edges: list[tuple[str, str, str]] = []

    def add_file(self, path: Path, notes: list[str]) -> None:
        is_empty = True
        for frame, default_namespace in read_frames(path, notes):
            is_empty = False
            id_, is_term = id_text(frame.id), isinstance(frame, fastobo.term.TermFrame)
            text = self.term_text if is_term else self.relation_text
            for clause in frame:
                match clause.raw_tag():
                    case "name":
                        text["name"].setdefault(id_, clause.name.strip())
                    case "def":
                        text["description"].setdefault(id_, clause.definition.strip())
                    case "namespace":
                        text["type"].setdefault(id_, id_text(clause.namespace))
                    case "is_obsolete" if is_term and clause.obsolete:
                        self.obsolete.add(id_)
                    case "is_a" if is_term:
                        self._edges.append((id_, "is_a", id_text(clause.term)))
                    case "relationship" if is_term:
                        self._edges.append((id_, id_text(clause.typedef), id_text(clause.term)))
            if is_term:
                self.terms.add(id_)
                if default_namespace:
                    text["type"].setdefault(id_, default_namespace)
        if is_empty:
            raise GraphError(f"{path} is empty: it has no [Term] or [Typedef].")

    def live_edges(self) -> Iterator[tuple[str, str, str]]:
        return (edge for edge in self._edges if self.obsolete.isdisjoint((edge[0], edge[2])))
