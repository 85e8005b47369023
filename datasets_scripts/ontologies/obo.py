"""Ontologies in OBO format: terms are entities, and is_a, relationship and intersection_of lines edges."""

from functools import cache
from pathlib import Path
from typing import Any

from ..errors import GraphError
from ..files.unpacking import unpacked_name
from ..fragment import Fragment
from . import ontology as reasons
from .iris import OBO, RDF_TYPE, obo_id, obo_iri
from .obo_frames import Frame, id_text, read_frames
from .ontology import Ontology

_TEXT_TAGS = ("name", "def", "comment", "namespace")
_TERM_TAGS = {*_TEXT_TAGS, "is_obsolete", "is_a", "relationship", "intersection_of"}
_USED_TAGS = {
    "[Term]": _TERM_TAGS,
    "[Instance]": {*_TEXT_TAGS, "is_obsolete", "instance_of", "relationship"},
    "[Typedef]": {"name", "def", "comment", "xref", "is_metadata_tag"},
}
_UNUSED_TERM_TAGS = {
    "synonym": reasons.SYNONYM,
    **dict.fromkeys(("exact_synonym", "narrow_synonym", "broad_synonym", "related_synonym"), reasons.SYNONYM),
    **dict.fromkeys(("alt_id", "xref", "xref_analog", "consider", "replaced_by"), reasons.CROSS_REFERENCE),
    "subset": reasons.SUBSET,
    **dict.fromkeys(("created_by", "creation_date"), reasons.PROVENANCE),
    **dict.fromkeys(("builtin", "is_anonymous", "property_value"), reasons.ANNOTATION),
    **dict.fromkeys(("disjoint_from", "equivalent_to", "union_of"), reasons.AXIOM),
}


def is_obo(path: Path) -> bool:
    return unpacked_name(path).suffix.lower() == ".obo"


def read_obo(path: Path) -> Fragment:
    """A row is a clause: one "tag: value" line."""
    reader = _Reader(path)
    for frame in read_frames(path, _USED_TAGS):
        if frame.kind:
            reader.add_frame(frame)
        else:
            reader.add_header(frame)
    return reader.finish()


class _Reader:
    def __init__(self, path: Path) -> None:
        self.ontology = Ontology(path)
        self.default_namespace = ""
        self.idspaces: dict[str, str] = {}
        self.shorthands: dict[str, str] = {}  # BFO:0000050 -> part_of
        self.metadata_tags: set[str] = set()
        self.unknown_tags: set[str] = set()

    def add_header(self, header: Frame) -> None:
        imports = []
        for tag, value in header.unparsed:
            self.ontology.dropped[reasons.HEADER] += 1
            match tag, value.partition(" !")[0].split():
                case "default-namespace", [namespace, *_]:
                    self.default_namespace = namespace
                case "idspace", [prefix, iri, *_]:
                    self.idspaces[prefix] = iri
                case "import", [iri, *_]:
                    imports.append(iri)
        self.ontology.note_imports(imports)

    def add_frame(self, frame: Frame) -> None:
        ontology, id_, is_relation = self.ontology, frame.id, frame.kind == "[Typedef]"
        (ontology.relations if is_relation else ontology.entities).add(id_)
        ontology.declarations[id_] += 1
        for tag, _ in frame.unparsed:
            if tag in _TEXT_TAGS:
                ontology.dropped[reasons.OTHER_TEXT] += 1
            elif reason := reasons.PROPERTY if is_relation else _UNUSED_TERM_TAGS.get(tag):
                ontology.dropped[reason] += 1
            else:
                ontology.dropped["an unknown tag"] += 1
                self.unknown_tags.add(tag)
        for clause in frame.clauses:
            match clause.raw_tag():
                case "name":
                    ontology.offer_text(id_, "name", clause.name)
                case "def":
                    ontology.offer_text(id_, "description", clause.definition, (0,))
                case "comment":
                    ontology.offer_text(id_, "description", clause.comment, (1,))
                case "namespace":
                    ontology.offer_text(id_, "type", id_text(clause.namespace))
                case "is_obsolete" if clause.obsolete:
                    ontology.obsolete.add(id_)
                    ontology.dropped[reasons.OBSOLETE] += 1
                case "is_obsolete":
                    ontology.dropped[reasons.ANNOTATION] += 1
                case "is_a" | "relationship" | "intersection_of":
                    self._add_link(frame, clause)
                case _:
                    self._describe_relation(id_, clause)

    def finish(self) -> Fragment:
        ontology = self.ontology
        if not (ontology.entities or ontology.relations):
            raise GraphError(f"{ontology.path} is empty: it has no [Term] or [Typedef].")
        edges = [edge for edge in ontology.edges if edge[1] not in self.metadata_tags]
        ontology.dropped[reasons.ANNOTATION] += len(ontology.edges) - len(edges)
        ontology.edges = edges
        if self.unknown_tags:
            tags = ", ".join(map(repr, sorted(self.unknown_tags)[:5]))
            ontology.notes.append(f"Skipped in {ontology.path.name}: lines with the unknown tag {tags}.")
        default_types = dict.fromkeys(
            ontology.entities if self.default_namespace else (), self.default_namespace
        )
        return ontology.to_fragment(cache(self._graph_id), default_types)

    def _add_link(self, frame: Frame, clause: Any) -> None:
        if not _holds_for_some(clause):
            self.ontology.dropped[reasons.AXIOM] += 1
            return
        typedef = getattr(clause, "typedef", None)
        kind_of = RDF_TYPE if frame.kind == "[Instance]" else "is_a"
        self.ontology.edges.append((frame.id, id_text(typedef) if typedef else kind_of, id_text(clause.term)))

    def _describe_relation(self, id_: str, clause: Any) -> None:
        self.ontology.dropped[reasons.PROPERTY] += 1
        if clause.raw_tag() == "is_metadata_tag":
            if clause.metadata_tag:
                self.metadata_tags.add(id_)
        elif ":" not in id_:
            xref = id_text(clause.xref.id)
            self.shorthands[xref] = min(id_, self.shorthands.get(xref, id_))

    def _graph_id(self, id_: str) -> str:
        """The id that the same thing gets when it is read from OWL."""
        if id_ in self.shorthands and id_ not in self.ontology.entities:
            return self.shorthands[id_]
        prefix, colon, local = id_.partition(":")
        if colon and prefix in self.idspaces:
            iri = self.idspaces[prefix] + local
            return id_ if iri == f"{OBO}{prefix}_{local}" else obo_id(iri)
        return obo_id(obo_iri(id_) or id_)


def _holds_for_some(clause: Any) -> bool:
    """Qualifiers can turn "has some" into "has none", "has only" or "has some, in certain species"."""
    qualifiers = {id_text(qualifier.key): qualifier.value for qualifier in clause.qualifiers or []}
    if "gci_relation" in qualifiers:
        return False
    if least := qualifiers.get("cardinality") or qualifiers.get("minCardinality"):
        return bool(least != "0")
    if qualifiers.get("all_only") == "true":
        return bool(qualifiers.get("all_some") == "true")
    return "maxCardinality" not in qualifiers
