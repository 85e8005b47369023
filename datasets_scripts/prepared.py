"""The prepared folder: Parquet tables, a README that names them for `load_dataset`, and a manifest."""

import hashlib
import json
import re
from collections.abc import Collection, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from .errors import GraphError
from .files.saving import SavedFolder, claimed
from .schema import ENTITY_SCHEMA, RELATION_SCHEMA, with_all_columns

Fields = Mapping[str, Any]  # a graph's, by name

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
TABLE_FILES = {table: f"{table}.parquet" for splits in _CONFIGS.values() for table in splits.values()}
# The fields that the manifest holds, beside the checksums.
DETAILS = {
    "name": str,
    "duplicates_dropped": int,
    "license": str,
    "credit": str,
    "candidate_rule": str,
    "ids_are_iris": bool,
    "split_is_given": bool,
}
# Those that the manifest of an older folder lacks. The graph then has their defaults.
_LATER_DETAILS: dict[str, Any] = {
    "release": str,
    "release_date": str,
    "owl_forms": dict | None,
    "edge_tables": list,
}
ALL_DETAILS = (*DETAILS, *_LATER_DETAILS)
_ROW_GROUP = 1 << 17

_README_BODY = """\
# A knowledge graph prepared by iHT

{entities:,} entities, {relations:,} relations and {triples:,} triples.

In the default config, `triples`, the columns `head`, `relation` and `tail` are row numbers in the configs
`entities` and `relations`. A config `negatives`, where there is one, holds triples known to be false.
"""
_README_AS_WRITTEN = re.compile(
    r"---\ntags:\n- knowledge-graph\nconfigs:\n([- ] .*\n)+---\n"
    + re.sub(r"\\{.*?}", "[0-9,]+", re.escape(_README_BODY))
    + r"(\n(License|Credit): .*\n)*"
)


def is_prepared(folder: Path) -> bool:
    return SavedFolder(folder, MANIFEST).read(lambda current: (current / MANIFEST).exists())


def damaged(folder: Path, problem: str) -> GraphError:
    return GraphError(f"The prepared graph in {folder} is damaged: {problem} Prepare it again.")


def to_tables(fields: Fields) -> dict[str, pa.Table]:
    """The graph's tables, less the empty ones: `load_dataset` fails on a split without rows."""
    tables = {"entities": fields["entities"], "relations": fields["relations"]}
    for table in TRIPLE_TABLES:
        if len(triples := fields[table]):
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
    return [TABLE_FILES[table] for table in _read_manifest(folder)["sha256"]]


def read_folder(folder: Path) -> dict[str, Any]:
    """The fields of the graph saved in `folder`."""
    return SavedFolder(folder, MANIFEST).read(_read_files)


def _read_files(folder: Path) -> dict[str, Any]:
    manifest = _read_manifest(folder)
    fields = {key: manifest[key] for key in ALL_DETAILS if key in manifest}
    fields["prepared_from"] = tuple(map(tuple, manifest.get("source_files", ())))
    fields |= dict.fromkeys(TRIPLE_TABLES, np.empty((0, 3), np.int32))
    for table, checksum in manifest["sha256"].items():
        path = folder / TABLE_FILES[table]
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


def write_folder(fields: Fields, folder: Path, overwrite: bool, inputs: Collection[Path]) -> None:
    """`inputs` are the files that the graph was read from, which are never replaced."""
    saved = SavedFolder(folder, MANIFEST)
    try:
        with claimed(folder):
            if is_prepared(folder) and not overwrite:
                if not _holds(folder, fields):
                    raise GraphError(
                        f"{folder} holds another graph, or a damaged one. Pass --overwrite to replace it."
                    )
                manifest = saved.read(_read_manifest)
                is_up_to_date = all(manifest.get(key) == fields[key] for key in _LATER_DETAILS)
                if is_up_to_date and saved.current() == folder and (folder / README).exists():
                    return
            ours = _our_files(saved)
            for path in inputs:
                if path.resolve() in {(folder / name).resolve() for name in ours}:
                    raise GraphError(f"Saving would replace {path}, an input. Use another folder.")
            with saved.replacing(ours, _readme_for_subfolder) as draft:
                _write_files(fields, draft)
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
        } if {"entities", "relations", "train"} <= tables.keys() <= TABLE_FILES.keys() and all(
            isinstance(manifest.get(key), kind)
            for key, kind in (DETAILS | _LATER_DETAILS).items()
            if key in DETAILS or key in manifest
        ):
            return manifest
    raise damaged(folder, f"{MANIFEST} is incomplete.")


