"""The files of predictions, scores and vectors, read back with other libraries and with our own readers."""

import csv
import errno
import json
import os

import datasets
import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from made_up_suggestions import FORMULAS, LABELS, suggestion, triple
from toy import kge_model

from datasets_scripts import read_questions, read_triples
from modeling_iht import IHTError
from modeling_iht.completion import vectors, xlsx_export
from modeling_iht.completion.answer_files import ENDINGS, check_answer_file, write_predictions, write_scores
from modeling_iht.completion.exports import write_suggestions
from modeling_iht.completion.vectors import export_vectors

FAILURE = {"id": None, "name": None, "score": None, "known": None, "error": "Unknown 'dgo'. Near:\n  dog"}
# Text files end every line in LF when they are read, and openpyxl leaves control characters escaped.
IDS = [label for label in LABELS if not {"\r", "\x07"} & set(label)] + ["'-5", "''-5", "'a", "# a", "a\nb"]


def answer(id_, score=0.5, **more):
    return {"id": id_, "name": id_.upper(), "score": score, "known": False} | more


def scored(*ids):
    return triple(*ids) | {"score": 1.5, "tail_score": 2.25, "head_score": 0.75, "known": True}


def lines(path):
    """The header and the rows, with None for an empty cell."""
    match path.suffix:
        case ".xlsx":
            return list(map(list, openpyxl.load_workbook(path).active.values))
        case ".parquet":
            rows = pq.read_table(path).to_pylist()
        case ".jsonl":
            rows = list(map(json.loads, path.read_bytes().splitlines()))
        case _:
            with path.open(encoding="utf-8-sig", newline="") as file:
                rows = csv.reader(file, delimiter="," if path.suffix == ".csv" else "\t")
                return [[cell or None for cell in row] for row in rows]
    return [list(rows[0]), *(list(row.values()) for row in rows)]


def as_written(rows, ending):
    if ending not in (".csv", ".tsv"):
        return rows
    return [[None if cell is None else str(cell) for cell in row] for row in rows]


@pytest.fixture
def model(graph):
    return kge_model(graph)


@pytest.mark.parametrize("ending", ENDINGS)
def test_every_question_gets_a_line_for_each_answer_or_else_one(tmp_path, ending):
    questions = [{"relation": "r", "head": "007"}, {"head": "dgo"}, {"tail_text": "pug", "relation": "r"}, {}]
    results = [[answer("a", 0.5), answer("b", -1.25, known=True)], [FAILURE], [], [answer("c")]]
    write_predictions(questions, results, path := tmp_path / "new" / f"out{ending}")
    expected = [
        ["query", "head", "relation", "tail_text", "rank", "id", "name", "score", "known", "error"],
        [1, "007", "r", None, 1, "a", "A", 0.5, False, None],
        [1, "007", "r", None, 2, "b", "B", -1.25, True, None],
        [2, "dgo", None, None, None, None, None, None, None, FAILURE["error"]],
        [3, None, "r", "pug", None, None, None, None, None, None],
        [4, None, None, None, 1, "c", "C", 0.5, False, None],
    ]
    assert lines(path) == as_written(expected, ending)
    assert list(path.parent.iterdir()) == [path]


@pytest.mark.parametrize("ending", ENDINGS)
def test_paths_are_nested_or_else_text(tmp_path, ending):
    paths = [{"weight": 0.75, "triples": [triple("a", "r", "b"), triple("b", "s", "c")], "rule": "r, then s"}]
    write_predictions([{}, {}], [[FAILURE], [answer("c", paths=paths)]], path := tmp_path / f"out{ending}")
    expected = paths if ending in (".parquet", ".jsonl") else "a —r→ b; b —s→ c [r, then s] (weight 0.75)"
    assert [line[-2] for line in lines(path)] == ["paths", None, expected]


@pytest.mark.parametrize("ending", ENDINGS)
def test_scores_keep_their_order_and_their_failures(tmp_path, ending):
    failed = dict.fromkeys(scored("", "", "")) | {"head": "x", "relation": "r", "tail": "b", "error": "No."}
    write_scores([scored("a", "r", "b"), failed], path := tmp_path / f"out{ending}")
    header = "head relation tail head_name relation_name tail_name score tail_score head_score known error"
    expected = [header.split(), [*"arbarb", 1.5, 2.25, 0.75, True, None], [*"xrb", *[None] * 7, "No."]]
    assert lines(path) == as_written(expected, ending)


@pytest.mark.parametrize("ending", ENDINGS)
def test_our_files_read_back_exactly(tmp_path, ending):
    path, triples = tmp_path / f"out{ending}", [(label, label, label) for label in IDS]
    write_scores([scored(*ids) for ids in [*triples, ("", "", "")]], path)
    assert read_triples(path) == [*triples, ("", "", "")]

    questions = [{"head": label, "relation": label} for label in IDS] + [{"tail_text": "=pug"}, {}]
    write_predictions(questions, [[answer("=a")]] * len(IDS) + [[FAILURE], []], path)
    assert read_questions(path) == questions

    if ending != ".jsonl":
        write_suggestions([suggestion(1, *ids) for ids in triples], path)
        assert read_triples(path) == triples


