"""Folders in the KG-BERT, CoDEx and OpenKE layouts, and files of text."""

import gzip
import json
import tempfile
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from layouts import labelled, texts, write

from datasets_scripts import GraphError, load_graph
from datasets_scripts.files.limits import MAX_LINE_LENGTH

TRAIN = [("007", "likes", "NaN"), ("NaN", "likes", '"'), ('"', "NA", "1028.0"), ("1028", "NA", "猫\u2028é")]
TRAIN_TEXT = "".join("\t".join(triple) + "\n" for triple in TRAIN)
PLAIN = {"train.tsv": TRAIN_TEXT, "dev.tsv": "007\tNA\tNone\n", "test.tsv": "None\tlikes\t007\n"}
OPENKE = {
    "entity2id.txt": "4\nb\t1\n007\t2\nnew york\t0\nlonely\t3\n",
    "relation2id.txt": "2\nnear 1\nin 0\n",
    "train2id.txt": "2\n0 2 1\n1 0 0\n",
    "valid2id.txt": "1\n2 1 0\n",
    "test2id.txt": "1\n2\t0\t1",
}


labels = st.text(st.characters(codec="utf-8", exclude_characters="\t\r\n\0\ufeff"), min_size=1, max_size=6)
triples = st.tuples(*[labels.filter(str.strip)] * 3)


@settings(max_examples=50, derandomize=True, deadline=None, database=None)
@given(
    st.lists(triples, max_size=8), st.sampled_from(["\n", "\r\n", "\r", "\t\n", "\n \n\t\t\n"]), st.booleans()
)
def test_any_label_survives_any_line_ending(rows, ending, bom):
    rows = TRAIN + rows
    with tempfile.TemporaryDirectory() as folder:
        content = "\ufeff" * bom + ending.join(map("\t".join, rows))
        files = write(Path(folder), PLAIN | {"train.tsv": content})
        graph = load_graph(files, head_column=1, tail_column=3, header=False, spellings="keep")
    assert labelled(graph) == list(dict.fromkeys(rows))
    assert graph.summary()["duplicates_dropped"] == len(rows) - len(set(rows))


@settings(max_examples=60, derandomize=True, deadline=None, database=None)
@given(
    st.sampled_from([(PLAIN, name) for name in [*PLAIN, "entity2text.txt", "relations.json"]])
    | st.sampled_from([(OPENKE, name) for name in OPENKE]),
    st.binary(max_size=20) | st.text('012 \t\n-a"{}:[]²', max_size=20),
)
def test_junk_raises_nothing_but_graph_errors(case, junk):
    files, name = case
    with tempfile.TemporaryDirectory() as folder:
        try:
            load_graph(write(Path(folder), files | {name: junk})).warnings()
        except GraphError as error:
            assert folder in str(error)


def test_file_names_mix_and_ids_are_sorted(tmp_path, monkeypatch):
    files = {
        "train.txt.gz": gzip.compress(TRAIN_TEXT.encode()),
        "Validation.TSV": "b\tr\ta",
        "test.txt": "a\tr\tb",
    }
    monkeypatch.chdir(write(tmp_path, files))
    graph = load_graph(".")
    assert (labelled(graph), labelled(graph, "validation")) == (TRAIN, [("b", "r", "a")])
    assert graph.entities["id"].to_pylist() == ['"', "007", "1028", "1028.0", "NaN", "a", "b", "猫\u2028é"]
    assert graph.name == tmp_path.name


@pytest.mark.parametrize(
    ("header", "order"),
    [
        ("head\trelation\ttail", (0, 1, 2)),
        ("Subject\tPredicate\tObject", (0, 1, 2)),
        ("head_id\ttail_id\trelation_type", (0, 2, 1)),
        (":TYPE\t:START_ID\t:END_ID", (1, 0, 2)),
    ],
)
def test_a_header_orders_the_columns_and_is_no_triple(tmp_path, header, order):
    rows = ["\t".join(triple[column] for column in order) for triple in TRAIN]
    graph = load_graph(write(tmp_path, PLAIN | {"train.tsv": "\n".join([header, *rows, header])}))
    assert labelled(graph) == TRAIN
    assert graph.summary()["rows"][2]["dropped"] == {"repeated header": 1}


