"""The files of `iht predict` and `iht score`, in the format that their ending names."""

import json
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

import pyarrow as pa

from datasets_scripts.tables.question_layout import QUESTION_KEYS

from ..models.link_predictor import LinkPredictor
from .destinations import check_ending, check_new_file, check_writable, staged_files
from .exports import PATHS_TYPE, write_parquet, write_spreadsheet
from .suggestion_columns import IDS, Columns, Row, paths_text

ENDINGS = (".csv", ".tsv", ".xlsx", ".parquet", ".jsonl")
SCORES = ("score", "tail_score", "head_score")
SCORE_COLUMNS = (*IDS, *(f"{part}_name" for part in IDS), *SCORES, "known", "error")
# Every other column holds text.
TYPES = {"query": pa.int64(), "rank": pa.int64(), "known": pa.bool_(), "paths": PATHS_TYPE}
TYPES |= dict.fromkeys(SCORES, pa.float64())


def check_destination(path: str | Path) -> None:
    """Raises `IHTError` if answers could not be written to `path`."""
    check_ending(path, ENDINGS)
    check_writable(path)


def check_answer_file(
    model: LinkPredictor, path: str | Path, overwrite: bool, inputs: Iterable[str | Path] = ()
) -> None:
    """Raises `IHTError` if answers could not be written to `path`, or would replace what must not be lost."""
    check_ending(path, ENDINGS)
    check_new_file(model, path, overwrite, inputs)


def write_predictions(
    questions: Sequence[Mapping[str, str]], results: Sequence[Sequence[Row]], path: str | Path
) -> None:
    """A line for each answer. A question that failed, or has no answer, gets one line without a rank."""
    numbers: list[int] = []
    answers: list[Row] = []
    ranks: list[int | None] = []
    for number, (_, result) in enumerate(zip(questions, results, strict=True), 1):
        is_answered = result and not result[0].get("error")
        answers += result or [{}]
        ranks += range(1, len(result) + 1) if is_answered else [None]
        numbers += [number] * (len(result) or 1)

    columns: Columns = {"query": numbers}
    for key in QUESTION_KEYS:
        if any(key in question for question in questions):
            cells = [question.get(key) for question in questions]
            columns[key] = [cells[number - 1] for number in numbers]
    columns["rank"] = ranks
    paths = ["paths"] if any("paths" in answer for answer in answers) else []
    columns |= _by_column(answers, ["id", "name", "score", "known", *paths, "error"])
    _write(columns, path, "Predictions")


def write_scores(rows: Sequence[Row], path: str | Path) -> None:
    """A line for each triple, in the order of `rows`."""
    _write(_by_column(rows, SCORE_COLUMNS), path, "Scores")


def _by_column(rows: Sequence[Row], names: Iterable[str]) -> Columns:
    return {name: [row.get(name) for row in rows] for name in names}


def _write(columns: Columns, path: str | Path, title: str) -> None:
    check_destination(path)
    schema = pa.schema({name: TYPES.get(name, pa.string()) for name in columns})
    with staged_files(path) as (draft,):
        match draft.suffix.lower():
            case ".parquet":
                write_parquet(pa.table(columns, schema), draft)
            case ".jsonl":
                _write_json_lines(columns, draft)
            case _:
                if "paths" in columns:
                    columns = columns | {"paths": [paths_text(paths or ()) for paths in columns["paths"]]}
                write_spreadsheet(columns, schema, draft, title)


def _write_json_lines(columns: Columns, path: Path) -> None:
    encode = json.JSONEncoder(ensure_ascii=False).encode
    with path.open("w", encoding="utf-8", newline="") as file:
        for cells in zip(*columns.values(), strict=True):
            file.write(encode(dict(zip(columns, cells, strict=True))) + "\n")
