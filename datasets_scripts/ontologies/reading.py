"""The way in to this folder: which files are ontologies, and what they add to a graph."""

from collections.abc import Sequence
from pathlib import Path

from ..fragment import Fragment
from .obo import is_obo, read_obo
from .rdf import is_rdf, read_rdf


def is_ontology(path: Path, encoding: str) -> bool:
    return is_obo(path) or is_rdf(path)


def read_ontologies(paths: Sequence[Path], language: str, encoding: str) -> list[Fragment]:
    """One fragment for each path. `language` is the tag of the text to prefer."""
    fragments = [read_obo(path) if is_obo(path) else read_rdf(path, language) for path in paths]
    _prefer_language(fragments)
    return fragments


def _prefer_language(ontologies: Sequence[Fragment]) -> None:
    """Publishers give each language a file. Text in a farther language yields, whichever file is first."""
    if len(ontologies) < 2:
        return
    nearest: dict[tuple[str, str], int] = {}
    for fragment in ontologies:
        for key, distance in fragment.language_distances.items():
            nearest[key] = min(distance, nearest.get(key, distance))
    for fragment in ontologies:
        farther = {key for key, distance in fragment.language_distances.items() if distance > nearest[key]}
        fragment.entity_text, fragment.relation_text = (
            {
                column: {id_: value for id_, value in by_id.items() if (column, id_) not in farther}
                for column, by_id in text.items()
            }
            for text in (fragment.entity_text, fragment.relation_text)
        )
