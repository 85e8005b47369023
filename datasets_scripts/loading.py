"""`load_graph`: pick the reader for a source."""

import os
import re
from collections.abc import Iterable
from dataclasses import replace
from difflib import get_close_matches
from pathlib import Path

from .archives import is_archive
from .benchmarks import is_benchmark, read_benchmark, read_packed_benchmark
from .catalog import BENCHMARKS
from .downloads import download_prepared
from .errors import GraphError
from .graph import KnowledgeGraph
from .inductive_split import split_by_entities
from .named import load_named
from .obo import is_obo, read_obo
from .prepared import is_prepared
from .settings import Setting, choose_setting
from .text_files import read_text
from .wikidata5m import SPLIT_ARCHIVES, is_wikidata5m, read_wikidata5m

PathLike = str | os.PathLike[str]

_SUPPORTED = (
    f"A source is a benchmark's name ({', '.join(BENCHMARKS)}), a folder made by `iht prepare` or such a "
    "data set on the Hub (owner/name), a folder or .tar.gz with train, valid (or dev) and test triples as "
    ".tsv, .txt or OpenKE *2id.txt files, a folder of Wikidata5M's files, or OBO files (.obo, .obo.gz)."
)
_FILE_ENDINGS = (".obo", ".gz", ".tsv", ".txt", ".csv")


def load_graph(
    source: PathLike,
    *more_sources: PathLike,
    entities: PathLike | Iterable[PathLike] | None = (),
    relations: PathLike | None = None,
    split: Setting | None = None,
    seed: int = 0,
) -> KnowledgeGraph:
    """Read a graph by a benchmark's name, or from a folder, an archive, a Hub data set or OBO files.

    Args:
        source, more_sources: One source, or OBO files that together make one graph. A path that exists
            wins over a name.
        entities: Tab-separated (id, text) files that supply or replace entity text. Later files win.
        relations: One such file for the relations.
        split: "transductive" or "inductive", for a source that holds both. One that has no inductive
            split is split anew, by holding out entities.
        seed: Chooses the held-out triples of a source that does not come split.

    Raises:
        GraphError: For anything wrong with the files.
    """
    try:
        graph = _read_sources([os.fspath(path) for path in (source, *more_sources)], split, seed)
    except OSError as error:  # From looking at a folder; the readers report their own files.
        raise GraphError(f"Cannot read {error.filename or source}: {error.strerror}.") from error
    if split == "inductive" and graph.candidate_rule == "all":
        graph = split_by_entities(graph, seed)
    notes = list(graph.notes)
    for path in [entities] if isinstance(entities, str | os.PathLike) else entities or ():
        graph = graph.with_text(entities=read_text(Path(path), graph.entities, notes))
    if relations is not None:
        graph = graph.with_text(relations=read_text(Path(relations), graph.relations, notes))
    # `replace` checks the graph again, which a big one feels.
    return graph if tuple(notes) == graph.notes else replace(graph, notes=tuple(notes))


def _read_sources(sources: list[str], setting: Setting | None, seed: int) -> KnowledgeGraph:
    paths = [Path(source) for source in sources]
    if all(is_obo(path) and path.is_file() for path in paths):
        return read_obo(paths, seed)
    for source, path in zip(sources, paths, strict=True):
        if not (
            path.exists() or source.lower() in BENCHMARKS or (len(paths) == 1 and _may_be_repository(source))
        ):
            raise _not_found(source)
        if path.is_file() and not (is_obo(path) or is_archive(path)):
            raise GraphError(f"{path} is not a kind of file that iHT reads. {_SUPPORTED}")
    if len(paths) > 1:
        whole = next(path for path in paths if not (is_obo(path) and path.is_file()))
        raise GraphError(f"{whole} has its own split, so it must be the only source.")
    source, path = sources[0], paths[0]
    if path.exists():
        return _read_folder(path, setting) if path.is_dir() else _read_archive(path, setting)
    if source.lower() in BENCHMARKS:
        return load_named(source.lower(), setting)
    return _read_prepared(download_prepared(source), source, setting)


def _read_folder(folder: Path, setting: Setting | None) -> KnowledgeGraph:
    if is_prepared(folder):
        return _read_prepared(folder, folder, setting)
    if is_wikidata5m(folder):
        return read_wikidata5m(folder, setting)
    if is_benchmark(folder):
        # abspath gives "." a name and, unlike resolve, keeps the name of a link.
        return _named(read_benchmark(folder, setting), Path(os.path.abspath(folder)).name)
    match sorted(filter(is_archive, folder.iterdir())):
        case []:
            raise GraphError(f"{folder} is a folder of no known layout. {_SUPPORTED}")
        case [archive]:
            return _read_archive(archive, setting)
        case archives:
            raise GraphError(f"{folder} holds several archives. Name one, such as {archives[0]}.")


def _read_archive(archive: Path, setting: Setting | None) -> KnowledgeGraph:
    if held := [key for key, name in SPLIT_ARCHIVES.items() if name == archive.name]:
        return read_wikidata5m(archive.parent, choose_setting(archive, held, setting))
    return _named(read_packed_benchmark(archive, setting), archive.name[: -len(".tar.gz")])


def _read_prepared(folder: Path, source: PathLike, setting: Setting | None) -> KnowledgeGraph:
    graph = KnowledgeGraph.load(folder)
    choose_setting(source, ["transductive" if graph.candidate_rule == "all" else "inductive"], setting)
    return graph


def _named(graph: KnowledgeGraph, name: str) -> KnowledgeGraph:
    """One folder may hold both settings, and their figures must not go by one name."""
    needs_suffix = graph.candidate_rule != "all" and not name.lower().endswith("inductive")
    return replace(graph, name=name + "-inductive" * needs_suffix)


def _may_be_repository(source: str) -> bool:
    """Is it "owner/name"? With a data file's ending, or below a local folder, it is a mistyped path."""
    match = re.fullmatch(r"(\w[\w.-]*)/\w[\w.-]*", source, re.ASCII)
    return bool(match and not os.path.isdir(match[1]) and not source.lower().endswith(_FILE_ENDINGS))


def _not_found(source: str) -> GraphError:
    if close := get_close_matches(Path(source).name.lower(), BENCHMARKS, n=1):
        names = ", ".join(BENCHMARKS)
        return GraphError(
            f"{source} does not exist. Did you mean the benchmark {close[0]}? The names are {names}."
        )
    return GraphError(f"{source} does not exist. {_SUPPORTED}")
