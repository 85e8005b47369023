"""Files, folders and objects, read by the reader of their kind and merged into one graph."""

import os
import re
from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any

from ..errors import GraphError
from ..files.archives import is_archive, unpacked
from ..files.unpacking import ending, unpacked_name
from ..fragment import Fragment
from ..graph import KnowledgeGraph
from ..merging.id_spaces import settle_id_spaces
from ..merging.merge import merge, no_edges
from ..merging.text import with_text_files
from ..ontologies.reading import is_ontology, read_ontologies
from ..options import ReadOptions, Setting
from ..tables.layout import UnknownColumns
from ..tables.reader import TableReader, open_tables
from ..tables.table import HeaderTest, Table
from .listing import Source, as_benchmark, list_folder, node_table_beside, visible
from .memory import is_saved_to_disk, load_from_disk

_OPENKE = re.compile(r"(train|valid|test)2id\.txt", re.IGNORECASE)


def is_path(source: object) -> bool:
    return isinstance(source, str | os.PathLike)


def name_of(source: Any) -> str:
    if not is_path(source):
        return "graph"
    path = Path(os.path.abspath(source))  # It gives "." a name and, unlike resolve, keeps the name of a link.
    return path.name if path.is_dir() else unpacked_name(path).stem


class SourceReader(ExitStack):
    """Archives stay unpacked until it is closed. `setting` comes to be that of a benchmark's folder."""

    def __init__(
        self, options: ReadOptions, wanted: Setting | None = None, reads_extras: bool = True
    ) -> None:
        super().__init__()
        self.options, self.wanted, self.reads_extras = options, wanted, reads_extras
        self.setting: Setting | None = None
        self.tables = TableReader(options)
        self.notes: list[str] = []
        self.unpacked: dict[Path, Path] = {}
        self.objects = 0

    def read_graph(
        self, given: Sequence[Any], seed: int = 0, text: Sequence[tuple[Any, str]] = ()
    ) -> KnowledgeGraph:
        """`text` has the sources of `--entities` and `--relations`, each with its kind."""
        described = self.expand_text(text)
        sources = [source for one in given for source in self.expand(one)]
        # A file that is given for its text is not read as a source too.
        taken = {source.path.resolve() for source in described}
        is_lone_file = len(sources) == 1 and sources[0].content is None and not sources[0].is_found
        if is_lone_file and (nodes := node_table_beside(sources[0].path)) and nodes.resolve() not in taken:
            self.notes.append(f"Also read {nodes.name}, which lies beside {sources[0].path.name}.")
            sources.append(Source(nodes))
        distinct = {source.path.resolve(): source for source in sources}
        fragments = self.read_edges([s for path, s in distinct.items() if not (s.is_found and path in taken)])
        name = "+".join(dict.fromkeys(map(name_of, given)))
        graph = merge(fragments + self.read(described), name, seed, self.options)
        if self.setting != "inductive":
            return graph
        # One folder may hold both settings, and their figures must not go by one name.
        name = name if "inductive" in name.lower() else f"{name}-inductive"
        return replace(graph, candidate_rule="seen_so_far", name=name)

    def with_text(self, graph: KnowledgeGraph, sources: Sequence[Source]) -> KnowledgeGraph:
        fragments = self.read(sources)
        settle_id_spaces(fragments, self.options)
        return with_text_files(graph, fragments)

    def folder(self, path: Path) -> Path:
        """Where the files of a folder or archive are. Either may hold nothing but a folder or an archive."""
        if is_archive(path):
            if path not in self.unpacked:
                self.unpacked[path] = self.enter_context(unpacked(path))
            path = self.unpacked[path]
        inside = visible(path)
        if len(inside) != 1 or inside[0].is_symlink():
            return path
        is_entered = inside[0].is_dir() or (is_archive(inside[0]) and not self._is_unpacked(path))
        return self.folder(inside[0]) if is_entered else path

    def _is_unpacked(self, path: Path) -> bool:
        return any(map(path.is_relative_to, self.unpacked.values()))

    def expand_text(self, text: Sequence[tuple[Any, str]]) -> list[Source]:
        return [source for given, kind in text for source in self.expand(given, kind)]

    def expand(self, given: Any, text_for: str = "") -> list[Source]:
        """The files or the object that `given` stands for."""
        if not is_path(given):
            self.objects += 1
            name = f"{type(given).__name__} {self.objects}".removesuffix(" 1")
            return [Source(Path(name), given, text_for)]
        path = Path(given)
        if not (path.is_dir() or is_archive(path)):
            return [Source(path, text_for=text_for)]
        folder = self.folder(path)
        if is_saved_to_disk(folder):
            return [Source(path, load_from_disk(folder), text_for)]
        sources, notes = list_folder(folder, self.options.encoding, enters_all=self._is_unpacked(folder))
        if not sources:
            raise GraphError(f"{path} holds no table or ontology. {''.join(notes)}")
        self.notes += notes
        if text_for:
            return [Source(source.path, text_for=text_for) for source in sources]
        sources, setting = as_benchmark(folder, sources, self.wanted)
        self.setting = setting or self.setting
        return [source for source in sources if self.reads_extras or not source.is_extra]

    def open_one_table(self, given: Any, test: HeaderTest) -> list[Table]:
        """The sheets of a file or an object. `test` tells a header from other rows."""
        if is_path(given) and Path(given).is_dir():
            raise GraphError(f"{given} is a folder. Name one table.")
        source, *others = self.expand(given)  # An archive stands for its files.
        if others or (source.content is None and is_ontology(source.path, self.options.encoding)):
            kind = "holds several files" if others else "is an ontology"
            raise GraphError(f"{given} {kind}. Give one table, such as a CSV file.")
        return open_tables(source.path, source.content, test, self.options, self)

    def read_edges(self, sources: Sequence[Source]) -> list[Fragment]:
        """As `read`, where there must be edges and the column flags must apply."""
        fragments = self.read(sources)
        self.tables.check_flags_were_used()
        if not any(len(fragment.triples) for fragment in fragments):
            advice = " If a table holds edges, give --head_column, --relation_column and --tail_column."
            tables = self.tables.describe_tables()
            raise GraphError(f"{no_edges(fragments)}{tables}{advice * bool(tables)}")
        fragments[0].notes[:0], self.notes = self.notes, []
        return fragments

    def read(self, sources: Iterable[Source]) -> list[Fragment]:
        options, ontologies, tables = self.options, [], []
        for source in sources:
            if _OPENKE.fullmatch(unpacked_name(source.path).name):
                raise GraphError(f"{source.path} is one of OpenKE's files. Give their folder as the source.")
            if source.content is not None or not is_ontology(source.path, options.encoding):
                tables += self._read_table(source)
            elif source.text_for:
                raise GraphError(f"Text comes from a table. Give the ontology {source.path} as a source.")
            else:
                ontologies.append(source)
        read = read_ontologies([source.path for source in ontologies], options.language, options.encoding)
        for fragment, source in zip(read, ontologies, strict=True):
            _placed(fragment, source).is_ontology = True
        return read + tables

    def _read_table(self, source: Source) -> list[Fragment]:
        try:
            fragments = self.tables.read(source.path, source.content, source.text_for)
        except GraphError as error:
            # Benchmarks come with lists of entities, statistics, prose and much else.
            is_beside = source.is_extra or (source.is_found and source.text_for)
            is_prose = source.is_extra and ending(source.path) == ".txt" and "train" not in source.path.name
            if not (is_prose or (is_beside and isinstance(error, UnknownColumns))):
                raise
            self.notes.append(f"Skipped {source.path.name}, which is no table of edges or text.")
            return []
        if source.is_found and any(fragment.is_suggested for fragment in fragments):
            self.notes.append(f"Skipped {source.path.name}, which holds suggestions that nobody has judged.")
            return []
        return [_placed(fragment, source) for fragment in fragments]


def _placed(fragment: Fragment, source: Source) -> Fragment:
    if source.is_extra:
        fragment.is_extra, fragment.only_text = True, not len(fragment.triples)
    return fragment
