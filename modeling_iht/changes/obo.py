"""Changes as an OBO file: a frame for each head, with only the lines that are new."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from datasets_scripts.ontologies.iris import OWN_IDS, obo_curie

from ..models.errors import IHTError
from .accepted import Changes
from .semantics import Form, Link

ESCAPES = {"\n": r"\n", "\t": r"\t", " ": r"\W"}
SPECIAL_IN_IDS = re.compile(r'[\\"!{}\n\t ]')
SPECIAL_IN_NAMES = re.compile(r"[\\!{}\n\t]")
SPECIAL_IN_QUOTES = re.compile(r'[\\"\n\t]')
LINE_BREAK = re.compile(r"\r\n?")  # OBO has an escape for only one kind.


def write_obo(changes: Changes, path: Path) -> list[str]:
    frames = [["format-version: 1.2"]]
    changes.require_new_terms_as_heads("OBO")
    frames += [list(_frame(head, links, changes)) for head, links in changes.links_by_head().items()]
    relations = dict.fromkeys(
        link.relation for link in changes.links if _tag(link, changes) == "relationship"
    )
    frames += [list(_typedef(relation, changes)) for relation in relations]
    path.write_text("\n\n".join(map("\n".join, frames)) + "\n", "utf-8", newline="\n")
    return []


def _tag(link: Link, changes: Changes) -> str:
    semantics = changes.semantics
    form, iri = semantics.form(link), semantics.relation_iri(link.relation)
    if form is Form.PLAIN and semantics.ids_are_iris and not iri.startswith(OWN_IDS):
        raise IHTError(
            f"The source writes {link.relation} as a plain triple, which OBO would turn into a restriction "
            "between classes. Write .ttl or .owl instead."
        )
    if form is Form.SUBCLASS or link.relation == "is_a":
        return "is_a"
    return "instance_of" if form is Form.INSTANCE else "relationship"


def _frame(head: str, links: Sequence[Link], changes: Changes) -> Iterator[str]:
    forms = set(map(changes.semantics.form, links))
    yield "[Instance]" if forms <= {Form.INSTANCE, Form.ASSERTION} else "[Term]"
    if term := changes.new_terms.get(head):
        yield f"id: {_id(head)}"
        yield f"name: {_escaped(term.name, SPECIAL_IN_NAMES)}"
        if term.definition:
            yield f'def: "{_escaped(term.definition, SPECIAL_IN_QUOTES)}" []'
    else:
        yield f"id: {_id(head)}{_remark(changes.names[head])}"
    for link in links:
        tag = _tag(link, changes)
        relation = f"{_id(link.relation)} " if tag == "relationship" else ""
        yield f"{tag}: {relation}{_id(link.tail)}{_remark(changes.names[link.tail])}"


def _typedef(relation: str, changes: Changes) -> Iterator[str]:
    """Without its xref, a word such as part_of would be a new relation of this file's own."""
    yield "[Typedef]"
    yield f"id: {_id(relation)}"
    iri = changes.semantics.relation_iri(relation)
    if ":" not in relation and not iri.startswith(OWN_IDS):
        yield f"xref: {obo_curie(iri) or iri}"


def _id(id_: str) -> str:
    return _escaped(id_, SPECIAL_IN_IDS)


def _remark(name: str) -> str:
    """A parser reads nothing in it, unless it has a line break or looks like qualifiers."""
    return " ! " + " ".join(re.sub(r"[{}\\]", " ", name).split())


def _escaped(text: str, special: re.Pattern[str]) -> str:
    return special.sub(lambda match: ESCAPES.get(match[0], "\\" + match[0]), LINE_BREAK.sub("\n", text))
