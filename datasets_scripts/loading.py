"""`load_graph`: pick the reader for a source."""

import os
import re
from collections.abc import Iterable
from contextlib import ExitStack
from dataclasses import replace
from difflib import get_close_matches
from pathlib import Path

from .archives import is_archive
from .benchmarks import is_benchmark, read_benchmark, read_packed_benchmark
from .catalog import BENCHMARKS
from .downloads import download_prepared
from .errors import GraphError
from .extra_text import with_text_from
from .files.unpacking import unpacked_name
from .graph import KnowledgeGraph
from .inductive_split import split_by_entities
from .named import load_named
from .prepared import is_prepared
from .settings import Setting, choose_setting
from .tabular.table_files import TABLE_SUFFIXES
from .tabular.table_layout import Column, ColumnChoice
from .user_files import files_in, is_user_file, read_user_files
from .wikidata5m import SPLIT_ARCHIVES, is_wikidata5m, read_wikidata5m
from .zip_files import is_zip, unzipped

PathLike = str | os.PathLike[str]

_SUPPORTED = (
    "A source is a table (.csv, .tsv, .txt, .parquet, .jsonl, .json, .xlsx), an RDF, OWL or OBO file, "
    "perhaps as .gz, .bz2 or .xz, or a folder or .zip of such files. Or it comes split: a benchmark's name "
    f"({', '.join(BENCHMARKS)}), a folder made by `iht prepare` or such a data set on the Hub (owner/name), "
    "or a benchmark's folder or .tar.gz."
)
_FILE_ENDINGS = (*TABLE_SUFFIXES, ".obo", ".owl", ".ttl", ".rdf", ".nt", ".jsonld", ".zip")


def load_graph(
    source: PathLike,
    *more_sources: PathLike,
    entities: PathLike | Iterable[PathLike] | None = (),
    relations: PathLike | None = None,
    split: Setting | None = None,
    seed: int = 0,
    head_column: Column | None = None,
    relation_column: Column | None = None,
    tail_column: Column | None = None,
    relation: str | None = None,
    language: str = "en",
) -> KnowledgeGraph:
    """Read a graph from tables and ontologies, or by a benchmark's name, folder or Hub data set.

    Args:
        source, more_sources: Files and folders that together make one graph, or one source that comes
            split. A path that exists wins over a name.
        entities: Node tables, or files of id, tab and text, that supply or replace the entities' text.
            Later files win.
        relations: One such file for the relations.
        split: "transductive" or "inductive", for a source that holds both. One that has no inductive
            split is split anew, by holding out entities.
        seed: Chooses the held-out triples of a source that does not come split.
        head_column, relation_column, tail_column: By name or by number from 1, for tables whose header
            does not tell.
        relation: The relation of every row, in tables that have no column for it.
        language: The tag of the text to prefer in RDF.

    Raises:
        GraphError: For anything wrong with the files.
    """
    choice = ColumnChoice(head_column, relation_column, tail_column, relation)
    entity_files = list(map(Path, [entities] if isinstance(entities, str | os.PathLike) else entities or ()))
    relation_files = [] if relations is None else [Path(relations)]
    try:
        with ExitStack() as stack:
            sources = [
                os.fspath(stack.enter_context(unzipped(Path(path))) if is_zip(Path(path)) else path)
                for path in (source, *more_sources)
            ]
            if _are_user_files(sources, choice):
                paths = list(map(Path, sources))
                graph = read_user_files(paths, choice, language, seed, entity_files + relation_files)
            else:
                graph = _read_whole_source(sources[0], split)
    except OSError as error:  # From looking at a folder; the readers report their own files.
        raise GraphError(f"Cannot read {error.filename or source}: {error.strerror}.") from error
    if split == "inductive" and graph.candidate_rule == "all":
        graph = split_by_entities(graph, seed)
    for path in entity_files:
        graph = with_text_from(graph, path, "entities")
    for path in relation_files:
        graph = with_text_from(graph, path, "relations")
    return graph


def _are_user_files(sources: list[str], choice: ColumnChoice) -> bool:
    """If not, there is one source, which has its own split."""
    has_flags, whole = choice != ColumnChoice(), []
    for source in sources:
        path = Path(source)
        if path.is_dir():
            # With column flags, train.tsv and its like are tables like any other.
            has_layout = is_prepared(path) or is_wikidata5m(path) or (is_benchmark(path) and not has_flags)
            if has_layout or any(map(is_archive, path.iterdir())) or not files_in(path):
                whole.append(source)
        elif not path.exists():
            if not (source.lower() in BENCHMARKS or (len(sources) == 1 and _may_be_repository(source))):
                raise _not_found(source)
            whole.append(source)
        elif is_archive(path):
            whole.append(source)
        elif not is_user_file(path):
            raise GraphError(f"{path} is not a kind of file that iHT reads. {_SUPPORTED}")
    if whole and len(sources) > 1:
        raise GraphError(
            f"{whole[0]} is no table or ontology, nor a folder of them, so it must be the only source."
        )
    if whole and has_flags:
        raise GraphError(f"--relation and the column flags are for tables, and do not apply to {whole[0]}.")
    return not whole


def _read_whole_source(source: str, setting: Setting | None) -> KnowledgeGraph:
    if (path := Path(source)).exists():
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
    has_file_ending = unpacked_name(Path(source)).suffix.lower() in _FILE_ENDINGS or source.endswith(".gz")
    return bool(match and not os.path.isdir(match[1]) and not has_file_ending)


def _not_found(source: str) -> GraphError:
    if close := get_close_matches(Path(source).name.lower(), BENCHMARKS, n=1):
        names = ", ".join(BENCHMARKS)
        return GraphError(
            f"{source} does not exist. Did you mean the benchmark {close[0]}? The names are {names}."
        )
    return GraphError(f"{source} does not exist. {_SUPPORTED}")
