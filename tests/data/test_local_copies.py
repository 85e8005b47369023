"""Wikidata5M's and Daza et al.'s files on disk, packed and unpacked."""

import gzip
import runpy
import tarfile
import tempfile
from collections import Counter
from pathlib import Path

import pytest
from layouts import (
    DAZA,
    WIKIDATA_ALIASES,
    WIKIDATA_PACKED,
    WIKIDATA_TEXT,
    WIKIDATA_TRANSDUCTIVE,
    WIKIDATA_UNPACKED,
    labelled,
    packed,
    texts,
    with_bad_checksum,
    write,
)

from datasets_scripts import GraphError, load_graph
from datasets_scripts.benchmarks import wikidata5m
from datasets_scripts.files import text

SYNTHETIC = runpy.run_path(str(Path(__file__).parents[2] / "benchmarks" / "synthetic_graph.py"))
TRAIN, TEXT = "wikidata5m_transductive_train.txt", "wikidata5m_text.txt"


@pytest.fixture
def tiny_blocks(monkeypatch):
    monkeypatch.setattr(text, "CHUNK_LENGTH", 16)
    monkeypatch.setattr(wikidata5m, "_CHUNK_ROWS", 2)


def candidate_ids(graph, split):
    return graph.entities["id"].take(graph.candidates(split)).to_pylist()


@pytest.mark.parametrize(
    "files",
    [
        WIKIDATA_PACKED,
        WIKIDATA_UNPACKED,
        {name: "\ufeff" + text.replace("\n", "\t\r\n\r\n") for name, text in WIKIDATA_UNPACKED.items()},
        WIKIDATA_TEXT
        | {f"wikidata5m_transductive/{name}": text for name, text in WIKIDATA_TRANSDUCTIVE.items()}
        | {"wikidata5m_alias.tar.gz": packed(WIKIDATA_ALIASES, "./")},
    ],
    ids=["packed", "unpacked", "windows", "mixed"],
)
def test_wikidata5m(tmp_path, tiny_blocks, files):
    graph = load_graph(write(tmp_path, files), split="transductive")
    assert labelled(graph) == [("Q9", "P2", "Q10"), ("Q10", "P1", "Q3"), ("Q4", "P1", "Q5")]
    assert (labelled(graph, "validation"), labelled(graph, "test")) == (
        [("Q3", "P1", "Q9")],
        [("Q5", "P2", "Q3")],
    )
    assert list(texts(graph.entities).items()) == [
        ("Q10", ("paris", 'The capital of France".')),
        ("Q3", ("null", "NA")),
        ("Q4", ("007", "")),
        ("Q5", ("Q5", "")),
        ("Q9", ("émile zola", 'ÉMILE Zola was a "writer.\tA French one.')),
    ]
    assert texts(graph.relations) == {"P1": ("near", ""), "P2": ("born in", "")}
    assert "has no text for 2 of the 5 ids, such as 'Q4'." in graph.warnings()[0]
    assert graph.entities["synonyms"].to_pylist()[:2] == [["capital of France"], ["NAN"]]
    assert (graph.name, graph.duplicates_dropped, graph.candidates("test")) == ("wikidata5m", 1, None)
    assert "Wang et al." in graph.credit


def test_a_folder_with_both_settings_needs_a_choice(tmp_path):
    with pytest.raises(GraphError, match="--split"):
        load_graph(write(tmp_path, WIKIDATA_PACKED))
    for graph in (
        load_graph(tmp_path, split="inductive"),
        load_graph(tmp_path / "wikidata5m_inductive.tar.gz"),
    ):
        assert candidate_ids(graph, "validation") == ["Q3", "Q5"]
        assert candidate_ids(graph, "test") == ["Q4", "Q7"]
    graph.save(tmp_path / "out")
    with pytest.raises(GraphError, match="no transductive split"):
        load_graph(tmp_path / "out", split="transductive")


def test_wikidata5m_without_text_is_read_with_a_warning(tmp_path):
    graph = load_graph(write(tmp_path, WIKIDATA_TRANSDUCTIVE))
    assert texts(graph.entities)["Q9"] == ("Q9", "")
    assert "neither wikidata5m_text.txt nor wikidata5m_text.txt.gz" in graph.warnings()[0]


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({TRAIN: "Q1\tP1\tQ2\n\n" * 9 + "Q1\tP1\n"}, "train.txt, line 19: the tail"),
        ({TRAIN: "\n"}, "train.txt is empty"),
        ({TRAIN: None}, "lacks wikidata5m_transductive_train.txt"),
        ({TEXT: b"Q9\ta\n" * 10 + b"Q3\tcaf\xe9"}, "text.txt, line 11: .*UTF-8"),
        ({TEXT: "Q9\ta\nQ3\t\0"}, "text.txt, line 2: .*UTF-8"),
        ({TEXT: "Q9\ta\nQ3 a text"}, "text.txt, line 2: expected 2 cells"),
        ({TEXT: "9\ta"}, "none of the graph's ids"),
        ({TEXT: None, TEXT + ".gz": gzip.compress(b"Q9\ta")[:-4]}, "Cannot read .*text.txt.gz"),
        *(
            ({TRAIN: None, "wikidata5m_transductive.tar.gz": archive}, message)
            for archive, message in [
                (packed({TRAIN: "Q1\tP1\tQ2\nQ1"}), r"tar.gz.wikidata5m_transductive_train.txt, line 2"),
                (packed({"other.txt": ""}), "holds no wikidata5m_transductive_train.txt"),
                (with_bad_checksum(packed(WIKIDATA_TRANSDUCTIVE)), "Cannot read .*CRC"),
            ]
        ),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_wikidata5m_files_name_the_cause(tmp_path, tiny_blocks, files, message):
    with pytest.raises(GraphError, match=message):
        load_graph(write(tmp_path, WIKIDATA_UNPACKED | files))