@pytest.mark.parametrize("ending", [".csv", ".tsv", ".xlsx"])
def test_text_never_becomes_a_formula(tmp_path, ending):
    results = [[{"id": text, "name": text, "score": -1.5, "error": text}] for text in FORMULAS]
    write_predictions([{"head_text": text} for text in FORMULAS], results, path := tmp_path / f"out{ending}")
    if ending == ".xlsx":
        assert "f" not in {cell.data_type for row in openpyxl.load_workbook(path).active for cell in row}
    else:
        cells = [[cell for cell in line[1:] if cell] for line in lines(path)[1:]]
        assert cells == [[f"'{text}"] * 3 + ["-1.5", f"'{text}"] for text in FORMULAS]


def test_excels_last_row_is_the_limit(tmp_path, monkeypatch):
    assert xlsx_export.MAX_ROWS == 1_048_575
    monkeypatch.setattr(xlsx_export, "MAX_ROWS", 2)
    write_scores([scored("a", "r", "b")] * 2, path := tmp_path / "out.xlsx")
    with pytest.raises(IHTError, match=r"3 rows, but Excel allows 2 .* \.csv or \.parquet"):
        write_scores([scored("a", "r", "b")] * 3, path)
    assert len(lines(path)) == 3 and list(tmp_path.iterdir()) == [path]


def test_a_bad_place_is_refused_before_the_work(model, tmp_path):
    (tmp_path / "folder.csv").mkdir()
    for name, cause in (("out.ttl", r"must end in \.csv or"), ("folder.csv", "it is a folder")):
        with pytest.raises(IHTError, match=cause):
            check_answer_file(model, tmp_path / name, True)
    check_answer_file(model, tmp_path / "new" / "out.JSONL", False)
    assert list(tmp_path.iterdir()) == [tmp_path / "folder.csv"]


@pytest.mark.parametrize("check", [check_answer_file, export_vectors])
def test_a_file_needs_overwrite_and_a_source_is_never_replaced(model, dataset, tmp_path, check):
    (path := tmp_path / "links.parquet").touch()
    check(model, path, False)
    path.write_text("mine")
    with pytest.raises(IHTError, match="--overwrite"):
        check(model, path, False)
    assert path.read_text() == "mine"
    check(model, path, True)

    model.config.source_files = [["links.parquet", 123]]
    for source in (path, next(dataset.rglob("*.parquet"))):
        with pytest.raises(IHTError, match="An input is never replaced"):
            check(model, source, True)


@pytest.mark.parametrize("link", [os.link, os.symlink])
def test_the_questions_are_never_replaced_under_any_name(model, tmp_path, link):
    (questions := tmp_path / "q.csv").write_text("head,relation\na,r\n")
    link(questions, tmp_path / "out.csv")
    for path in (questions, tmp_path / "out.csv"):
        with pytest.raises(IHTError, match="an input of this command"):
            check_answer_file(model, path, True, ["someone/model", questions])


def test_vectors_load_with_pandas_and_datasets(model, graph, tmp_path, monkeypatch):
    expected = model.entities.weight.detach().numpy()
    monkeypatch.setattr(vectors, "NUMBERS_PER_BLOCK", 7 * expected.shape[1])
    export_vectors(model, path := tmp_path / "vectors.parquet")
    assert pq.read_schema(path).field("vector").type == pa.list_(pa.float32(), expected.shape[1])
    assert pq.read_metadata(path).num_row_groups == -(-len(expected) // 7)

    frame = pd.read_parquet(path)
    assert frame[["id", "name"]].to_dict("list") == graph.entities.select(["id", "name"]).to_pydict()
    np.testing.assert_array_equal(np.stack(frame["vector"]), expected)
    loaded = datasets.Dataset.from_parquet(str(path), cache_dir=str(tmp_path / "cache"))
    np.testing.assert_array_equal(loaded.with_format("numpy")[:]["vector"], expected)


def test_vectors_are_written_whole_or_not_at_all(model, tmp_path, monkeypatch):
    def fail(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    (path := tmp_path / "vectors.parquet").write_text("earlier")
    monkeypatch.setattr(pq.ParquetWriter, "write_table", fail)
    with pytest.raises(IHTError, match=r"vectors\.parquet: No space left"):
        export_vectors(model, path, overwrite=True)
    with pytest.raises(IHTError, match=r"must end in \.parquet"):
        export_vectors(model, tmp_path / "vectors.csv")
    assert path.read_text() == "earlier" and list(tmp_path.iterdir()) == [path]
