"""The prepared folder: Parquet tables, a README that names them for `load_dataset`, and a manifest."""

from __future__ import annotations

import hashlib
import json
import os
import re
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from .errors import GraphError
from .schema import ENTITY_SCHEMA, RELATION_SCHEMA, with_all_columns

if TYPE_CHECKING:
    from .graph import KnowledgeGraph

FORMAT_VERSION = 2
MANIFEST = "iht_graph.json"
README = "README.md"

TRIPLE_SCHEMA = pa.schema(dict.fromkeys(("head", "relation", "tail"), pa.int32()))
# config -> split -> table. A table is named after its `KnowledgeGraph` field.
_CONFIGS = {
    "triples": {"train": "train", "validation": "validation", "test": "test"},
    "entities": {"train": "entities"},
    "relations": {"train": "relations"},
    "negatives": {"validation": "validation_negatives", "test": "test_negatives"},
}
TRIPLE_TABLES = (*_CONFIGS["triples"].values(), *_CONFIGS["negatives"].values())
_FILES = {table: f"{table}.parquet" for splits in _CONFIGS.values() for table in splits.values()}
# The fields that the manifest holds, beside the checksums.
_DETAILS = {
    "name": str,
    "duplicates_dropped": int,
    "license": str,
    "credit": str,
    "candidate_rule": str,
    "ids_are_iris": bool,
    "split_is_given": bool,
}
_ROW_GROUP = 1 << 17

_README_BODY = """\
# A knowledge graph prepared by iHT

{entities:,} entities, {relations:,} relations and {triples:,} triples.

In the default config, `triples`, the columns `head`, `relation` and `tail` are row numbers in the configs
`entities` and `relations`. A config `negatives`, where there is one, holds triples known to be false.
"""


def is_prepared(folder: Path) -> bool:
    return (folder / MANIFEST).exists()


def damaged(folder: Path, problem: str) -> GraphError:
    return GraphError(f"The prepared graph in {folder} is damaged: {problem} Prepare it again.")


def to_tables(graph: KnowledgeGraph) -> dict[str, pa.Table]:
    """The graph's tables, less the empty ones: `load_dataset` fails on a split without rows."""
    tables = {"entities": graph.entities, "relations": graph.relations}
    for table in TRIPLE_TABLES:
        if len(triples := getattr(graph, table)):
            tables[table] = pa.table(list(triples.T), schema=TRIPLE_SCHEMA)
    return tables


def configs(tables: Mapping[str, pa.Table]) -> dict[str, dict[str, str]]:
    """config -> split -> table, for the tables at hand."""
    present = {
        config: {split: table for split, table in splits.items() if table in tables}
        for config, splits in _CONFIGS.items()
    }
    return {config: splits for config, splits in present.items() if splits}


def table_files(folder: Path) -> list[str]:
    """The Parquet files that the manifest in `folder` lists."""
    return [_FILES[table] for table in _read_manifest(folder)["sha256"]]


def read_folder(folder: Path) -> dict[str, Any]:
    """The fields of the `KnowledgeGraph` saved in `folder`."""
    manifest = _read_manifest(folder)
    fields = {key: manifest[key] for key in _DETAILS}
    for table, checksum in manifest["sha256"].items():
        path = folder / _FILES[table]
        try:
            if _sha256(path) != checksum:
                raise damaged(folder, f"{path.name} has been cut off or changed.")
            with path.open("rb") as file:
                parquet = pq.ParquetFile(file)
                # By group, since a column read whole takes several times its size on the way.
                groups = map(parquet.read_row_group, range(parquet.num_row_groups))
                fields[table] = rows = pa.concat_tables(groups)
        except (OSError, pa.ArrowException) as error:
            raise damaged(folder, f"cannot read {path.name} ({_reason(error)}).") from error
        if table in TRIPLE_TABLES:
            if not rows.schema.equals(TRIPLE_SCHEMA):
                raise damaged(folder, f"{path.name} lacks the int32 columns head, relation and tail.")
            fields[table] = np.column_stack([column.to_numpy() for column in rows.columns])
    # Format 1 had no synonyms and no IRIs.
    fields["entities"] = with_all_columns(fields["entities"], ENTITY_SCHEMA)
    fields["relations"] = with_all_columns(fields["relations"], RELATION_SCHEMA)
    return fields


def write_folder(graph: KnowledgeGraph, folder: Path, overwrite: bool) -> None:
    tables = to_tables(graph)
    new_files = [MANIFEST, README, *(_FILES[table] for table in tables)]
    try:
        old_files = _our_files(folder)
        if old_files and not overwrite:
            if _holds(folder, graph):
                return
            raise GraphError(
                f"{folder} holds another graph, or a damaged one. Pass --overwrite to replace it."
            )
        for name in new_files:
            if name not in old_files and os.path.lexists(folder / name):
                raise GraphError(
                    f"{folder / name} is in the way, and is not ours to replace. Use another folder."
                )
        folder.mkdir(parents=True, exist_ok=True)
        # Inside the folder, so that every move is a rename on one file system.
        with tempfile.TemporaryDirectory(prefix=".saving-", dir=folder) as scratch:
            staged, retired = Path(scratch), Path(scratch, "old")
            retired.mkdir()
            _write_files(graph, tables, staged)
            # The manifest leaves last and arrives first, so what a kill leaves behind is known as ours.
            _move_all(
                [(folder / name, retired / name) for name in reversed(old_files)]
                + [(staged / name, folder / name) for name in new_files]
            )
    except OSError as error:
        raise GraphError(f"Cannot write to {folder}: {_reason(error)}.") from error


