"""Files of questions and of triples to score: one result for each row, whatever the row holds."""

import gzip
import json
import tempfile
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from layouts import packed, write
from user_tables import as_csv, as_jsonl, as_parquet, as_xlsx

from datasets_scripts import GraphError, read_questions, read_triples

HEADER = ("head", "relation", "tail")
ROWS = [("dog", "is_a", ""), ("?", "eats", "007"), ("dog", "is_a", ""), ("NA", "", "猫, é")]
QUESTIONS = [
    {"head": "dog", "relation": "is_a"},
    {"relation": "eats", "tail": "007"},
    {"head": "dog", "relation": "is_a"},
    {"head": "NA", "tail": "猫, é"},
]
DOG = {"head": "dog", "relation": "is_a"}


def formats(header, rows):
    return {
        "q.csv": as_csv([header, *rows]),
        "q.jsonl": as_jsonl([header, *rows]),
        "q.parquet": as_parquet(**dict(zip(header, zip(*rows, strict=True), strict=True))),
    }


FORMS = formats(HEADER, ROWS) | {
    "semicolons.csv": as_csv([("My questions",), (), HEADER, *ROWS, ("", "", "")], delimiter=";"),
    "q.tsv": as_csv([("Subject", "Predicate", "Object"), *ROWS], delimiter="\t").encode("utf-16"),
    "headerless.csv": as_csv(ROWS),
    "headerless.txt": as_csv(ROWS, delimiter="\t"),
    "pandas.csv": as_csv([("", 0, 1, 2), *((index, *row) for index, row in enumerate(ROWS))]),
    "q.csv.gz": gzip.compress(as_csv([HEADER, *ROWS]).encode()),
    "q.tar.gz": packed({"q.csv": as_csv([HEADER, *ROWS])}),
    "q.json": json.dumps([dict(zip(HEADER, row, strict=True)) for row in ROWS]),
    "q.xlsx": as_xlsx(notes=[("asked", "by", "Ann")], one=[HEADER, *ROWS[:2]], two=[HEADER, *ROWS[2:]]),
    "headerless.xlsx": as_xlsx(one=ROWS),
}


@pytest.fixture
def file(tmp_path):
    return lambda content, name="q.csv": write(tmp_path, {name: content}) / name


@pytest.mark.parametrize("name", FORMS)
def test_every_format_gives_the_same_rows(file, name):
    assert read_questions(file(FORMS[name], name)) == QUESTIONS
    assert read_triples(file(FORMS[name], name)) == ROWS


@pytest.mark.parametrize(
    ("text", "flags", "expected"),
    [
        ("head,relation\ndog,is_a", {}, [DOG]),
        ("Predicate;Source\nis_a;dog", {}, [DOG]),
        ("id,name,head,relation,source\n1,first,dog,is_a,a book", {}, [DOG]),
        ("head_id,head_name,type\ndog,Dog,is_a", {}, [DOG]),
        ("relation,target\nis_a,animal", {}, [{"relation": "is_a", "tail": "animal"}]),
        ("head,tail,label\ndog,animal,1", {}, [{"head": "dog", "tail": "animal"}]),
        ("head,note,tail\ndog,why,animal", {}, [{"head": "dog", "tail": "animal"}]),
        (
            'Head text,relation,candidate_type\n"pug, a dog",is_a,taxon',
            {},
            [{"head_text": "pug, a dog", "relation": "is_a", "candidate_type": "taxon"}],
        ),
        ("head\ndog\nhot dog", {"relation": "is_a"}, [DOG, DOG | {"head": "hot dog"}]),
        ("no,head,note\n1,dog,why", {"relation": "is_a"}, [DOG]),
        ("head,label\ndog,Dog", {"relation": "is_a", "head_column": "head"}, [DOG]),
        (
            "head,relation,tail\ndog,,\ndog,eats,\ndog,?,cat",
            {"relation": "is_a"},
            [DOG, DOG | {"relation": "eats"}, {"head": "dog", "tail": "cat"}],
        ),
        ("pet,verb\ndog,is_a", {"head_column": "pet", "relation_column": "verb"}, [DOG]),
        ("pet,relation\ndog,is_a", {"head_column": "pet"}, [DOG]),
        ("pet,verb,kind\ndog,is_a,", {"header": True}, [DOG]),
        ("is_a,dog", {"head_column": 2, "relation_column": 1}, [DOG]),
        ("dog", {"head_column": 1, "relation": "is_a"}, [DOG]),
        ("?,is_a,dog", {"head_column": 3, "tail_column": 1}, [DOG]),
        ("dog,is_a,\ndog,is_a,", {}, [DOG, DOG]),
        ("# by Ann\ndog, is_a , ?", {}, [DOG]),
        ("child,type,?", {}, [{"head": "child", "relation": "type"}]),
        ("head,relation,", {"header": False}, [{"head": "head", "relation": "relation"}]),
    ],
)
def test_columns_are_found_by_names_flags_or_order(file, text, flags, expected):
    assert read_questions(file(text), **flags) == expected


def test_no_row_is_dropped_but_a_blank_one(file):
    text = "head,relation,note\n# 1 hit,is_a,\n\n,,only a note\n,,\nhead,relation,note\ndog\ndog,is_a\n"
    assert read_questions(file(text)) == [
        {"head": "# 1 hit", "relation": "is_a"},
        {},
        {"head": "head", "relation": "relation"},
        {"head": "dog"},
        DOG,
    ]


