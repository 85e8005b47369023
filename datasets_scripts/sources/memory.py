"""Hugging Face data sets that are more than tables: saved folders, and what `to_datasets` gives."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from .. import prepared
from ..errors import GraphError
from ..graph import KnowledgeGraph
from ..schema import ENTITY_SCHEMA, RELATION_SCHEMA, with_all_columns
from ..tables.frames import from_dataset


def is_saved_to_disk(folder: Path) -> bool:
    is_dataset = (folder / "state.json").is_file() and (folder / "dataset_info.json").is_file()
    return is_dataset or (folder / "dataset_dict.json").is_file()


def load_from_disk(folder: Path) -> Any:
    import datasets  # Takes seconds, and little else needs it.

    try:
        return datasets.load_from_disk(str(folder))
    except (OSError, ValueError, LookupError, TypeError) as error:
        raise GraphError(f"Cannot read {folder} as a data set that `save_to_disk` wrote: {error}") from error


def is_own_datasets(source: object) -> bool:
    return isinstance(source, Mapping) and all(
        isinstance(source.get(config), Mapping) for config in ("triples", "entities", "relations")
    )


def from_own_datasets(configs: Mapping[str, Any]) -> KnowledgeGraph:
    """The graph whose `to_datasets` this is. Its triples hold row numbers of its entities and relations."""
    try:
        fields = {
            name: with_all_columns(from_dataset(configs[name]["train"]), schema)
            for name, schema in (("entities", ENTITY_SCHEMA), ("relations", RELATION_SCHEMA))
        }
        for config, suffix in (("triples", ""), ("negatives", "_negatives")):
            for split, rows in configs.get(config, {}).items():
                columns = (
                    from_dataset(rows)
                    .select(prepared.TRIPLE_SCHEMA.names)
                    .cast(prepared.TRIPLE_SCHEMA)
                    .columns
                )
                fields[split + suffix] = np.column_stack([column.to_numpy() for column in columns])
        details = configs["entities"]["train"].info.description
        return KnowledgeGraph(**fields, **(json.loads(details) if details.startswith("{") else {}))
    except (LookupError, TypeError, ValueError) as error:
        raise GraphError(f"These data sets are not laid out as `to_datasets` gives them: {error}") from error
