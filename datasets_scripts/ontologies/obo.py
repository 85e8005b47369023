"""Ontologies in OBO format: terms are entities, and is_a, relationship and intersection_of lines edges."""

import re
from difflib import get_close_matches
from pathlib import Path

from ..errors import GraphError, excerpt, line_error
from . import obo_syntax as syntax
from . import reasons
from .iris import OBO, RDF_TYPE, obo_id, obo_iri
from .obo_syntax import Clause
from .ontology import PREFERRED, Ontology, Text
from .release import release

# Tag -> the column that it fills, its rank there, and how its value is written.
_TEXT_TAGS = {
    "name": ("name", 0, syntax.prose),
    "def": ("description", 0, syntax.quoted),
    "comment": ("description", 1, syntax.prose),
    "namespace": ("type", 0, syntax.prose),
    **{
        f"{scope}synonym": ("synonyms", 0, syntax.quoted)
        for scope in ("", "exact_", "narrow_", "broad_", "related_")
    },
}
# Tag -> how many ids its value has.
_LINK_TAGS = {"is_a": (1,), "instance_of": (1,), "relationship": (2,), "intersection_of": (1, 2)}
_VITAL_TAGS = (*_LINK_TAGS, "is_obsolete", "name")
_UNUSED_TAGS = {
    **dict.fromkeys(("xref", "xref_analog", "xref_unk", "xref_unknown"), reasons.CROSS_REFERENCE),
    **dict.fromkeys(("consider", "replaced_by", "use_term"), reasons.CROSS_REFERENCE),
    **dict.fromkeys(("created_by", "creation_date"), reasons.PROVENANCE),
    **dict.fromkeys(("builtin", "is_anonymous", "property_value"), reasons.ANNOTATION),
    **dict.fromkeys(("disjoint_from", "equivalent_to", "union_of"), reasons.AXIOM),
    "subset": reasons.SUBSET,
}
_PREFIXED_ID = re.compile(r"[A-Za-z]\w*:[^\s!{]+")


def read_obo(path: Path, encoding: str) -> Ontology:
    """A row is a clause: one "tag: value" line."""
    reader = _Reader(path)
    for kind, start, clauses in syntax.read_frames(path, encoding):
        if kind in ("[Term]", "[Instance]", "[Typedef]"):
            reader.add_frame(kind, start, clauses)
        else:
            reader.add_other_frame(kind, start, clauses)
    return reader.finish()


