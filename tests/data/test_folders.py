"""Which files of a folder or archive are read, and as what."""

import gzip
import json
import zipfile

import pytest
from layouts import labelled, packed, texts, write
from user_tables import as_csv, as_jsonl, as_parquet, as_xlsx, edges

from datasets_scripts import GraphError, load_graph

HEADER = ("head", "relation", "tail")
ROWS = [(f"n{n}", f"r{step}", f"n{(n + step) % 20}") for n in range(20) for step in (1, 2, 3)]
SPLITS = {"train": ROWS[:50], "validation": ROWS[50:55], "test": ROWS[55:]}


def as_tsv(rows):
    return as_csv(rows, delimiter="\t")


PLAIN = {f"{split}.txt": as_tsv(rows) for split, rows in SPLITS.items()}
FORMS = {
    "{}.tsv": lambda rows: as_tsv([("", *HEADER), *((n, *row) for n, row in enumerate(rows))]),
    "{}.txt": lambda rows: as_csv(rows, delimiter=" ").encode("utf-16"),
    "{}": as_tsv,
    "kg-{}.csv": lambda rows: (
        "Exported today\n\n" + as_csv([HEADER[::-1], *(row[::-1] for row in rows)], delimiter=";")
    ),
    "{}.jsonl.gz": lambda rows: gzip.compress(as_jsonl([HEADER, *rows]).encode()),
    "{}.xlsx": lambda rows: as_xlsx(Sheet1=[HEADER, *rows]),
    "{}/part-0.parquet": lambda rows: as_parquet(**dict(zip(HEADER, zip(*rows, strict=True), strict=True))),
}


def splits_of(graph):
    return {split: labelled(graph, split) for split in graph.splits}


@pytest.mark.parametrize("form", FORMS)
def test_a_split_folder_may_have_any_form_of_table(tmp_path, form):
    graph = load_graph(
        write(tmp_path, {form.format(split): FORMS[form](rows) for split, rows in SPLITS.items()})
    )
    assert splits_of(graph) == SPLITS and graph.split_is_given
    assert sorted(file["kept"] for file in graph.summary()["rows"]) == [5, 5, 50]


def test_an_archive_keeps_the_split_of_its_folders(tmp_path):
    files = {f"kg/{split}/edges.tsv": as_tsv(rows) for split, rows in SPLITS.items()}
    assert splits_of(load_graph(write(tmp_path, {"kg.tar.gz": packed(files)}) / "kg.tar.gz")) == SPLITS


@pytest.mark.parametrize(("lacking", "kept"), [("validation", "test"), ("test", "validation")])
def test_a_missing_split_is_drawn_from_training(tmp_path, lacking, kept):
    found = splits_of(load_graph(write(tmp_path, PLAIN | {f"{lacking}.txt": None})))
    assert found[kept] == SPLITS[kept] and found[lacking]
    assert sorted(found["train"] + found[lacking]) == sorted(SPLITS["train"])


def test_what_lies_beside_a_benchmark(tmp_path):
    files = PLAIN | {
        "facts.txt": "x\tr1\ty",
        "all.txt": as_tsv(ROWS),
        "entities.txt": "n0\nn1",
        "relations.tsv": "0\tr1\n1\tr2\n2\tr3",
        "entities.tsv": as_tsv((f"n{n}", n) for n in range(20)),
        "train.del": "0\t0\t1",
        "results.csv": "model,mrr,hits\nTransE,0.3,0.5",
        "description.txt": "Caf\u00e9 graph, first try".encode("cp1252"),
        "statistics.json": '{"entities": 20}',
        "names.csv": "id,name\nn0,oak\nstranger,elm",
        "entity2id.txt": as_tsv((f"n{n}", n) for n in range(20)),
    }
    graph = load_graph(write(tmp_path, files))
    assert splits_of(graph) == SPLITS | {"train": [*SPLITS["train"], ("x", "r1", "y")]}
    assert graph.num_entities == 22 and [texts(graph.entities)[id_][0] for id_ in ("n0", "n1")] == [
        "oak",
        "n1",
    ]
    with pytest.raises(GraphError, match=r"train_more\.txt is not plainly"):
        load_graph(write(tmp_path, {"train_more.txt": "n0\tr1\tn9"}))


NAMES = {"0": "oak", "1": "elm", "2": "ash"}


@pytest.mark.parametrize(
    "files",
    [
        {"entities.dict": as_tsv(NAMES.items())},
        {"entities.tsv": as_tsv(pair[::-1] for pair in NAMES.items())},
        {"entity_ids.del": as_tsv(NAMES.items())},
        {"entity2id.txt": "3\n" + as_tsv(pair[::-1] for pair in NAMES.items())},
        {"entity_to_id.tsv": as_tsv([("id", "label"), *NAMES.items()])},
        {"ent2id.json": json.dumps({name: int(number) for number, name in NAMES.items()})},
        {"entities.json": json.dumps({number: {"label": name} for number, name in NAMES.items()})},
    ],
)
def test_numbered_triples_get_their_names(tmp_path, files):
    graph = load_graph(
        write(tmp_path, files | {"train.txt": "0\t0\t1", "valid.txt": "1\t0\t2", "test.txt": "2\t0\t0"})
    )
    assert graph.entities["name"].to_pylist() == list(NAMES.values())


