"""A user's own files, and folders of them, as one graph."""

import re
from collections.abc import Collection, Sequence
from pathlib import Path

from .errors import GraphError
from .files.unpacking import unpacked_name
from .fragment import Fragment
from .graph import KnowledgeGraph
from .merging import merge
from .ontologies.reading import is_ontology, read_ontologies
from .tabular.id_spaces import settle_id_spaces
from .tabular.table_files import TableReader, is_table
from .tabular.table_layout import ColumnChoice

# Protégé saves catalog-v001.xml beside an ontology.
_ABOUT_THE_DATA = re.compile(
    r"readme|licen[cs]e|copying|notice|notes|changelog|citation|catalog-v\d+", re.IGNORECASE
)
_OPENKE = re.compile(r"(train|valid|test|entity|relation)2id\.txt", re.IGNORECASE)
_KGX_EDGES = re.compile(r"(?<=_)edges(?=\.)")


def is_user_file(path: Path) -> bool:
    return path.is_file() and (is_table(path) or is_ontology(path, "UTF-8"))


def files_in(folder: Path) -> list[Path]:
    """Those of a kind that we read, less the ones about the data. Folders inside are not entered."""
    return [path for path in _visible(folder) if is_user_file(path)]


def read_user_files(
    sources: Sequence[Path], choice: ColumnChoice, language: str, seed: int, text_files: Collection[Path] = ()
) -> KnowledgeGraph:
    """`text_files` are read later, for their text alone, so they are not picked up here."""
    paths, notes = _gather(sources, {path.resolve() for path in text_files})
    fragments = read_fragments(paths, choice, language)
    fragments[0].notes[:0] = notes
    name = "+".join(dict.fromkeys(map(_name, sources)))
    return merge(fragments, name, seed, ids_are_iris=any(is_ontology(path, "UTF-8") for path in paths))


def read_fragments(paths: Sequence[Path], choice: ColumnChoice, language: str) -> list[Fragment]:
    """Best text first: that of ontologies, then of node tables, then what stands beside edges."""
    tables, reader = [], TableReader(choice)
    for path in paths:
        if _OPENKE.fullmatch(unpacked_name(path).name):
            raise GraphError(f"{path} is one of OpenKE's numbered files. Give their folder as the source.")
        if not is_ontology(path, "UTF-8"):
            tables += reader.read(path)
    reader.check_flags_were_used()
    settle_id_spaces(tables)
    ontologies = read_ontologies([path for path in paths if is_ontology(path, "UTF-8")], language, "UTF-8")
    fragments = ontologies + sorted(tables, key=lambda fragment: not fragment.text_rows)
    if not any(len(fragment.triples) for fragment in fragments):
        dropped = [f"{reason}: {n:,}" for fragment in fragments for reason, n in fragment.dropped.items()]
        message = f"There are no edges in {', '.join(map(str, paths))}."
        message += f" Rows were dropped ({'; '.join(dropped)})." * bool(dropped)
        advice = " If a table holds edges, give --head_column, --relation_column and --tail_column."
        raise GraphError(message + reader.describe_seen() + advice * bool(tables))
    return fragments


def _gather(sources: Sequence[Path], text_files: Collection[Path]) -> tuple[list[Path], list[str]]:
    paths, notes = [], []
    for source in sources:
        if not source.is_dir():
            paths.append(source)
            continue
        found = files_in(source)
        paths += [path for path in found if path.resolve() not in text_files]
        if others := sorted(path.name for path in set(_visible(source)).difference(found)):
            listed = ", ".join(others[:5]) + ", ..." * (len(others) > 5)
            notes.append(f"Not read in {_name(source)}, being folders or of no known kind: {listed}.")
    if len(sources) == 1 and sources[0].is_file():
        nodes = paths[0].with_name(_KGX_EDGES.sub("nodes", paths[0].name))
        if nodes != paths[0] and nodes.is_file() and nodes.resolve() not in text_files:
            paths.append(nodes)
            notes.append(f"Also read {nodes.name}, which lies beside {paths[0].name}.")
    return list({path.resolve(): path for path in paths}.values()), notes


def _visible(folder: Path) -> list[Path]:
    """Excel leaves "~$name" beside an open workbook."""
    return [
        path
        for path in sorted(folder.iterdir())
        if not path.name.startswith((".", "~$")) and not _ABOUT_THE_DATA.fullmatch(path.stem)
    ]


def _name(source: Path) -> str:
    return source.resolve().name if source.is_dir() else unpacked_name(source).stem
