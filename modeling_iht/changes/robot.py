"""Changes as a ROBOT template: a row of headings, a row of template strings, and then a row for each link."""

import csv
import re
from pathlib import Path

from datasets_scripts.ontologies.iris import OBO, local_name, obo_curie
from datasets_scripts.ontologies.rdf_vocabulary import RDFS, SKOS

from ..completion.exports import FORMULA
from .accepted import Changes
from .rdf import notes_on_iris, text_properties
from .semantics import OF_A_CLASS, Form, Link

Column = tuple[str, str]  # its heading, and its template string
ID, TYPE = ("ID", "ID"), ("Type", "TYPE")
IN_WORDS = ("Link", "")  # ROBOT skips a column without a template string
TEXT_COLUMNS = {
    RDFS + "label": ("Label", "LABEL"),
    OBO + "IAO_0000115": ("Definition", "A IAO:0000115"),
    RDFS + "comment": ("Comment", "A rdfs:comment"),
    SKOS + "prefLabel": ("Preferred label", f"A {SKOS}prefLabel"),
    SKOS + "definition": ("SKOS definition", f"A {SKOS}definition"),
}


def write_robot_template(changes: Changes, path: Path) -> list[str]:
    changes.require_new_terms_as_heads("A ROBOT template")
    rows = [_row(link, changes) for link in changes.links]
    used = dict.fromkeys(column for row in rows for column in row if column != IN_WORDS)
    columns = list(dict.fromkeys([ID, TYPE, *used, IN_WORDS]))
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(
            file, "excel" if path.suffix.lower() == ".csv" else "excel-tab", lineterminator="\n"
        )
        writer.writerows(zip(*columns, strict=True))
        # ROBOT's reader of tables takes a backslash for an escape.
        writer.writerows([row.get(column, "").replace("\\", "\\\\") for column in columns] for row in rows)
    notes = notes_on_iris(changes)
    texts = (text for term in changes.new_terms.values() for text in (term.name, term.definition))
    if risky := [text for text in texts if FORMULA.match(text)]:
        notes.append(
            f"ROBOT needs text as it is, but a spreadsheet would take {risky[0][:40]!r} for a formula. "
            "If you open the template in one, import its columns as text."
        )
    return notes


def _row(link: Link, changes: Changes) -> dict[Column, str]:
    semantics = changes.semantics
    form, head, tail = semantics.form(link), semantics.iri(link.head), semantics.iri(link.tail)
    is_class = form in OF_A_CLASS or link.head in semantics.classes
    row = {ID: _short(head), TYPE: "owl:Class" if is_class else "owl:NamedIndividual"}
    if term := changes.new_terms.get(link.head):
        name, definition = text_properties([link], semantics)
        row |= {TEXT_COLUMNS[name]: term.name, TEXT_COLUMNS[definition]: term.definition}
        if name.startswith(SKOS):
            row[TYPE] = SKOS + "Concept"
    relation = semantics.relation_iri(link.relation)
    template = {
        Form.SUBCLASS: "SC %",
        Form.SOME: f"SC {_in_expression(relation)} some %",
        Form.VALUE: f"SC {_in_expression(relation)} value %",
        Form.INSTANCE: "TI %",
        Form.ASSERTION: f"I {_short(relation)}",
        Form.PLAIN: f"AI {_short(relation)}",
    }[form]
    # The brackets keep a name that begins with "=" from being a formula.
    heading = f"[{changes.relation_names[link.relation]}]"
    row[heading, template] = _in_expression(tail) if form in (Form.SOME, Form.VALUE) else _short(tail)
    return row | {IN_WORDS: f"[{' '.join(changes.in_words(link).split())}]"}


def _short(iri: str) -> str:
    return obo_curie(iri) or iri


def _in_expression(iri: str) -> str:
    """There "#" starts a comment, and "%" is the cell. ROBOT also knows its input's terms by local names."""
    return local_name(iri) if re.search("[#%]", iri) else _short(iri)
