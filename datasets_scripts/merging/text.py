"""Which of the files' texts an entity or relation gets."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from itertools import groupby
from pathlib import Path
from typing import Any

import pyarrow.compute as pc

from ..accounting import RowCount, by_file
from ..arrays import Mask, Strings, is_among, joined
from ..errors import GraphError, excerpt
from ..fragment import Fragment
from ..graph import KnowledgeGraph
from ..schema import Text, with_text

_MAX_NAME_WORDS = 8
_TABLES = {"entity": "entities", "relation": "relations"}


def first_text(fragments: Iterable[Fragment], kind: str) -> Text:
    """Where several fragments give an id a text, the first wins. Synonyms add up."""
    merged: defaultdict[str, dict[str, Any]] = defaultdict(dict)
    synonyms: defaultdict[str, set[str]] = defaultdict(set)
    for fragment in reversed(list(fragments)):
        text = dict(fragment.text(kind))
        for id_, listed in text.pop("synonyms", {}).items():
            synonyms[id_].update(listed)
        if loose := text.pop("text", None):
            text = ({"description": loose} if "name" in text else _by_form(loose)) | text
        for column, by_id in text.items():
            merged[column].update((id_, value) for id_, value in by_id.items() if value)
    for id_, listed in synonyms.items():
        merged["synonyms"][id_] = sorted(listed - {"", merged["name"].get(id_)})
    return dict(merged)


def with_text_files(graph: KnowledgeGraph, fragments: Sequence[Fragment]) -> KnowledgeGraph:
    """Adds the text of files that only describe the graph. Later files win."""
    has_long_text = any(fragment.path.name.lower().startswith("entity2textlong") for fragment in fragments)
    for path, group in groupby(fragments, key=lambda fragment: fragment.path):
        parts = list(group)
        if has_long_text and path.name.lower().startswith("entity2text.") and "text" in parts[0].entity_text:
            parts[0].entity_text["name"] = parts[0].entity_text.pop("text")
        notes = notes_of(parts)
        counts = [RowCount(path, 0, fragment.repeated_rows, fragment.dropped) for fragment in parts]
        for kind, field in _TABLES.items():
            table, listed = getattr(graph, field), joined(fragment.ids(kind) for fragment in parts)
            if not len(listed):
                continue
            require_one_text(parts, ["text"], table["id"])
            text, kept = first_text(parts, kind), int(is_among(table["id"], listed).sum())
            # Triples beside a dictionary may be written with its numbers or with its names.
            names = list(text.get("name", {}).values()) if parts[0].is_dictionary else []
            if names and max(kept, 1) <= is_among(table["id"], names).sum():
                kept = 0
            else:
                notes += coverage_notes(
                    path, table["id"], is_among(table["id"], list(set().union(*text.values())))
                )
                graph = replace(graph, **{field: with_text(table, text)})
            counts.append(RowCount(path, kept, 0, Counter({"id is not in the graph": len(listed) - kept})))
        graph = replace(graph, notes=(*graph.notes, *notes), rows=(*graph.rows, *by_file(counts)))
    return graph


def notes_of(fragments: Iterable[Fragment]) -> list[str]:
    notes = []
    for fragment in fragments:
        notes += fragment.notes
        if conflicts := set().union(*fragment.conflicts.values()):
            notes.append(
                f"{fragment.path.name} gives {len(conflicts):,} of its ids more than one text, such as "
                f"{excerpt(min(conflicts))}. The one that sorts first is used. Further names are synonyms."
            )
    return list(dict.fromkeys(notes))


def require_one_text(fragments: Iterable[Fragment], columns: Collection[str], ids: Strings) -> None:
    for fragment in fragments:
        conflicts = [id_ for column in columns for id_ in fragment.conflicts.get(column, ())]
        if len(twice := ids.filter(is_among(ids, conflicts))):
            raise GraphError(f"{fragment.where} gives {excerpt(twice[0].as_py())} more than one text.")


def coverage_notes(path: Path, ids: Strings, has_text: Mask) -> list[str]:
    """A file that describes none of the ids is refused."""
    if has_text.all():
        return []
    example = excerpt(pc.min(ids.filter(~has_text)).as_py())
    if not has_text.any():
        raise GraphError(f"{path} has text for none of the graph's ids, such as {example}.")
    return [f"{path.name} has no text for {(~has_text).sum():,} of the {len(ids):,} ids, such as {example}."]


def _by_form(texts: dict[str, str]) -> dict[str, dict[str, Any]]:
    """Tells names, descriptions and WordNet's "name, definition" apart, by the file as a whole."""
    names, rests, with_name, with_definition = {}, {}, 0, 0
    for id_, text in texts.items():
        name, rest, *_ = *map(str.strip, re.split(r",\s", text, maxsplit=1)), ""
        names[id_], rests[id_] = name, rest
        with_name += bool(rest) and name.count(" ") < _MAX_NAME_WORDS
        # "Washington, D.C." and "Bach, Johann Sebastian" have a comma, but no running text after it.
        with_definition += " " in rest and not rest.istitle() and not rest.isupper()
    if with_name >= 0.95 * len(texts) and with_definition > len(texts) / 2:
        return {"name": names, "description": rests}
    long_texts = sum(text.count(" ") >= 2 * _MAX_NAME_WORDS for text in texts.values())
    return {"description" if long_texts > len(texts) / 2 else "name": texts}
