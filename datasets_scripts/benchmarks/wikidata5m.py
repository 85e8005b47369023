"""Wikidata5M's files, packed or unpacked, and its rule for names."""

from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..arrays import is_blank, joined, strings
from ..errors import GraphError
from ..files.archives import is_archive, unpacked
from ..graph import KnowledgeGraph
from ..merging.merge import merge
from ..merging.text import coverage_notes
from ..options import ReadOptions, Setting, choose_setting
from ..schema import ENTITY_SCHEMA
from ..tables.delimited import TextTable
from ..tables.reader import TableReader
from ..tables.table import Request

LICENSE = "Publicly available, but not clearly licensed"
CREDIT = "Wang et al. 2021, from Wikidata and the English Wikipedia"
SPLIT_ARCHIVES: dict[Setting, str] = {
    "transductive": "wikidata5m_transductive.tar.gz",
    "inductive": "wikidata5m_inductive.tar.gz",
}
TEXT_ARCHIVE = "wikidata5m_text.txt.gz"
ALIAS_ARCHIVE = "wikidata5m_alias.tar.gz"

_SPLIT_STEMS = {"train": "train", "validation": "valid", "test": "test"}
_CHUNK_ROWS = 1 << 17  # An Arrow string array holds at most 2 GB, which is less than all the text.
_OPTIONS = ReadOptions(1, 2, 3, id_spaces="shared", spellings="keep")


def is_wikidata5m(folder: Path) -> bool:
    return bool(_settings(folder))


def read_wikidata5m(folder: Path, setting: Setting | None) -> KnowledgeGraph:
    setting = choose_setting(folder, _settings(folder), setting)
    with ExitStack() as stack:
        unpack = cache(lambda archive: stack.enter_context(unpacked(archive)))

        def find(name: str, archive: str) -> Path | None:
            path = _locate(folder, name, archive)
            if path and is_archive(path) and not (path := next(unpack(path).rglob(name), None)):
                raise GraphError(f"{folder / archive} holds no {name}.")
            return path

        def column(name: str, archive: str, ids: pa.ChunkedArray) -> pa.ChunkedArray:
            if not (path := find(name, archive)):
                notes.append(f"{folder.name} has neither {name} nor {archive}, so the graph lacks that text.")
            return _read_column(path, ids, notes)

        names = [f"wikidata5m_{setting}_{stem}.txt" for stem in _SPLIT_STEMS.values()]
        paths = [find(name, SPLIT_ARCHIVES[setting]) for name in names]
        if None in paths:
            raise GraphError(f"{folder} lacks {names[paths.index(None)]}, or {SPLIT_ARCHIVES[setting]}.")
        name = "wikidata5m-inductive" if setting == "inductive" else "wikidata5m"
        reader = TableReader(_OPTIONS)
        graph = merge([part for path in filter(None, paths) for part in reader.read(path)], name, 0, _OPTIONS)
        notes, ids = list(graph.notes), graph.entities["id"]
        texts = column("wikidata5m_text.txt", TEXT_ARCHIVE, ids)
        aliases = column("wikidata5m_entity.txt", ALIAS_ARCHIVE, ids)
        relation_aliases = column("wikidata5m_relation.txt", ALIAS_ARCHIVE, graph.relations["id"])
    entity_names, synonyms = map(pa.chunked_array, zip(*_names_and_synonyms(aliases, texts), strict=True))
    relation_names = pc.utf8_trim_whitespace(pc.list_element(pc.split_pattern(relation_aliases, "\t"), 0))
    entities = [ids, _or_ids(entity_names, ids), texts, graph.entities["type"], synonyms]
    return replace(
        graph,
        entities=pa.table(entities, schema=ENTITY_SCHEMA),
        relations=graph.relations.set_column(1, "name", _or_ids(relation_names, graph.relations["id"])),
        notes=tuple(notes),
        license=LICENSE,
        credit=CREDIT,
        candidate_rule="own_split" if setting == "inductive" else "all",
    )