def _read_manifest(folder: Path) -> dict[str, Any]:
    try:
        manifest: dict[str, Any] = json.loads((folder / MANIFEST).read_text("utf-8-sig"))
    except (OSError, ValueError, RecursionError) as error:
        raise damaged(folder, f"cannot read {MANIFEST} ({_reason(error)}).") from error
    if isinstance(manifest, dict) and manifest.get("format_version") == 1:
        manifest["split_is_given"] = True  # It did not say, so its split counts as its own.
    match manifest:
        case {"format_version": int(version)} if version > FORMAT_VERSION:
            raise GraphError(
                f"{folder} is in a newer format ({version}) than this version of iHT reads "
                f"({FORMAT_VERSION}). Upgrade iHT, or prepare the graph again."
            )
        case {
            "format_version": int(),
            "sha256": dict(tables),
        } if {"entities", "relations", "train"} <= tables.keys() <= _FILES.keys() and all(
            isinstance(manifest.get(key), kind) for key, kind in _DETAILS.items()
        ):
            return manifest
    raise damaged(folder, f"{MANIFEST} is incomplete.")


def _our_files(folder: Path) -> list[str]:
    """The files of the graph already in `folder`, manifest first."""
    if not is_prepared(folder):
        return []
    try:
        tables = _read_manifest(folder)["sha256"]
    except GraphError:
        tables = _FILES  # A damaged graph must still be replaceable.
    names = [MANIFEST, README, *(_FILES[table] for table in tables)]
    return [name for name in names if (folder / name).is_file()]


def _holds(folder: Path, graph: KnowledgeGraph) -> bool:
    """Compares rows and not checksums, since Parquet bytes change with the version of pyarrow."""
    try:
        saved = graph.load(folder)
    except GraphError:
        return False
    same_details = all(
        getattr(saved, key) == getattr(graph, key) for key in _DETAILS if key != "duplicates_dropped"
    )
    return same_details and to_tables(saved) == to_tables(graph) and (folder / README).exists()


def _write_files(graph: KnowledgeGraph, tables: Mapping[str, pa.Table], folder: Path) -> None:
    for table, rows in tables.items():
        with (folder / _FILES[table]).open("wb") as file:
            pq.write_table(rows, file, row_group_size=_ROW_GROUP)
    checksums = {table: _sha256(folder / _FILES[table]) for table in tables}
    manifest = {
        "format_version": FORMAT_VERSION,
        **{key: getattr(graph, key) for key in _DETAILS},
        "sha256": checksums,
    }
    (folder / MANIFEST).write_text(json.dumps(manifest, indent=2) + "\n", "utf-8")
    (folder / README).write_text(_readme(graph, tables, checksums), "utf-8")


def _readme(graph: KnowledgeGraph, tables: Mapping[str, pa.Table], checksums: Mapping[str, str]) -> str:
    """The YAML holds none of the user's text, and the body holds it only escaped."""
    # `datasets` caches a local folder by its base name and YAML alone. The hash keeps that cache fresh.
    content_hash = hashlib.sha256(json.dumps(checksums).encode()).hexdigest()
    lines = ["---", "tags:", "- knowledge-graph", "configs:"]
    for config, splits in configs(tables).items():
        lines += [f"- config_name: {config}", f"  description: sha256 {content_hash}"]
        lines += ["  default: true", "  data_files:"] if config == "triples" else ["  data_files:"]
        for split, table in splits.items():
            lines += [f"  - split: {split}", f"    path: {_FILES[table]}"]
    triples = sum(map(len, graph.splits.values()))
    body = _README_BODY.format(entities=graph.num_entities, relations=graph.num_relations, triples=triples)
    terms = {"License": graph.license, "Credit": graph.credit}
    paragraphs = [f"{label}: {_escaped(text)}\n" for label, text in terms.items() if text]
    return "\n".join([*lines, "---", body, *paragraphs])


def _escaped(text: str) -> str:
    """One line that Markdown shows as it is: whatever could be markup becomes a character reference."""
    return re.sub(r"[^\w .,;()'-]|_", lambda match: f"&#{ord(match[0])};", " ".join(text.split()))


def _move_all(moves: list[tuple[Path, Path]]) -> None:
    """Make every move, or none: an error or Ctrl-C undoes those made so far."""
    started = []
    try:
        for source, target in moves:
            started.append((source, target))
            os.replace(source, target)
    except BaseException:
        for source, target in reversed(started):
            if not source.exists():
                os.replace(target, source)
        raise


def _sha256(path: Path) -> str:
    digest = hashlib.sha256()
    with path.open("rb") as file:
        while block := file.read(1 << 20):
            digest.update(block)
    return digest.hexdigest()


def _reason(error: Exception) -> str:
    return getattr(error, "strerror", None) or str(error)