SUGGESTED = "rank,head,relation,tail,probability,score{}\n1,a,r,c,0.5,3{}"


@pytest.mark.parametrize(
    "files",
    [
        {"links.csv": SUGGESTED.format("", "")},
        {"links.csv": SUGGESTED.format(",decision", ",reject")},
        {"links.ttl": "@prefix iht: <urn:iht:term:> . <urn:a> <urn:r> <urn:c> ."},
        {"negative_edges.csv": "a,r,c", "non_edges.csv": "a,r,d", "about.txt": "Made by Ann"},
        {"runs/old.csv": "a,r,c", "requirements.txt": "torch is needed", "~$edges.xlsx": "lock"},
    ],
)
def test_what_is_no_fact_is_not_taken(tmp_path, files):
    assert edges(load_graph(write(tmp_path, files | {"edges.csv": "a,r,b"}))) == {("a", "r", "b")}


@pytest.mark.parametrize(
    "name", ["citation.csv", "notes.tsv", "gram_negative.csv", "license_edges.csv", "more.csv/part-0.csv"]
)
def test_data_with_a_misleading_name_is_taken(tmp_path, name):
    assert len(edges(load_graph(write(tmp_path, {"edges.csv": "a,r,b", name: "b,r,c"})))) == 2


@pytest.mark.parametrize("name", ["edges (1).csv", "edges - Copy.csv", "edges_old.csv", "Copy of edges.csv"])
def test_a_copy_beside_a_file_is_refused(tmp_path, name):
    with pytest.raises(GraphError, match="seem to be copies"):
        load_graph(write(tmp_path, {"edges.csv": "a,r,b", name: "a,r,c"}))


@pytest.mark.parametrize(
    ("edge_file", "node_file"),
    [("kg-edges.csv", "kg-nodes.csv"), ("kg [Edges].csv", "kg [Nodes].csv"), ("links.csv", "nodes.tsv")],
)
def test_edges_bring_the_nodes_beside_them(tmp_path, edge_file, node_file):
    write(tmp_path, {edge_file: "0,r,1", node_file: "Id,Label\n0,oak\n1,elm"})
    assert load_graph(tmp_path / edge_file).entities["name"].to_pylist() == ["oak", "elm"]


@pytest.mark.parametrize(
    ("files", "message"),
    [
        (
            {"test.csv": as_csv(SPLITS["test"]), "test.txt": None, "test_guesses.csv": "n0,r1,n9"},
            "test_guesses",
        ),
        (
            {"test.txt": as_tsv((head, tail, relation) for head, relation, tail in SPLITS["test"])},
            "same order",
        ),
        ({"names.csv": "id,name\nn0,caf\u00e9".encode("cp1252")}, "--encoding"),
    ],
)
def test_a_faulty_file_beside_a_split_is_refused(tmp_path, files, message):
    with pytest.raises(GraphError, match=message):
        load_graph(write(tmp_path, PLAIN | files))


@pytest.mark.parametrize(("unreachable", "source"), [("test.tsv", "."), ("nodes.tsv", "edges.tsv")])
def test_a_file_that_cannot_be_reached_is_not_passed_over(tmp_path, unreachable, source):
    (tmp_path / "edges.tsv").write_text("head\trelation\ttail\na\tr\tb\n")
    (tmp_path / unreachable).symlink_to("x" * 300)  # a closed folder would not keep root out
    with pytest.raises(GraphError, match=f"Cannot read .*{unreachable}"):
        load_graph(tmp_path / source)


@pytest.mark.parametrize("method", ["ZIP_DEFLATED", "ZIP_BZIP2", "ZIP_LZMA", "ZIP_ZSTANDARD"])
def test_a_damaged_zip_is_refused_whatever_compressed_it(tmp_path, method):
    path = tmp_path / "graph.zip"
    with zipfile.ZipFile(path, "w", getattr(zipfile, method)) as archive:
        archive.writestr("edges.tsv", "".join(f"a{n}\tr\tb{n}\n" for n in range(200)))
    assert load_graph(path).num_entities == 400
    whole, start = path.read_bytes(), 30 + len("edges.tsv")  # of the member's data
    path.write_bytes(
        whole[:start] + b"\xff" * 2 + whole[start + 2 : start + 20] + bytes(9) + whole[start + 29 :]
    )
    with pytest.raises(GraphError, match=r"Cannot read .*graph\.zip"):
        load_graph(path)
