"""The way in to this folder: which files are ontologies, and what they add to a graph."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from ..fragment import Fragment
from .obo import read_obo
from .obo_graphs import graph_statements
from .ontology import BestText, Ontology, Text
from .rdf import read_rdf
from .rdf_syntax import rdf_statements
from .syntaxes import OBO_FORMAT, OBO_GRAPHS, is_ontology, syntax_of

__all__ = ["is_ontology", "read_ontologies"]


def read_ontologies(paths: Sequence[Path], language: str, encoding: str) -> list[Fragment]:
    """One fragment for each path. `language` is the tag of the text to prefer."""
    ontologies = [_read(path, language, encoding) for path in paths]
    given = set(map(_stem, paths))
    for ontology in ontologies:
        if missing := [iri for iri in ontology.imports if _stem(Path(iri)) not in given]:
            ontology.notes.append(
                f"{ontology.path.name} has imports ({len(missing):,}), such as {min(missing)}, which are "
                "never fetched. To include one, download it and add it as a source."
            )
    merged_into, nearest = _merged_ids(ontologies), _nearest_text(ontologies)
    return [ontology.to_fragment(merged_into, nearest) for ontology in ontologies]


def _read(path: Path, language: str, encoding: str) -> Ontology:
    syntax, encoding = syntax_of(path, encoding)
    if syntax == OBO_FORMAT:
        return read_obo(path, encoding)
    if syntax == OBO_GRAPHS:
        return read_rdf(path, graph_statements(path, encoding), language, abbreviates_restrictions=True)
    return read_rdf(path, rdf_statements(path, syntax, encoding), language)


def _stem(path: Path) -> str:
    return path.name.partition(".")[0]


def _merged_ids(ontologies: Sequence[Ontology]) -> dict[str, str]:
    """A former id stands for its term, unless it is a live term itself or several terms claim it."""
    live = set().union(*(ontology.entities for ontology in ontologies))
    claims = defaultdict(set)
    for ontology in ontologies:
        for former, term in ontology.former_ids:
            if term in live and former not in live:
                claims[former].add(term)
    return {former: terms.pop() for former, terms in claims.items() if len(terms) == 1}


def _nearest_text(ontologies: Sequence[Ontology]) -> BestText:
    """Publishers give each language a file. The nearest language wins, and then the first file."""
    nearest: defaultdict[str, dict[str, Text]] = defaultdict(dict)
    for ontology in ontologies:
        for column, by_id in ontology.text.items():
            for id_, text in by_id.items():
                if text.distance < nearest[column].setdefault(id_, text).distance:
                    nearest[column][id_] = text
    return nearest