@pytest.mark.parametrize(
    ("name", "text", "flags", "expected"),
    [
        ("t.csv", "dog,animal", {"relation": "is_a"}, [("dog", "is_a", "animal")]),
        ("t.csv", "a,b,0.5", {"head_column": 1, "tail_column": 2, "relation": "r"}, [("a", "r", "b")]),
        ("t.tsv", "a\tr\tb\t1\na\tr\tc\t-1", {}, [("a", "r", "b"), ("a", "r", "c")]),
        ("t.txt", "start is end\nup is down", {}, [("start", "is", "end"), ("up", "is", "down")]),
        ("t.csv", "head,relation,tail,label\na,r,b|c,false", {}, [("a", "r", "b|c")]),
        ("t.csv", "head,relation,tail\n'-5, r ,e\u0301", {}, [("'-5", "r", "é")]),
        ("t.csv", "head,relation,tail\na, r ,e\u0301", {"spellings": "keep"}, [("a", " r ", "e\u0301")]),
        ("t.csv", "é,r,b".encode("cp1252"), {"encoding": "cp1252"}, [("é", "r", "b")]),
        ("t.sif", "a\tpp\tb", {}, [("a", "pp", "b")]),
        (
            "t.csv",
            "grower_id,plot_id\n1,1\n2,",
            {"head_column": "grower_id", "tail_column": "plot_id", "relation": "r", "id_spaces": "separate"},
            [("grower:1", "r", "plot:1"), ("grower:2", "r", "")],
        ),
    ],
)
def test_triples_are_read_with_the_flags_of_a_graph(file, name, text, flags, expected):
    assert read_triples(file(text, name), **flags) == expected


@pytest.mark.parametrize(
    ("name", "text", "flags", "cause"),
    [
        ("q.csv", "", {}, "is empty"),
        ("q.csv", "head,relation\n\n,\n", {}, "no rows"),
        ("q.csv", "dog,is_a\ncat,is_a", {}, "--head_column, --tail_column, and --relation_column"),
        ("q.csv", "dog,is_a", {"head_column": 1}, "no header says which column is which"),
        ("q.csv", "dog\ncat", {"relation": "is_a"}, "no header says which column is which"),
        ("q.csv", "drug,relation,disease\na,treats,", {}, "no column is known as the head or tail"),
        ("q.csv", "1,dog,is_a,animal", {}, "--head_column"),
        ("q.csv", "head,relation\ndog,is_a", {"tail_column": "end"}, "no column 'end'"),
        ("q.csv", "source,from,relation\na,b,c", {}, "the head may be 'source' or 'from'"),
        ("q.csv", "head,label\ndog,Dog", {"relation": "is_a"}, "may be its column 'label'"),
        ("q.csv", "dog,,\ncat,is_a,", {}, "'dog' may be a title or a row"),
        ("q.csv", "dog,is_a,\nparent,of,child\nant,is_a,", {}, "'dog, is_a' may be a title or a row"),
        ("q.csv", "head,relation\nParis, Texas,near", {}, "line 2: expected 2 cells"),
        ("q.txt", "hot dog\nbig cat\nant", {"head_column": 1, "relation": "r"}, "line 3: expected 2 cells"),
        ("q.csv", 'head,relation\n"dog,is_a\ncat",is_a', {}, "line 2: a quote is not closed"),
        ("q.tsv", 'head_text\trelation\n"a\npug"\tis_a', {}, "line 2: expected 2 cells"),
        ("q.jsonl", '{"head": ["a", "b"], "relation": "r"}', {}, "line 1: found a list"),
        ("q.ttl", "<a:a> <a:r> <a:b> .", {}, "is an ontology"),
        ("q.tar.gz", packed({"a.csv": "a,r,", "b.csv": "b,r,"}), {}, "several files"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_refusal_names_the_cause(file, name, text, flags, cause):
    with pytest.raises(GraphError, match=cause):
        read_questions(file(text, name), **flags)


def test_triples_need_all_three_parts(file):
    with pytest.raises(GraphError, match="no column is known as the tail"):
        read_triples(file("head,relation,tail_text\ndog,is_a,an animal"))


def test_a_missing_file_and_a_folder_are_refused(tmp_path):
    with pytest.raises(GraphError, match="No such file"):
        read_questions(tmp_path / "q.csv")
    with pytest.raises(GraphError, match="is a folder"):
        read_questions(tmp_path)


CELLS = st.sampled_from(["", "?", "# a", "NA", "007"]) | st.text("ab1é猫 ,;|\t\"'=#?", max_size=6).map(
    str.strip
)
PAIRS = [("head", "relation"), ("relation", "tail"), ("head", "tail"), ("tail_text", "relation"), HEADER]


@given(st.data(), st.sampled_from(PAIRS), st.sampled_from(",;|"))
def test_question_i_is_row_i(data, keys, separator):
    header = data.draw(st.permutations([*keys, "candidate_type", "note"]))
    rows = data.draw(st.lists(st.tuples(*[CELLS] * len(header)).filter(any), min_size=1, max_size=6))
    expected = [
        {key: cell for key, cell in zip(header, row, strict=True) if key != "note" and cell not in ("", "?")}
        for row in rows
    ]
    files = formats(header, rows) | {"q.csv": as_csv([header, *rows], delimiter=separator)}
    with tempfile.TemporaryDirectory() as folder:
        for name in files:
            assert read_questions(write(Path(folder), {name: files[name]}) / name) == expected
