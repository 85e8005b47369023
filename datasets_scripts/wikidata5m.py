"""Wikidata5M's files, packed or unpacked. Everything stays in Arrow, with no Python object a row."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from .errors import GraphError, excerpt
from .graph import KnowledgeGraph
from .line_blocks import LineBlock, read_line_blocks
from .schema import ENTITY_SCHEMA, RELATION_SCHEMA
from .settings import Setting, choose_setting
from .tabular.column_names import column_order
from .triples import number_chunks

LICENSE = "Publicly available, but not clearly licensed"
CREDIT = "Wang et al. 2021, from Wikidata and the English Wikipedia"
SPLIT_ARCHIVES: dict[Setting, str] = {
    "transductive": "wikidata5m_transductive.tar.gz",
    "inductive": "wikidata5m_inductive.tar.gz",
}
TEXT_ARCHIVE = "wikidata5m_text.txt.gz"
ALIAS_ARCHIVE = "wikidata5m_alias.tar.gz"

_SPLIT_STEMS = {"train": "train", "validation": "valid", "test": "test"}
_CHUNK_ROWS = 1 << 15  # An Arrow string array holds at most 2 GB, which is less than all the text.
_ID = r'[^\s",;]+'


def is_wikidata5m(folder: Path) -> bool:
    return bool(_settings(folder))


def read_wikidata5m(folder: Path, setting: Setting | None) -> KnowledgeGraph:
    setting = choose_setting(folder, _settings(folder), setting)
    graph = _read_triples(folder, setting)
    notes: list[str] = []
    entity_ids, relation_ids = graph.entities["id"], graph.relations["id"]
    texts = _read_column(folder, "wikidata5m_text.txt", TEXT_ARCHIVE, entity_ids, notes)
    aliases = _read_column(folder, "wikidata5m_entity.txt", ALIAS_ARCHIVE, entity_ids, notes)
    relation_aliases = _read_column(folder, "wikidata5m_relation.txt", ALIAS_ARCHIVE, relation_ids, notes)
    names = pa.chunked_array(map(_best_alias, aliases.chunks, texts.chunks))
    relation_names = pc.utf8_trim_whitespace(pc.list_element(pc.split_pattern(relation_aliases, "\t"), 0))
    entities = [entity_ids, _or_ids(names, entity_ids), texts, *graph.entities.columns[3:]]
    relations = [relation_ids, _or_ids(relation_names, relation_ids), *graph.relations.columns[2:]]
    return replace(
        graph,
        entities=pa.table(entities, schema=ENTITY_SCHEMA),
        relations=pa.table(relations, schema=RELATION_SCHEMA),
        name="wikidata5m-inductive" if setting == "inductive" else "wikidata5m",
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


def _read_triples(folder: Path, setting: Setting) -> KnowledgeGraph:
    ends, relations, sizes = [], [], []
    for split, stem in _SPLIT_STEMS.items():
        name = f"wikidata5m_{setting}_{stem}.txt"
        if not (path := _locate(folder, name, SPLIT_ARCHIVES[setting])):
            raise GraphError(f"{folder} has no {split} split: expected {name} or {SPLIT_ARCHIVES[setting]}.")
        sizes.append(0)
        for cells in _triple_cells(read_line_blocks(path, name)):
            is_relation = np.arange(len(cells)) % 3 == 1
            ends.append(cells.filter(~is_relation))
            relations.append(cells.filter(is_relation))
            sizes[-1] += len(cells) // 3
        if not sizes[-1]:
            raise GraphError(f"The {split} split is empty: {path} holds no triples for it.")
    entity_ids, end_rows = _number(ends)
    relation_ids, relation_rows = _number(relations)
    del ends, relations
    triples = np.column_stack([end_rows[::2], relation_rows, end_rows[1::2]])
    splits = dict(zip(_SPLIT_STEMS, np.split(triples, np.cumsum(sizes)[:-1]), strict=True))
    return KnowledgeGraph.from_arrays(entity_ids, relation_ids, splits)


def _triple_cells(blocks: Iterable[LineBlock]) -> Iterator[pa.StringArray]:
    """Head, relation, tail, head, ... for each block."""
    for block in blocks:
        lines = block.matching(
            rf"^{_ID}\t{_ID}\t{_ID}$", "the ids of head, relation and tail, separated by tabs"
        )
        cells = pc.split_pattern(lines, "\t").flatten()
        if block.first_number == 1 and column_order(cells[:3].to_pylist()):
            raise GraphError(
                f"{block.path} starts with a header, and Wikidata5M's files have none. Delete it."
            )
        yield cells


def _number(chunks: list[pa.StringArray]) -> tuple[pa.StringArray, NDArray[np.int32]]:
    """The distinct ids in order, and the row of each occurrence among them."""
    ids, places = number_chunks(chunks)
    order = pc.sort_indices(ids).to_numpy()
    rows = np.empty(len(order), np.int32)
    rows[order] = np.arange(len(order))
    return ids.take(order), rows[places]


def _read_column(
    folder: Path, name: str, archive: str, ids: pa.ChunkedArray, notes: list[str]
) -> pa.ChunkedArray:
    """For each of `ids`, what follows the tab on its first line with text, or else ""."""
    if path := _locate(folder, name, archive):
        listed, texts = _read_pairs(read_line_blocks(path, name))
    else:
        listed, texts = _read_pairs([])
    rows = pc.index_in(ids, listed)
    if rows.null_count:
        example = excerpt(ids.filter(rows.is_null())[0].as_py())
        if not path:
            notes.append(f"{folder} has neither {name} nor {archive}, so the graph lacks that text.")
        elif rows.null_count == len(ids):
            raise GraphError(f"{name} in {folder} has text for none of the graph's ids, such as {example}.")
        else:
            notes.append(
                f"{name} has no text for {rows.null_count:,} of the {len(ids):,} ids, such as {example}."
            )
    rows = rows.combine_chunks()
    chunks = (texts.take(rows[start : start + _CHUNK_ROWS]) for start in range(0, len(ids), _CHUNK_ROWS))
    return pa.chunked_array(
        pc.utf8_trim_whitespace(chunk.cast(pa.string())).fill_null("") for chunk in chunks
    )


def _read_pairs(blocks: Iterable[LineBlock]) -> tuple[pa.ChunkedArray, pa.LargeStringArray]:
    ids, texts = [], []
    for block in blocks:
        pairs = pc.split_pattern(
            block.matching(rf"^{_ID}(\t|$)", "an id, a tab and text"), "\t", max_splits=1
        )
        pairs = pairs.filter(pc.equal(pc.list_value_length(pairs), 2))
        ids.append(pc.list_element(pairs, 0))
        texts.append(pc.list_element(pairs, 1).cast(pa.large_string()))
    return pa.chunked_array(ids, pa.string()), pa.chunked_array(texts, pa.large_string()).combine_chunks()


def _best_alias(tabbed_aliases: pa.StringArray, texts: pa.StringArray) -> pa.StringArray:
    """For each row, the longest alias that its text begins with, ignoring case, or else the first."""
    lists = pc.split_pattern(tabbed_aliases, "\t")
    aliases, owners = pc.utf8_trim_whitespace(lists.flatten()), pc.list_parent_indices(lists).to_numpy()
    lengths = pc.utf8_length(aliases).to_numpy()
    openings = pc.utf8_lower(pc.utf8_slice_codeunits(texts, 0, lengths.max())).take(owners)
    # Arrow's starts_with takes one prefix for all rows. But a text with a prefix sorts between it and
    # the prefix followed by the last character of Unicode.
    low = pc.utf8_lower(aliases)
    high = pc.binary_join_element_wise(low, "\U0010ffff", "")
    begins = pc.and_(pc.less_equal(low, openings), pc.less(openings, high)).to_numpy(zero_copy_only=False)
    best_first = np.lexsort((-lengths * begins, owners))
    return aliases.take(best_first[lists.offsets.to_numpy()[:-1]])


def _or_ids(names: pa.ChunkedArray, ids: pa.ChunkedArray) -> pa.ChunkedArray:
    return pc.if_else(pc.equal(names, ""), ids, names)
