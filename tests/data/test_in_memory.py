"""Frames, data sets and networkx graphs give the graph that their file would."""

from dataclasses import replace

import networkx as nx
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from datasets import Dataset, DatasetDict
from layouts import labelled, texts
from user_tables import edges

from datasets_scripts import GraphError, load_graph

ROWS = [(f"n{n}", f"r{step}", f"n{(n + step) % 20}") for n in range(20) for step in (1, 2, 3)]
FRAME = pd.DataFrame(ROWS, columns=["Source", "Type", "Target"])
FORMS = {
    "frame": lambda: FRAME,
    "categories": lambda: FRAME.astype("category"),
    "indexed": lambda: FRAME.set_index("Source"),
    "unnamed": lambda: pd.DataFrame(ROWS),
    "mixed": lambda: FRAME.assign(remark=[1, "x", None] * 20),
    "arrow": lambda: pa.Table.from_pandas(FRAME),
    "rows": lambda: ROWS,
    "records": lambda: FRAME.to_dict("records"),
    "dataset": lambda: Dataset.from_pandas(FRAME).class_encode_column("Type"),
    "selected": lambda: Dataset.from_pandas(pd.concat([FRAME, FRAME.assign(Type="x")])).select(
        range(59, -1, -1)
    ),
    "only train": lambda: DatasetDict(train=Dataset.from_pandas(FRAME)),
    "network": lambda: nx.from_pandas_edgelist(FRAME, "Source", "Target", "Type", nx.DiGraph),
    "keys": lambda: nx.MultiDiGraph([(head, tail, relation, {}) for head, relation, tail in ROWS]),
}


def contents(graph):
    return graph.entities, graph.relations, [split.tolist() for split in graph.splits.values()]


@pytest.mark.parametrize("form", FORMS)
def test_an_object_gives_the_graph_and_split_of_its_file(tmp_path, form):
    FRAME.to_csv(tmp_path / "a.csv")
    assert contents(load_graph(FORMS[form]())) == contents(load_graph(tmp_path / "a.csv"))


def test_a_dataset_dict_keeps_its_split_also_on_disk(tmp_path):
    parts = {"train": slice(50), "validation": slice(50, 55), "test": slice(55, None)}
    splits = DatasetDict({name: Dataset.from_pandas(FRAME[rows]) for name, rows in parts.items()})
    splits.save_to_disk(tmp_path / "splits")
    splits["train"].save_to_disk(tmp_path / "one")
    for graph in (load_graph(splits), load_graph(tmp_path / "splits")):
        assert all(labelled(graph, name) == ROWS[rows] for name, rows in parts.items())
    assert edges(load_graph(tmp_path / "one")) == set(ROWS[:50])


def test_a_graphs_own_datasets_give_it_back():
    graph = load_graph(FRAME, split="inductive").with_text(entities={"synonyms": {"n1": ["one"]}})
    graph = replace(graph, test_negatives=np.array([[0, 0, 0]], np.int32), license="MIT", rows=())
    again = load_graph(graph.to_datasets())
    assert (contents(again), again.summary()) == (contents(graph), graph.summary())


def test_flags_and_text_apply_to_frames():
    frame = pd.DataFrame({"kid": [1, 2, 3], "elder": [2.0, 3.0, 1.0], "label": [True, True, False]})
    names = pd.DataFrame({"id": [1, 2], "name": ["Ann", None]})
    graph = load_graph(
        frame, head_column="kid", tail_column="elder", relation="r", entities=names, id_spaces="shared"
    )
    assert edges(graph) == {("1", "r", "2"), ("2", "r", "3")}
    assert [name for name, _ in texts(graph.entities).values()] == ["Ann", "2", "3"]


@pytest.mark.parametrize(
    ("source", "message"),
    [
        (FRAME.assign(Target=FRAME.Target.where(FRAME.index != 4)), "DataFrame, row 5: the tail"),
        (FRAME[:0], "no rows"),
        (nx.path_graph(3), "--relation"),
        (7, "type int"),
    ],
    ids=range(4),
)
def test_bad_objects_name_the_cause(source, message):
    with pytest.raises(GraphError, match=message):
        load_graph(source)