def test_openke_columns_are_head_tail_relation(tmp_path):
    graph = load_graph(write(tmp_path, OPENKE))
    assert labelled(graph) == [("new york", "near", "007"), ("b", "in", "new york")]
    assert labelled(graph, "test") == [("007", "near", "new york")]
    assert graph.entities["id"].to_pylist() == ["new york", "b", "007", "lonely"]


def test_codex_text_and_false_triples(tmp_path):
    relations = json.dumps(
        {"likes": {"label": "is fond of", "description": "a liking"}, "P0": {"label": "x"}}
    )
    files = PLAIN | {"relations.json": relations, "valid_negatives.txt": "NaN\tNA\t007\n"}
    graph = load_graph(write(tmp_path, files))
    assert texts(graph.relations) == {"likes": ("is fond of", "a liking"), "NA": ("NA", "")}
    assert labelled(graph, "validation_negatives") == [("NaN", "NA", "007")]
    assert graph.summary()["triples"] == 6


@pytest.mark.parametrize(
    ("files", "message"),
    [
        (
            PLAIN | {"dev.tsv": "a\tb\tc\n\na\tb\n"},
            r"dev.tsv, line 3: the tail \(column 3\) is empty",
        ),
        (PLAIN | {"dev.tsv": "a\tb\tc\td\n"}, r"Cannot tell .*dev.tsv"),
        (PLAIN | {"dev.tsv": "a\t\tc\n"}, r"dev.tsv has two columns"),
        (PLAIN | {"dev.tsv": b"a\tb\tc\n" * 5000 + b"caf\xe9\tb\tc"}, r"dev.tsv, line 5001: .*UTF-8"),
        (PLAIN | {"dev.tsv": "a\tb\tc".encode("utf-16-le")}, r"dev.tsv, line 1: .*UTF-8"),
        (PLAIN | {"dev.tsv": "a\tb\t" + "c" * MAX_LINE_LENGTH}, r"dev.tsv, line 1: over the limit"),
        (PLAIN | {"dev.tsv": "head\trelation\ttail\n"}, r"dev.tsv has a header, but no rows"),
        (PLAIN | {"train.tsv": ""}, r"train.tsv is empty"),
        (PLAIN | {"train.tsv": None}, r"no train split"),
        (
            PLAIN | {"test.tsv": None, "test.tsv.gz": gzip.compress(b"a\tb\tc")[:-9]},
            r"Cannot read .*test.tsv",
        ),
        (PLAIN | {"valid.txt": "a\tb\tc"}, r"dev.tsv and valid.txt claim the validation split"),
        (PLAIN | {"test.tsv": None, "test2id.txt": "0"}, r"OpenKE's numbered files, but no"),
        (PLAIN | {"relations.json": '{\n"likes": }'}, r"relations.json, line 2: .*JSON"),
        (PLAIN | {"relations.json": b'{\n"\xe9": {}}'}, r"relations.json, line 2: .*UTF-8"),
        (
            PLAIN | {"entity2text.txt": "007\tBond\nNaN nothing\n"},
            r"entity2text.txt, line 2: expected 2 cells",
        ),
        (PLAIN | {"entity2text.txt": "007\tBond\n007\tJames\n"}, r"gives '007' more than one text"),
        (PLAIN | {"entity2text.txt": "7\tBond\n"}, r"text for none of the graph's ids"),
        (OPENKE | {"train2id.txt": "3\n0 1 0\n"}, r"train2id.txt, line 1: .*says 3 rows, but 1 follow"),
        (OPENKE | {"train2id.txt": "0 1 0\n"}, r"train2id.txt, line 1: expected the count"),
        (OPENKE | {"train2id.txt": "1\n0 4 0\n"}, r"train2id.txt, .* is out of range"),
        (OPENKE | {"train2id.txt": "1\n0 1 2\n"}, r"train2id.txt, .* is out of range"),
        (OPENKE | {"train2id.txt": "1\n0 -1 0\n"}, r"'-1' is out of range"),
        (OPENKE | {"test2id.txt": "0\n"}, r"test2id.txt has no column 3"),
        (OPENKE | {"relation2id.txt": "2\na\t0\nb\t0\n"}, r"relation2id.txt.*twice"),
        (OPENKE | {"relation2id.txt": "2\na\t1\nb\t2\n"}, r"relation2id.txt.*out of range"),
        (OPENKE | {"entity2id.txt": None}, r"no entity2id.txt"),
        ({"notes.txt": "hello"}, r"holds no table"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_folders_name_the_cause(tmp_path, files, message):
    with pytest.raises(GraphError, match=message):
        load_graph(write(tmp_path, files))


def test_bad_sources_name_the_cause(tmp_path):
    write(tmp_path, PLAIN | {"graph.pdf": ""})
    with pytest.raises(GraphError, match="nowhere does not exist"):
        load_graph(tmp_path / "nowhere")
    with pytest.raises(GraphError, match=r"not a kind of file.*OBO"):
        load_graph(tmp_path / "graph.pdf")
    with pytest.raises(GraphError, match="only source"):
        load_graph(write(tmp_path / "numbered", OPENKE), tmp_path)
    with pytest.raises(GraphError, match=r"Cannot read .*names.tsv"):
        load_graph(tmp_path, entities=[tmp_path / "names.tsv"])


LONG = "A word " * 12 + "ends it."


@pytest.mark.parametrize(
    ("first", "second", "expected"),
    [
        ("dog, a pet, often loyal", "cat, a small feline", ("dog", "a pet, often loyal")),
        ("Washington, D.C.", "Paris", ("Washington, D.C.", "")),
        ("Bach, Johann Sebastian", "Paris, Texas", ("Bach, Johann Sebastian", "")),
        ("Good night, and good luck", "Paris", ("Good night, and good luck", "")),
        (LONG, LONG, ("007", LONG)),
        ("two\tparts\t", "x", ("two\tparts", "")),
        ('"Heroes"', "x", ('"Heroes"', "")),
        ('"the ""best"" one"', "x", ('the "best" one', "")),
        ("", "x", ("007", "")),
    ],
)
def test_text_is_read_by_the_form_of_the_whole_file(tmp_path, first, second, expected):
    content = f"007\t{first}\nNaN\t{second}\nstranger\t{second}"
    found = texts(load_graph(write(tmp_path, PLAIN | {"entity2text.txt": content})).entities)
    assert found["007"] == expected
    assert found["None"] == ("None", "")
    assert "stranger" not in found


def test_beside_long_text_the_short_text_is_the_name(tmp_path):
    files = PLAIN | {"entity2text.txt": "007\tBond, the famous spy", "entity2textlong.txt": "007\tA spy."}
    assert texts(load_graph(write(tmp_path, files)).entities)["007"] == ("Bond, the famous spy", "A spy.")


def test_extra_files_supply_and_replace_text(tmp_path):
    extra = {
        "entity2text.txt": "007\tBond\nNaN\tnothing",
        "a.tsv": "007\tJames Bond",
        "b.tsv": "Title\t\t\nID\ttype\tremarks\tdescription\n007\tperson\tunused\tA spy.",
        "r.tsv": "likes\tis fond of",
    }
    write(tmp_path, PLAIN | extra)
    graph = load_graph(
        tmp_path, entities=[tmp_path / "a.tsv", tmp_path / "b.tsv"], relations=tmp_path / "r.tsv"
    )
    assert {
        "id": "007",
        "name": "James Bond",
        "description": "A spy.",
        "type": "person",
        "synonyms": [],
    } in graph.entities.to_pylist()
    assert texts(graph.entities)["NaN"] == ("nothing", "")
    assert texts(graph.relations)["likes"] == ("is fond of", "")
    assert "a.tsv has no text for 6 of the 7 ids" in " ".join(graph.warnings())