@pytest.mark.parametrize("source", ["WN18RR", "packed/WN18RR", "packed/WN18RR/WN18RR.tar.gz"])
def test_daza(tmp_path, source):
    write(tmp_path / "WN18RR", DAZA)
    write(tmp_path / "packed/WN18RR", {"WN18RR.tar.gz": packed(DAZA, "WN18RR/")})
    with pytest.raises(GraphError, match=r"WN18RR(.tar.gz)? holds both"):
        load_graph(tmp_path / source)
    graph = load_graph(tmp_path / source, split="inductive")
    assert (graph.name, labelled(graph)) == ("WN18RR-inductive", [("b", "r", "c")])
    assert (candidate_ids(graph, "validation"), graph.candidates("test")) == (["b", "c", "d"], None)
    assert texts(graph.entities)["a"] == ("ant", "An insect.")
    graph = load_graph(tmp_path / source, split="transductive")
    assert (graph.name, len(graph.train), graph.candidates("validation")) == ("WN18RR", 3, None)


def test_the_paths_in_an_archive_are_never_followed(tmp_path, monkeypatch):
    (tmp_path / "scratch").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "scratch"))
    write(tmp_path, {"a.tar.gz": packed(DAZA, "../"), "b.tar.gz": packed(DAZA, f"{tmp_path}/")})
    for name in "a.tar.gz", "b.tar.gz":
        assert labelled(load_graph(tmp_path / name, split="inductive")) == [("b", "r", "c")]
    assert {path.name for path in tmp_path.rglob("*")} == {"a.tar.gz", "b.tar.gz", "scratch"}
    with pytest.raises(GraphError, match=r"holds no table.*a.tar.gz, b.tar.gz"):
        load_graph(tmp_path)


def test_an_archive_of_two_graphs_is_refused(tmp_path):
    write(tmp_path, {"two.tar.gz": packed({"a/train.tsv": "a\tr\tb", "b/train.tsv": "c\tr\td"})})
    with pytest.raises(GraphError, match=r"train\.tsv seem to be copies"):
        load_graph(tmp_path)


@pytest.mark.parametrize(
    ("scale", "counts"), [(0.001, [4_594, 822, 20_614, 5, 5]), (1e-9, [30, 822, 822, 1, 1])]
)
def test_the_synthetic_graph_has_exact_counts(tmp_path, scale, counts):
    SYNTHETIC["write_wikidata5m"](tmp_path, scale)
    graph = load_graph(tmp_path)
    assert [graph.num_entities, graph.num_relations, *map(len, graph.splits.values())] == counts
    assert len({triple for split in graph.splits for triple in labelled(graph, split)}) == sum(counts[2:])
    assert (len(set(graph.train[:, ::2].flat)), len(set(graph.train[:, 1]))) == tuple(counts[:2])
    assert graph.notes == ()


def test_the_synthetic_graph_is_seeded_skewed_and_read_as_plain_python_reads_it(tmp_path):
    for folder, seed in ("a", 0), ("b", 0), ("c", 1):
        SYNTHETIC["write_wikidata5m"](tmp_path / folder, 0.0005, seed)
    a, b, c = ({path.name: path.read_bytes() for path in (tmp_path / name).iterdir()} for name in "abc")
    assert a == b != c

    graph = load_graph(tmp_path / "a")
    degrees = sorted(Counter(graph.train[:, ::2].flat).values())
    assert degrees[-1] > 0.03 * len(graph.train)
    assert degrees[len(degrees) // 2] < 8

    text = dict(line.split("\t", 1) for line in gzip.decompress(a[TEXT + ".gz"]).decode().splitlines())
    with tarfile.open(tmp_path / "a" / "wikidata5m_alias.tar.gz") as archive:
        rows = [line.decode().rstrip().split("\t") for line in archive.extractfile("wikidata5m_entity.txt")]
    names = {
        id_: max(aliases, key=lambda alias: len(alias) * text[id_].lower().startswith(alias.lower()))
        for id_, *aliases in rows
    }
    assert texts(graph.entities).items() < {id_: (names[id_], text[id_].strip()) for id_ in text}.items()
    everything = " ".join(text.values())
    assert 350 < len(everything) / len(text) < 450
    assert {"\t", '"', "猫"} < set(everything)
    assert {word for name in names.values() for word in name.split()} <= set(SYNTHETIC["WORDS"])