class _Reader:
    def __init__(self, path: Path) -> None:
        self.path, self.ontology = path, Ontology(path)
        self.default_namespace = self.own_prefix = self.version = self.date = ""
        self.idspaces: dict[str, str] = {}
        self.xrefs: dict[str, str] = {}  # part_of -> BFO:0000050
        self.shorthands: dict[str, str] = {}  # The reverse.
        self.metadata_tags: set[str] = set()
        self.unknown_tags: set[str] = set()

    def add_other_frame(self, kind: str, start: int, clauses: list[Clause]) -> None:
        """The header, or a kind of frame that we do not use, such as [Annotation]."""
        self.ontology.dropped[reasons.UNKNOWN if kind else reasons.HEADER] += len(clauses)
        for number, tag, value in clauses:
            match tag, value.partition(" !")[0].split():
                case _ if tag in (_VITAL_TAGS if kind else ("id", *_LINK_TAGS)):
                    problem = f"expected [Term], [Instance] or [Typedef] above {excerpt(f'{tag}: {value}')}."
                    raise line_error(self.path, start if kind else number, problem)
                case "default-namespace", _:
                    self.default_namespace = syntax.prose(value)
                case "data-version", _ if not kind:
                    self.version = syntax.prose(value)
                case "date", _ if not kind:
                    self.date = value
                case "ontology", [name, *_] if not kind:
                    self.own_prefix = f"{name}#" if "://" in name else f"{OBO}{name}#"
                case "idspace", [prefix, iri, *_]:
                    self.idspaces[prefix] = iri
                case "import", [iri, *_]:
                    self.ontology.imports.append(iri)

    def add_frame(self, kind: str, start: int, clauses: list[Clause]) -> None:
        ontology, is_relation = self.ontology, kind == "[Typedef]"
        id_clauses = [clause for clause in clauses if clause[1] == "id"]
        if len(id_clauses) != 1:
            raise line_error(self.path, start, f"this {kind} must have one id, but has {len(id_clauses)}.")
        [id_] = self._ids(id_clauses[0], (1,))
        (ontology.relations if is_relation else ontology.entities).add(id_)
        for clause in clauses:
            _, tag, value = clause
            if tag in _TEXT_TAGS:
                column, rank, parse = _TEXT_TAGS[tag]
                if (text := parse(value)) is None and tag == "def":
                    raise self._error(clause, "is not valid OBO: its quote is never closed.")
                ontology.offer_text(id_, column, Text(PREFERRED, (rank,), text or ""))
            elif tag == "id":
                ontology.declarations[id_] += 1
            elif is_relation:
                self._describe_relation(id_, tag, value)
            elif tag in _UNUSED_TAGS:
                ontology.dropped[_UNUSED_TAGS[tag]] += 1
            elif tag in _LINK_TAGS:
                self._add_link(id_, RDF_TYPE if kind == "[Instance]" else "is_a", clause)
            elif tag == "alt_id":
                ontology.former_ids += [(former, id_) for former in syntax.ids(value)[:1]]
                ontology.dropped[reasons.CROSS_REFERENCE] += 1
            elif tag == "is_obsolete":
                self._mark_obsolete(id_, clause)
            else:
                self._skip_unknown(id_, clause)

    def finish(self) -> Ontology:
        ontology = self.ontology
        if not (ontology.entities or ontology.relations):
            raise GraphError(f"{self.path} is empty: it has no [Term] or [Typedef].")
        if self.unknown_tags:
            tags = ", ".join(map(repr, sorted(self.unknown_tags)[:5]))
            ontology.notes.append(f"Skipped in {self.path.name}: lines with the unknown tag {tags}.")
        if self.default_namespace:
            ontology.default_types = dict.fromkeys(ontology.entities, self.default_namespace)
        self.shorthands = {xref: word for word, xref in sorted(self.xrefs.items(), reverse=True)}
        edges = [edge for edge in ontology.edges if edge[1] not in self.metadata_tags]
        ontology.dropped[reasons.ANNOTATION] += len(ontology.edges) - len(edges)
        ontology.edges = edges
        ontology.release = release(self.version, [self.date])
        ontology.rename(self._graph_id, self._relation_iri)
        return ontology

    def _ids(self, clause: Clause, counts: tuple[int, ...]) -> list[str]:
        if len(ids := syntax.ids(clause[2])) not in counts:
            expected = "one id" if counts == (1,) else "a relation and an id"
            raise self._error(clause, f"is not valid OBO: expected {expected}.")
        return ids

    def _add_link(self, head: str, kind_of: str, clause: Clause) -> None:
        _, tag, value = clause
        *relation, tail = self._ids(clause, _LINK_TAGS[tag])
        if tail == "owl:Thing":
            self.ontology.dropped[reasons.BUILT_IN] += 1
        elif "{" in value and not _holds_for_some(syntax.qualifiers(value)):
            self.ontology.dropped[reasons.AXIOM] += 1
        else:
            self.ontology.edges.append((head, relation[0] if relation else kind_of, tail))
            if relation and kind_of == "is_a":
                self.ontology.owl_forms[relation[0]] = "restriction"
            elif relation:
                self.ontology.owl_forms.setdefault(relation[0], "assertion")

    def _mark_obsolete(self, id_: str, clause: Clause) -> None:
        if (flag := syntax.prose(clause[2]).lower()) not in ("true", "false"):
            raise self._error(clause, "is not valid OBO: expected true or false.")
        if flag == "true":
            self.ontology.obsolete.add(id_)
        self.ontology.dropped[reasons.OBSOLETE if flag == "true" else reasons.ANNOTATION] += 1

    def _describe_relation(self, id_: str, tag: str, value: str) -> None:
        self.ontology.dropped[reasons.PROPERTY] += 1
        if tag == "is_metadata_tag" and value.lower().startswith("true"):
            self.metadata_tags.add(id_)
        # By section 5.9.3 of the specification, an xref is a word's real id. RO and BFO come first.
        xref = _PREFIXED_ID.match(value) if tag == "xref" and ":" not in id_ else None
        if xref and (id_ not in self.xrefs or xref[0].startswith(("RO:", "BFO:"))):
            self.xrefs[id_] = xref[0]

    def _skip_unknown(self, id_: str, clause: Clause) -> None:
        """OBO allows tags of one's own. But a mistyped is_a, or "part_of: Z:1", would lose an edge."""
        _, tag, value = clause
        if tag not in self.unknown_tags and (meant := get_close_matches(tag, _VITAL_TAGS, 1, cutoff=0.75)):
            raise self._error(clause, f"has an unknown tag. Did you mean {meant[0]}?")
        if value.startswith(id_.partition(":")[0] + ":") and len(syntax.ids(value)) == 1:
            advice = f'Write a link as "relationship: {tag} ...", or else use property_value.'
            raise self._error(clause, f"has an unknown tag, and names a term. {advice}")
        self.unknown_tags.add(tag)
        self.ontology.dropped[reasons.UNKNOWN] += 1

    def _error(self, clause: Clause, problem: str) -> GraphError:
        number, tag, value = clause
        return line_error(self.path, number, f"{excerpt(f'{tag}: {value}')} {problem}")

    def _graph_id(self, id_: str) -> str:
        """The id that the same thing gets when it is read from OWL."""
        if id_ in self.shorthands and id_ not in self.ontology.entities:
            return self.shorthands[id_]
        prefix, colon, local = id_.partition(":")
        if colon and prefix in self.idspaces:
            iri = self.idspaces[prefix] + local
            return id_ if iri == f"{OBO}{prefix}_{local}" else obo_id(iri)
        return obo_id(obo_iri(id_) or id_)

    def _relation_iri(self, id_: str) -> str:
        """By section 5.9 of the specification. A file without a name has none for its own words."""
        id_ = self.xrefs.get(id_, id_)
        prefix, colon, local = id_.partition(":")
        if not colon:
            return self.own_prefix + id_ if self.own_prefix and id_ != "is_a" else obo_iri(id_) or ""
        if prefix in self.idspaces:
            return self.idspaces[prefix] + local
        if local.startswith("//") or prefix == "urn":
            return id_
        return f"{OBO}{prefix}#_{local}" if "_" in local else f"{OBO}{prefix}_{local}"


def _holds_for_some(qualifiers: dict[str, str]) -> bool:
    """Qualifiers can turn "has some" into "has none", "has only" or "has some, in certain species"."""
    if "gci_relation" in qualifiers:
        return False
    if least := qualifiers.get("cardinality") or qualifiers.get("minCardinality"):
        return least != "0"
    if qualifiers.get("all_only") == "true":
        return qualifiers.get("all_some") == "true"
    return "maxCardinality" not in qualifiers
