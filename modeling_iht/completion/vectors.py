"""A model's entity vectors as a Parquet file."""

from itertools import islice
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import torch

from ..models.link_predictor import LinkPredictor
from .destinations import check_ending, check_new_file, staged_files

# A big table is mapped from its file, and may not fit in memory. Each block is a row group.
NUMBERS_PER_BLOCK = 1 << 23


def export_vectors(model: LinkPredictor, path: str | Path, overwrite: bool = False) -> None:
    """Writes each entity's `id`, `name` and float32 `vector`, in the order of `model.entity_table()`.

    An existing file needs `overwrite`, and an input of the model is never replaced.
    """
    check_ending(path, [".parquet"])
    check_new_file(model, path, overwrite)
    table, entities = model.entity_table(), model.graph.entities
    width = table.shape[1]
    schema = pa.schema({"id": pa.string(), "name": pa.string(), "vector": pa.list_(pa.float32(), width)})
    ids, names = iter(entities.ids), iter(entities.names)
    with (
        staged_files(path) as (draft,),
        draft.open("wb") as file,
        # Floats hardly repeat, so a dictionary or compression would only cost time.
        pq.ParquetWriter(
            file, schema, use_dictionary=False, compression={"id": "snappy", "name": "snappy"}
        ) as writer,
    ):
        for block in table.split(max(1, NUMBERS_PER_BLOCK // width)):
            numbers = block.detach().to("cpu", torch.float32).numpy().ravel()
            labels = [list(islice(strings, len(block))) for strings in (ids, names)]
            writer.write_table(
                pa.table([*labels, pa.FixedSizeListArray.from_arrays(numbers, width)], schema=schema)
            )