def _our_files(saved: SavedFolder) -> set[str]:
    """The files of the graph already there. A README that the user has edited is the user's."""
    folder, names = saved.path, saved.unsettled_files() - {README}
    readme = (folder / README).read_text("utf-8", "replace") if (folder / README).is_file() else ""
    if _README_AS_WRITTEN.fullmatch(readme):
        # It names the tables too, so a graph whose manifest is damaged can still be replaced.
        names |= {README, *(name for name in TABLE_FILES.values() if f"path: {name}" in readme)}
    if (folder / MANIFEST).exists():
        names.add(MANIFEST)
        with suppress(GraphError):
            names.update(table_files(folder))
    return names


def _holds(folder: Path, fields: Fields) -> bool:
    """Compares rows and not checksums, since Parquet bytes change with the version of pyarrow."""
    try:
        saved = read_folder(folder)
    except GraphError:
        return False
    same_details = all(saved[key] == fields[key] for key in DETAILS if key != "duplicates_dropped")
    return same_details and to_tables(saved) == to_tables(fields)


def _write_files(fields: Fields, folder: Path) -> None:
    tables = to_tables(fields)
    for table, rows in tables.items():
        with (folder / TABLE_FILES[table]).open("wb") as file:
            pq.write_table(rows, file, row_group_size=_ROW_GROUP)
    checksums = {table: _sha256(folder / TABLE_FILES[table]) for table in tables}
    manifest = {
        "format_version": FORMAT_VERSION,
        **{key: fields[key] for key in ALL_DETAILS},
        "source_files": fields["prepared_from"],
        "sha256": checksums,
    }
    (folder / MANIFEST).write_text(json.dumps(manifest, indent=2) + "\n", "utf-8")
    (folder / README).write_text(_readme(fields, tables, checksums), "utf-8")


def _readme(fields: Fields, tables: Mapping[str, pa.Table], checksums: Mapping[str, str]) -> str:
    """The YAML holds none of the user's text, and the body holds it only escaped."""
    # `datasets` caches a local folder by its base name and YAML alone. The hash keeps that cache fresh.
    content_hash = hashlib.sha256(json.dumps(checksums).encode()).hexdigest()
    lines = ["---", "tags:", "- knowledge-graph", "configs:"]
    for config, splits in configs(tables).items():
        lines += [f"- config_name: {config}", f"  description: sha256 {content_hash}"]
        lines += ["  default: true", "  data_files:"] if config == "triples" else ["  data_files:"]
        for split, table in splits.items():
            lines += [f"  - split: {split}", f"    path: {TABLE_FILES[table]}"]
    triples = sum(len(fields[table]) for table in _CONFIGS["triples"].values())
    entities, relations = len(fields["entities"]), len(fields["relations"])
    body = _README_BODY.format(entities=entities, relations=relations, triples=triples)
    terms = {"License": fields["license"], "Credit": fields["credit"]}
    paragraphs = [f"{label}: {_escaped(text)}\n" for label, text in terms.items() if text]
    return "\n".join([*lines, "---", body, *paragraphs])


def _readme_for_subfolder(draft: Path) -> dict[str, str]:
    """Has plain `load_dataset` read the pending version too."""
    return {README: (draft / README).read_text("utf-8").replace("    path: ", f"    path: {draft.name}/")}


def _escaped(text: str) -> str:
    """One line that Markdown shows as it is: whatever could be markup becomes a character reference."""
    return re.sub(r"[^\w .,;()'-]|_", lambda match: f"&#{ord(match[0])};", " ".join(text.split()))


def _sha256(path: Path) -> str:
    digest = hashlib.sha256()
    with path.open("rb") as file:
        while block := file.read(1 << 20):
            digest.update(block)
    return digest.hexdigest()


def _reason(error: Exception) -> str:
    return getattr(error, "strerror", None) or str(error)
