"""From a curator's decisions to the links and terms that the source lacks."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from datasets_scripts import KnowledgeGraph, new_term_id
from datasets_scripts.sources.decisions import NEW_PREFIX, Decision
from datasets_scripts.triples import triple_keys

from ..models.errors import IHTError
from .semantics import Link, Semantics

# A list that a spreadsheet saved as .xlsx still has the apostrophe that kept "-5" from being a formula.
SLIPS = re.compile(r"^\s*'?|\s+$")


@dataclass(frozen=True)
class NewTerm:
    name: str
    definition: str


@dataclass(frozen=True)
class Changes:
    """What every format's writer is given.

    Attributes:
        links: Accepted, distinct and not in the source, in the order of the decisions.
        already_there: The accepted links that the source has.
        new_terms: By id, the ends that the source lacks.
        names, relation_names: By id, for all that the links mention.
    """

    links: list[Link]
    already_there: list[Link]
    new_terms: dict[str, NewTerm]
    names: dict[str, str]
    relation_names: dict[str, str]
    semantics: Semantics

    def in_words(self, link: Link) -> str:
        return f"{self.names[link.head]} —{self.relation_names[link.relation]}→ {self.names[link.tail]}"

    def require_new_terms_as_heads(self, format_: str) -> None:
        """For a format that declares a term beside its links."""
        if tails := self.new_terms.keys() - {link.head for link in self.links}:
            raise IHTError(
                f"{format_} cannot declare the new term {min(tails)}, which is a tail. Export .ttl or .kgcl."
            )

    def links_by_head(self) -> dict[str, list[Link]]:
        grouped: dict[str, list[Link]] = {}
        for link in self.links:
            grouped.setdefault(link.head, []).append(link)
        return grouped


def accepted_changes(decisions: Sequence[Decision], graph: KnowledgeGraph) -> Changes:
    rows = [row for row in decisions if row["decision"] == "accept"]
    if not rows:
        raise IHTError(
            "No link is accepted, so there is nothing to export. Write accept in the decision column."
        )
    entities = _Lookup(graph.entities, [row[end] for row in rows for end in ("head", "tail")])
    relations = _Lookup(graph.relations, [row["relation"] for row in rows])
    new_terms, new_ids = _new_terms(rows, entities.ids, graph)
    ids = entities.ids | new_ids
    _require_known([row[end] for row in rows for end in ("head", "tail")], ids, "entity", graph)
    _require_known([row["relation"] for row in rows], relations.ids, "relation", graph)
    accepted = (Link(ids[row["head"]], relations.ids[row["relation"]], ids[row["tail"]]) for row in rows)
    links = list(dict.fromkeys(accepted))
    present = _present(links, graph, entities.rows, relations.rows)
    return Changes(
        links=[link for link in links if link not in present],
        already_there=[link for link in links if link in present],
        new_terms=new_terms,
        names=entities.names | {id_: term.name for id_, term in new_terms.items()},
        relation_names=relations.names,
        semantics=Semantics.of_graph(graph).with_links(links),
    )


class _Lookup:
    """Those of some labels that are ids of a table. `ids` is by label; `rows` and `names` are by id."""

    def __init__(self, table: pa.Table, labels: Collection[str]) -> None:
        spellings = {label: (label, label.strip(), SLIPS.sub("", label)) for label in labels}
        wanted = pa.array({spelling for some in spellings.values() for spelling in some}, pa.string())
        rows = np.flatnonzero(pc.is_in(table["id"], wanted).to_numpy())
        found = table["id"].take(rows).to_pylist()
        self.rows: dict[str, int] = dict(zip(found, rows.tolist(), strict=True))
        self.names: dict[str, str] = dict(zip(found, table["name"].take(rows).to_pylist(), strict=True))
        self.ids: dict[str, str] = {}
        for label, some in spellings.items():
            if known := [spelling for spelling in some if spelling in self.rows]:
                self.ids[label] = known[0]


def _new_terms(
    rows: Sequence[Decision], known: Collection[str], graph: KnowledgeGraph
) -> tuple[dict[str, NewTerm], dict[str, str]]:
    """The named ends that are not `known`, by id, and the id of each as the rows write it.

    A new term is a row's head, or under a relation such as `narrower` its tail.
    """
    terms: dict[str, NewTerm] = {}
    ids = {}
    for row in rows:
        end = "tail" if row["head"] in known else "head"
        id_, name = row[end].strip(), row[f"{end}_name"]
        if row[end] in known or not name:
            continue
        if graph.ids_are_iris and id_ == name and ":" not in id_:  # In a table, a name may well be an id.
            id_ = new_term_id(name)
        earlier = terms.get(id_, NewTerm(name, ""))
        if earlier.name != name:
            raise IHTError(f"The new terms {earlier.name!r} and {name!r} both have the id {id_}. Change one.")
        terms[id_] = NewTerm(name, earlier.definition or row[f"{end}_description"])
        ids[row[end]] = id_
    return terms, ids


def _require_known(labels: Sequence[str], known: Collection[str], kind: str, graph: KnowledgeGraph) -> None:
    if unknown := list(dict.fromkeys(label for label in labels if label not in known)):
        listed = ", ".join(map(repr, unknown[:5])) + f" and {len(unknown) - 5:,} more" * (len(unknown) > 5)
        advice = " A new term needs a head_name, or as a tail a tail_name." if kind == "entity" else ""
        raise IHTError(
            f"{graph.name} has no {kind} with the id {listed}. Check that the decisions were made on this "
            f"source, and that they give ids, not names.{advice}"
        )


def _present(
    links: Sequence[Link],
    graph: KnowledgeGraph,
    entity_rows: Mapping[str, int],
    relation_rows: Mapping[str, int],
) -> set[Link]:
    """Those that are edges of any split."""
    old = [link for link in links if link.head in entity_rows and link.tail in entity_rows]
    rows = [(entity_rows[head], relation_rows[relation], entity_rows[tail]) for head, relation, tail in old]
    sizes = graph.num_entities, graph.num_relations
    edges = np.concatenate([triple_keys(triples, *sizes) for triples in graph.splits.values()])
    is_edge = np.isin(triple_keys(np.array(rows, np.int32).reshape(-1, 3), *sizes), edges)
    return {link for link, is_there in zip(old, is_edge, strict=True) if is_there}


def notes_on(changes: Changes) -> list[str]:
    """What the user should know, whatever the format."""
    notes = []
    if skipped := changes.already_there:
        example = changes.in_words(skipped[0])
        notes.append(
            f"Skipped accepted links that the source already has ({len(skipped):,}), such as {example}."
        )
    if new := list(changes.new_terms):
        example = f"{new[0]} ({changes.names[new[0]]})"
        notes.append(
            f"Ids that the source lacks are declared as new terms ({len(new):,}), such as {example}."
        )
    if unnumbered := [id_ for id_ in changes.new_terms if id_.startswith(NEW_PREFIX)]:
        notes.append(
            f"New terms whose ids begin with {NEW_PREFIX} ({len(unnumbered):,}) need real ids. "
            "Write those in the decisions, and export again."
        )
    return notes
