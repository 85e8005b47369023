"""`load_graph`: pick the reader for a source."""

import os
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from .benchmarks import is_benchmark, read_benchmark
from .errors import GraphError
from .graph import KnowledgeGraph
from .obo import is_obo, read_obo
from .prepared import is_prepared
from .text_files import read_text

PathLike = str | os.PathLike[str]

_SUPPORTED = (
    "A source is a folder made by `iht prepare`, a folder with train, valid (or dev) and test triples "
    "as .tsv or .txt, a folder of OpenKE *2id.txt files, or OBO files (.obo, .obo.gz)."
)


def load_graph(
    source: PathLike,
    *more_sources: PathLike,
    entities: PathLike | Iterable[PathLike] | None = (),
    relations: PathLike | None = None,
    seed: int = 0,
) -> KnowledgeGraph:
    """Read a graph from a prepared folder, a benchmark folder, or one or more OBO files.

    Args:
        source, more_sources: One folder, or files that together make one graph.
        entities: Tab-separated (id, text) files that supply or replace entity text. Later files win.
        relations: One such file for the relations.
        seed: Chooses the held-out triples of a source that does not come split.

    Raises:
        GraphError: For anything wrong with the files.
    """
    try:
        graph = _read_sources([Path(path) for path in (source, *more_sources)], seed)
    except OSError as error:  # From looking at a folder; the readers report their own files.
        raise GraphError(f"Cannot read {error.filename or source}: {error.strerror}.") from error
    notes = list(graph.notes)
    for path in [entities] if isinstance(entities, str | os.PathLike) else entities or ():
        graph = graph.with_text(entities=read_text(Path(path), graph.entities, notes))
    if relations is not None:
        graph = graph.with_text(relations=read_text(Path(relations), graph.relations, notes))
    return replace(graph, notes=tuple(notes))


def _read_sources(paths: list[Path], seed: int) -> KnowledgeGraph:
    for path in paths:
        if not path.exists():
            raise GraphError(f"{path} does not exist. {_SUPPORTED}")
        if path.is_dir():
            if len(paths) > 1:
                raise GraphError(f"The folder {path} has its own split, so it must be the only source.")
            return _read_folder(path)
        if not is_obo(path):
            raise GraphError(f"{path} is not a kind of file that iHT reads. {_SUPPORTED}")
    return read_obo(paths, seed)


def _read_folder(folder: Path) -> KnowledgeGraph:
    if is_prepared(folder):
        return KnowledgeGraph.load(folder)
    if is_benchmark(folder):
        # abspath gives "." a name and, unlike resolve, keeps the name of a link.
        return replace(read_benchmark(folder), name=Path(os.path.abspath(folder)).name)
    raise GraphError(f"{folder} is a folder of no known layout. {_SUPPORTED}")
