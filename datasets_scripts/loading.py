"""`load_graph`: pick the reader for a source."""

import os
import re
from collections.abc import Callable, Iterator
from difflib import get_close_matches
from functools import partial
from pathlib import Path
from typing import Any

from . import prepared
from .benchmarks.catalog import BENCHMARKS
from .benchmarks.named import load_named
from .benchmarks.openke import is_openke, read_openke
from .benchmarks.wikidata5m import SPLIT_ARCHIVES, is_wikidata5m, read_wikidata5m
from .errors import GraphError
from .files.archives import is_archive
from .files.downloads import download_prepared
from .files.paths import is_there
from .files.unpacking import ending
from .graph import KnowledgeGraph
from .options import Column, IdSpaces, ReadOptions, Setting, Spellings, choose_setting
from .sources.listing import is_data
from .sources.memory import from_own_datasets, is_own_datasets
from .sources.reading import SourceReader, is_path, name_of
from .splits import split_by_entities
from .tables.reader import TABLE_ENDINGS

_SUPPORTED = (
    "A source is a table (.csv, .tsv, .txt, .parquet, .jsonl, .json, .xlsx), a network (.graphml, .gexf, "
    ".gml), an RDF, OWL or OBO file, perhaps as .gz, .bz2 or .xz, or a folder, .zip or .tar of such files. "
    f"Or it is a benchmark's name ({', '.join(BENCHMARKS)}), a folder made by `iht prepare` or such a data "
    "set on the Hub (owner/name)."
)
_FILE_ENDINGS = (*TABLE_ENDINGS, ".obo", ".owl", ".ttl", ".rdf", ".nt", ".jsonld", ".zip", ".tar")


def load_graph(
    source: Any,
    *more_sources: Any,
    entities: Any = (),
    relations: Any = None,
    split: Setting | None = None,
    seed: int = 0,
    head_column: Column | None = None,
    relation_column: Column | None = None,
    tail_column: Column | None = None,
    relation: str | None = None,
    language: str = "en",
    encoding: str = "UTF-8",
    header: bool | None = None,
    id_spaces: IdSpaces | None = None,
    spellings: Spellings | None = None,
) -> KnowledgeGraph:
    """Read a graph from tables and ontologies, or by a benchmark's name, folder or Hub data set.

    Args:
        source, more_sources: Files, folders, archives and objects that together make one graph. An object
            is a DataFrame, a Dataset or DatasetDict, an Arrow table, a networkx graph or a list of rows.
            A path that exists wins over a name.
        entities: One or several node tables, or files of id, tab and text, that supply or replace the
            entities' text. Later ones win.
        relations: One such table for the relations.
        split: "transductive" or "inductive", for a source that holds both. One that has no inductive
            split is split anew, by holding out entities.
        seed: Chooses the held-out triples of a source that does not come split.
        head_column and those after it: As in `ReadOptions`.

    Raises:
        GraphError: For anything wrong with the sources.
    """
    options = ReadOptions(
        head_column, relation_column, tail_column, relation, language, encoding, header, id_spaces, spellings
    )
    text = [(table, "entity") for table in _several(entities)]
    text += [(table, "relation") for table in _several(relations)]
    try:
        with SourceReader(options, split) as reader:
            graph = _read([source, *more_sources], reader, seed, text)
    except OSError as error:  # From looking at a folder; the readers report their own files.
        raise GraphError(f"Cannot read {error.filename or _title(source)}: {error.strerror}.") from error
    return split_by_entities(graph, seed) if split == "inductive" and graph.candidate_rule == "all" else graph


def _read(sources: list[Any], reader: SourceReader, seed: int, text: list[tuple[Any, str]]) -> KnowledgeGraph:
    for source in sources:
        if read_whole := _whole_source_reader(source, reader, may_be_on_hub=len(sources) == 1):
            if len(sources) > 1:
                raise GraphError(f"{_title(source)} is a whole graph, so it must be the only source.")
            if reader.options.columns or reader.options.relation:
                raise GraphError(f"--relation and the column flags do not apply to {_title(source)}.")
            return reader.with_text(read_whole(), reader.expand_text(text))
    return reader.read_graph(sources, seed, text)


def _several(tables: Any) -> list[Any]:
    """A list of rows is one table, and a list of anything else several."""
    if tables is None:
        return []
    is_a_list = isinstance(tables, list | tuple | set | Iterator)
    listed = list(tables) if is_a_list else [tables]
    return [listed] if is_a_list and listed and isinstance(listed[0], list | tuple | dict) else listed


def _title(source: Any) -> str:
    return os.fspath(source) if is_path(source) else "The result of `to_datasets`"


def _whole_source_reader(
    source: Any, reader: SourceReader, may_be_on_hub: bool
) -> Callable[[], KnowledgeGraph] | None:
    """What reads a source that has a layout of its own. None for tables and ontologies."""
    if not is_path(source):
        return partial(from_own_datasets, source) if is_own_datasets(source) else None
    path, name, setting = Path(source), os.fspath(source), reader.wanted
    if not is_there(path):
        if name.lower() in BENCHMARKS:
            return partial(load_named, name.lower(), setting)
        if may_be_on_hub and _may_be_repository(name):
            fetch = partial(download_prepared, name, prepared.MANIFEST, prepared.table_files)
            return lambda: _read_prepared(fetch(), name, setting)
        raise _not_found(name)
    if held := [key for key, archive in SPLIT_ARCHIVES.items() if archive == path.name]:
        return partial(read_wikidata5m, path.parent, choose_setting(path, held, setting))
    if not (path.is_dir() or is_archive(path)):
        if not is_data(path, reader.options.encoding):
            raise GraphError(f"{path} is not a kind of file that iHT reads. {_SUPPORTED}")
        return None
    is_at_hand = path.is_dir() and (prepared.is_prepared(path) or is_wikidata5m(path))
    folder = path if is_at_hand else reader.folder(path)
    if prepared.is_prepared(folder):
        return partial(_read_prepared, folder, name, setting)
    if is_wikidata5m(folder):
        return partial(read_wikidata5m, folder, setting)
    return partial(read_openke, folder, name_of(source), reader) if is_openke(folder) else None


def _read_prepared(folder: Path, source: str, setting: Setting | None) -> KnowledgeGraph:
    graph = KnowledgeGraph.load(folder)
    choose_setting(source, ["transductive" if graph.candidate_rule == "all" else "inductive"], setting)
    return graph


def _may_be_repository(source: str) -> bool:
    """Is it "owner/name"? With a data file's ending, or below a local folder, it is a mistyped path."""
    match = re.fullmatch(r"(\w[\w.-]*)/\w[\w.-]*", source, re.ASCII)
    has_file_ending = ending(Path(source)) in _FILE_ENDINGS or source.endswith(".gz")
    return bool(match and not os.path.isdir(match[1]) and not has_file_ending)


def _not_found(source: str) -> GraphError:
    if close := get_close_matches(Path(source).name.lower(), BENCHMARKS, n=1):
        names = ", ".join(BENCHMARKS)
        return GraphError(
            f"{source} does not exist. Did you mean the benchmark {close[0]}? The names are {names}."
        )
    return GraphError(f"{source} does not exist. {_SUPPORTED}")
