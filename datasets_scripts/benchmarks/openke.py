"""OpenKE's numbered files: a count line, then that many rows. Its numbers become the graph's own."""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np

from ..accounting import RowCount
from ..arrays import Strings, matches
from ..errors import GraphError, excerpt, line_error
from ..files.text import read_lines
from ..files.unpacking import unpacked_name
from ..fragment import Fragment
from ..graph import KnowledgeGraph
from ..merging.readable_ids import named_table
from ..options import ReadOptions
from ..schema import ENTITY_SCHEMA, RELATION_SCHEMA
from ..sources.listing import Source, visible
from ..sources.reading import SourceReader
from ..tables.conventions import DICTIONARY, SPLIT_WORDS
from ..tables.reader import TableReader, is_table, purpose_of
from ..triples import drop_duplicates

_FILE = re.compile(rf"({'|'.join(SPLIT_WORDS)}|entity|relation)2id\.(txt|tsv)", re.IGNORECASE)


def is_openke(folder: Path) -> bool:
    return not _files(folder).keys().isdisjoint(SPLIT_WORDS.values())


def read_openke(folder: Path, name: str, reader: SourceReader) -> KnowledgeGraph:
    options = ReadOptions(head_column=1, tail_column=2, relation_column=3, header=False)
    options = replace(options, encoding=reader.options.encoding)
    entities, relations = (_ids(_read(folder, kind, options), kind) for kind in ("entity", "relation"))
    splits, counts = [], []
    for stem in ("train", "valid", "test"):
        fragment = _read(folder, stem, options)
        triples, ends = fragment.triples, _numbers(fragment, fragment.ids("entity"), len(entities))
        triples[:, ::2] = ends[triples[:, ::2]]
        triples[:, 1] = _numbers(fragment, fragment.ids("relation"), len(relations))[triples[:, 1]]
        splits.append(drop_duplicates(triples, len(entities), len(relations)))
        counts.append(RowCount(fragment.path, len(splits[-1]), len(triples) - len(splits[-1])))
    tables = named_table(entities, ENTITY_SCHEMA, {}), named_table(relations, RELATION_SCHEMA, {})
    graph = KnowledgeGraph(*tables, splits[0], splits[1], splits[2], name, rows=tuple(counts))
    graph = replace(graph, duplicates_dropped=sum(count.duplicate for count in counts))
    purposes = {path: purpose_of(path.name) for path in visible(folder) if is_table(path)}
    text = [
        Source(path, None, one.describes, True) for path, one in purposes.items() if one.text != DICTIONARY
    ]
    return reader.with_text(graph, [source for source in text if source.text_for])


def _files(folder: Path) -> dict[str, Path]:
    found = ((_FILE.fullmatch(unpacked_name(path).name), path) for path in sorted(folder.iterdir()))
    return {SPLIT_WORDS.get(match[1].lower(), match[1].lower()): path for match, path in found if match}


def _read(folder: Path, stem: str, options: ReadOptions) -> Fragment:
    if not (path := _files(folder).get(SPLIT_WORDS.get(stem, stem))):
        raise GraphError(f"{folder} has OpenKE's numbered files, but no {stem}2id.txt.")
    number, count = next(read_lines(path, options.encoding), (1, ""))
    if not re.fullmatch(r"\s*[0-9]{1,10}\s*", count):
        raise line_error(path, number, f"expected the count of rows, but found {excerpt(count)}.")
    fragment = TableReader(options).read(path)[0]
    if (rows := len(fragment.triples) + fragment.text_rows + fragment.repeated_rows) != int(count):
        raise line_error(path, number, f"the count line says {int(count):,} rows, but {rows:,} follow.")
    return fragment


def _ids(dictionary: Fragment, kind: str) -> list[str]:
    """In the order of their numbers."""
    names = dictionary.text(kind).get("name", {})
    if dictionary.repeated_rows or len(set(names.values())) < dictionary.text_rows:
        raise GraphError(f"{dictionary.path} lists an id or a number twice.")
    ids = dictionary.ids(kind)
    return [names[id_] for id_ in ids.take(_numbers(dictionary, ids, len(names)).argsort()).to_pylist()]


def _numbers(fragment: Fragment, cells: Strings, count: int) -> np.ndarray:
    numbers = np.full(len(cells), count)
    is_number = matches(cells, "0|[1-9][0-9]{0,8}")
    numbers[is_number] = np.asarray(cells.filter(is_number).cast("int32"))
    if (numbers >= count).any():
        found = excerpt(cells[int(numbers.argmax())].as_py())
        raise GraphError(f"In {fragment.path}, {found} is out of range: expected a number under {count:,}.")
    return numbers