def _settings(folder: Path) -> list[Setting]:
    return [
        setting
        for setting, archive in SPLIT_ARCHIVES.items()
        if any(_locate(folder, f"wikidata5m_{setting}_{stem}.txt", archive) for stem in _SPLIT_STEMS.values())
    ]


def _locate(folder: Path, name: str, archive: str) -> Path | None:
    """The file itself, or in the folder that a desktop unpacks an archive into, or else the archive."""
    places = folder / name, folder / archive.partition(".")[0] / name, folder / archive
    return next(filter(Path.is_file, places), None)


def _read_column(path: Path | None, ids: pa.ChunkedArray, notes: list[str]) -> pa.ChunkedArray:
    """For each of `ids`, what follows the tab on its first line with text, or else ""."""
    if not path:
        return _take([], np.full(len(ids), -1))
    table = TextTable(path, has_header=False, separator="\t", start=1)
    cells = table.read(Request({"id": 0, "text": 1}, last_takes_rest=True))
    rows = (
        pc.index_in(ids, pc.if_else(is_blank(cells["text"]), "", cells["id"]))
        .fill_null(-1)
        .cast(pa.int64())
        .to_numpy()
    )
    notes += coverage_notes(path, ids, rows >= 0)
    chunks = cells["text"].chunks
    del cells
    return _take(chunks, rows)


def _take(chunks: list[pa.StringArray], rows: np.ndarray) -> pa.ChunkedArray:
    """The values at `rows`, and "" at -1. It uses `chunks` up as it goes, so the text is held only once."""
    parts = (rows[first : first + _CHUNK_ROWS] for first in range(0, len(rows), _CHUNK_ROWS))
    wanted, places = zip(*(np.unique(part, return_inverse=True) for part in parts), strict=True)
    pieces: list[list[pa.StringArray]] = [[] for _ in wanted]
    chunks.insert(0, strings([""]))
    start = -1
    while chunks:
        chunk = chunks.pop(0)
        for found, part in zip(pieces, wanted, strict=True):
            first, last = part.searchsorted([start, start + len(chunk)])
            found.append(chunk.take(part[first:last] - start))
        start += len(chunk)
    return joined(pa.concat_arrays(pieces.pop(0)).take(order) for order in places)


def _names_and_synonyms(
    tabbed_aliases: pa.ChunkedArray, texts: pa.ChunkedArray
) -> Iterator[tuple[pa.StringArray, pa.ListArray]]:
    """An entity's name is the longest alias that its text begins with, ignoring case, or else the first."""
    for chunk, text in zip(tabbed_aliases.chunks, texts.chunks, strict=True):
        lists = pc.split_pattern(chunk, "\t")
        aliases, owners = pc.utf8_trim_whitespace(lists.flatten()), pc.list_parent_indices(lists).to_numpy()
        lengths = pc.utf8_length(aliases).to_numpy()
        openings = pc.utf8_lower(pc.utf8_slice_codeunits(text, 0, lengths.max())).take(owners)
        # Arrow's starts_with takes one prefix for all rows. But a text with a prefix sorts between it and
        # the prefix followed by the last character of Unicode.
        low = pc.utf8_lower(aliases)
        high = pc.binary_join_element_wise(low, "\U0010ffff", "")
        begins = np.asarray(pc.and_(pc.less_equal(low, openings), pc.less(openings, high)), bool)
        best = np.lexsort((-lengths * begins, owners))[lists.offsets.to_numpy()[:-1]]
        is_synonym = lengths > 0
        is_synonym[best] = False
        offsets = owners[is_synonym].searchsorted(np.arange(len(chunk) + 1)).astype(np.int32)
        yield aliases.take(best), pa.ListArray.from_arrays(offsets, aliases.filter(is_synonym))


def _or_ids(names: pa.ChunkedArray, ids: pa.ChunkedArray) -> pa.ChunkedArray:
    return pc.if_else(pc.equal(names, ""), ids, names)
