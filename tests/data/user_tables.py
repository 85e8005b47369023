"""Writers of tables in every format, and plain views of the graph that they give."""

import csv
import io
import json

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
from layouts import labelled, write

from datasets_scripts import load_graph


def load(folder, files, **options):
    return load_graph(*(write(folder, files) / name for name in files), **options)


def edges(graph):
    return {triple for split in graph.splits for triple in labelled(graph, split)}


def nodes(graph):
    return {row["id"]: (row["name"], row["description"], row["type"]) for row in graph.entities.to_pylist()}


def as_csv(rows, **dialect):
    text = io.StringIO()
    csv.writer(text, **dialect).writerows(rows)
    return text.getvalue()


def as_jsonl(rows):
    return "\n".join(json.dumps(dict(zip(rows[0], row, strict=True))) for row in rows[1:])


def as_parquet(**columns):
    content = io.BytesIO()
    pq.write_table(pa.table(columns), content)
    return content.getvalue()


def as_xlsx(formats=(), **sheets):
    workbook, content = openpyxl.Workbook(), io.BytesIO()
    for name, rows in sheets.items():
        sheet = workbook.create_sheet(name)
        for row in rows:
            sheet.append(row)
    for cell, number_format in formats:
        sheet[cell].number_format = number_format
    workbook.save(content)
    return content.getvalue()
