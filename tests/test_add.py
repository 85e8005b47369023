import json
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest
import torch
from huggingface_hub import ModelCard
from toy import DEFAULT_MODEL, contents, kge_model, new_model
from transformers import AutoModel, pipeline

from modeling_iht import IHTError, IHTForLinkPrediction, evaluate_model, pretrained_model, suggest
from modeling_iht.completion.assessment import assess
from modeling_iht.models.entity_transformer import EntityTransformer
from modeling_iht.models.model_graph import ModelGraph
from modeling_iht.models.score_term import TermScores
from modeling_iht.models.upload import checkpoint_files

NEW = [
    {"id": "007", "name": "w200 w1", "description": "w7 é w9", "type": "spy", "synonyms": ["James", "Jim"]},
    {"id": "NaN", "name": "w201 w2", "description": "", "type": "", "synonyms": []},
]
EDGE = ("007", "child_of", "010")
FAMILIES = {
    "default": lambda *given: new_model(*given, **DEFAULT_MODEL),
    "early fusion": lambda *given: new_model(*given, **DEFAULT_MODEL, early_fusion=True),
    "iHT-E": lambda *given: new_model(*given, **DEFAULT_MODEL, num_neighbors=0),
    "rotate": lambda *given: kge_model(*given, scorer="rotate"),
    "word average": lambda graph, _: kge_model(graph, "word-average", scorer="complex", reciprocal=True),
}


def answers(model, **query):
    rows = model.predict(**query, relation="child_of", top_k=999, include_known=True)
    return {row["id"]: (row["score"], row["known"]) for row in rows}


def close_to(expected):
    return {id_: (pytest.approx(score, abs=1e-4), known) for id_, (score, known) in expected.items()}


@pytest.fixture(scope="module")
def refusing(graph, encoder):
    return new_model(graph, encoder)


@pytest.fixture
def add(iht, tmp_path):
    def run(model, output, *options, entities="id,name,description\n007,w200 w1,w7 w9\n", triples=None):
        for name, text in (("entities", entities), ("triples", triples)):
            if text is not None:
                (tmp_path / f"{name}.csv").write_text(text)
                options += (f"--{name}", tmp_path / f"{name}.csv")
        return iht("add", model, "--output_dir", output, *options)

    return run


@pytest.mark.parametrize("family", ["default", "early fusion", "iHT-E"])
def test_adding_equals_the_same_weights_on_a_graph_that_always_had_them(graph, encoder, family):
    ids, relations = [*graph.entities["id"].to_pylist(), "007", "NaN"], graph.relations["id"].to_pylist()
    head, relation, tail = graph.test[0]
    triples = [EDGE, ("NaN", "married_to", "007"), (ids[head], relations[relation], ids[tail])]
    rows = np.array([[ids.index(h), relations.index(r), ids.index(t)] for h, r, t in triples], np.int32)
    entities = pa.concat_tables([graph.entities, pa.Table.from_pylist(NEW, graph.entities.schema)])
    whole = replace(graph, entities=entities, train=np.r_[graph.train, rows], test=graph.test[1:])
    model, expected = FAMILIES[family](graph, encoder), FAMILIES[family](whole, encoder)

    result = model.add_entities(NEW, [("w200 w1", "child_of", "w110 w1"), *triples[1:], triples[1]])
    assert (result["added_entities"], result["added_triples"], result["entities"]) == (2, 3, 62)
    assert any("only mark links as known" in note for note in result["notes"]) == (family == "iHT-E")
    assert (
        replace(model.graph, pair_keep_rate=1).fingerprint
        == replace(expected.graph, pair_keep_rate=1).fingerprint
    )
    for query in ({"head": "007"}, {"head": "NaN"}, {"tail": "010"}, {"head": ids[head]}):
        assert answers(model, **query) == close_to(answers(expected, **query))


@pytest.mark.parametrize("family", FAMILIES)
def test_free_text_answers_as_an_added_entity_and_old_scores_stay(graph, encoder, family, monkeypatch):
    model = FAMILIES[family](graph, encoder)
    table, before, old = model.entity_table().clone(), answers(model, tail="010"), model.graph
    with monkeypatch.context() as patch:
        patch.setattr(ModelGraph, "__init__", lambda *_, **__: pytest.fail("the graph was copied"))
        free = {end: answers(model, **{f"{end}_text": "w110 w2, w7 w9"}) for end in ("head", "tail")}
    assert model.graph is old and model.entity_table().equal(table)

    model.add_entities([{"id": "new", "name": "w110 w2", "description": "w7 w9"}])
    assert model.entity_table()[:-1].equal(table)
    for query, expected in (
        ({"head": "new"}, free["head"]),
        ({"tail": "new"}, free["tail"]),
        ({"tail": "010"}, before),
    ):
        found = answers(model, **query)
        assert not found.pop("new")[1]
        assert found == close_to(expected)


def test_an_embedding_model_places_text_by_its_map_and_only_marks_edges(graph, encoder, tmp_path):
    model = kge_model(graph, encoder)
    model.initialize_tables()
    model.alignment.bias.data += 3
    twin = model.graph.entities.find("010")
    result = model.add_entities([{"id": "007", "name": "w110 w1"}])
    assert "New names that an old entity has too: 1, such as 'w110 w1'" in result["notes"][0]
    torch.testing.assert_close(model.entity_table()[-1], model.entity_table()[twin] + 3)
    before = answers(model, head="007")
    assert "only mark links as known" in model.add_entities([], [EDGE])["notes"][0]
    model.save_pretrained(tmp_path)
    expected = before | {"010": (before["010"][0], True)}
    assert answers(AutoModel.from_pretrained(tmp_path), head="007") == close_to(expected)


def test_a_model_with_no_text_encoder_says_why_it_cannot(graph):
    model = kge_model(graph)
    for attempt in (lambda: model.add_entities(NEW), lambda: answers(model, head_text="w1")):
        with pytest.raises(IHTError, match="no text encoder"):
            attempt()
    with pytest.raises(IHTError, match="Unknown entity") as error:
        answers(model, head="nobody")
    assert "head_text" not in str(error.value) and len(model.graph.entities) == 60


@pytest.mark.parametrize(
    ("entities", "triples", "message"),
    [
        ([], [], "nothing to add"),
        ([{"id": "010", "name": "w5"}], [], "'010' already means 'w110 w1'"),
        ([{"id": "000", "description": "w5"}], [], "'000' already means"),
        ([*NEW, {"id": "007", "name": "w5"}], [], "'007' is listed twice"),
        ([{"id": "x", "name": " ", "description": None}], [], "'x' has no text"),
        ([{"name": "w5"}], [], "'w5' has no id"),
        ([{"id": 7, "name": "w5"}], [], "id must be a string"),
        ([{"id": "x", "name": "\udcff"}], [], "not valid Unicode"),
        ([{"id": "x", "name": "w5", "text": "w6"}], [], "no 'text'"),
        ([{"id": "x", "name": "w5", "synonyms": "w6"}], [], "synonyms must be a list"),
        ([{"id": "x", "name": "w5", "synonyms": [6]}], [], "synonym must be a string"),
        (NEW, [("Jim", "child_of", "010")], r"Unknown entity 'Jim'(?s:.*)007  w200 w1 \(also 'Jim'\)"),
        (NEW[0], [], "is a mapping"),
        (NEW, EDGE, "three strings"),
        (NEW, [("007", "sibling_of", "010")], "Unknown relation 'sibling_of'"),
        (NEW, [("007", "Child Of", "010")], "Unknown relation 'Child Of'"),
        (NEW, [("007", "child_of", "W110 w1")], r"Unknown entity 'W110 w1'(?s:.*)010  w110 w1"),
        (NEW, [("twin w0", "child_of", "007")], "'twin w0' is ambiguous"),
        ([{"id": "x", "name": "w110 w1"}], [("w110 w1", "child_of", "000")], "'w110 w1' is ambiguous"),
    ],
)
def test_a_refusal_names_its_cause_and_changes_nothing(refusing, entities, triples, message):
    graph = refusing.graph
    with pytest.raises(IHTError, match=message):
        refusing.add_entities(entities, triples)
    assert refusing.graph is graph and len(refusing.entity_table()) == 60


@pytest.mark.parametrize(
    ("query", "message"),
    [
        ({"tail": "nobody"}, r"Unknown entity 'nobody'(?s:.*)--tail_text"),
        ({"head_text": " "}, "head_text is empty"),
        ({"head_text": ["w1"]}, "must be a string"),
        ({"head": "000", "head_text": "w1"}, "either a head or a tail"),
    ],
)
def test_a_mistake_with_free_text_names_its_cause(refusing, query, message):
    with pytest.raises(IHTError, match=message):
        answers(refusing, **query)


def spouses(families):
    """A relation that the graph lacks, and that holds wherever married_to does."""
    return [(f"{family:02}0", "lives_with", f"{family:02}1") for family in families]


def test_a_new_relation_is_answered_as_if_the_graph_had_always_had_it(graph, encoder, tmp_path):
    model, triples = pretrained_model(graph, text_encoder=encoder), spouses(range(1, 12))
    model.config.assessment = assess(model)
    result = model.add_entities(triples=triples)
    assert (result["added_entities"], result["added_relations"], result["added_triples"]) == (0, 1, 11)
    assert "'lives_with'" in result["notes"][0]
    model.save_pretrained(tmp_path)
    loaded = AutoModel.from_pretrained(tmp_path)
    rows = loaded.predict(head="000", relation="lives with")
    assert "001" in [row["id"] for row in rows]
    assert suggest(loaded, "lives with", top_k=1).rows[0]["relation"] == "lives_with"

    settings = {name: getattr(model.config, name) for name in (*DEFAULT_MODEL, "max_tokens", "graph_counts")}
    always = IHTForLinkPrediction.from_text_encoder(encoder, model.graph, **settings)
    always.set_entity_table(model.entity_table())
    for other in (model, always):
        expected = [row["score"] for row in other.predict(head="000", relation="lives with")]
        assert [row["score"] for row in rows] == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("early_fusion", [False, True])
def test_each_old_relation_keeps_its_trained_weights(graph, encoder, early_fusion):
    model = new_model(
        graph, encoder, **DEFAULT_MODEL, graph_counts=True, word_bonus=True, early_fusion=early_fusion
    )

    def trained_part():
        """The counts change with any edge, so they are left out."""
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(model.counts, "forward", lambda *_: TermScores())
            return answers(model, head="052")["050"][0], answers(model, tail="051")["053"][0]

    before = trained_part()
    model.add_entities(triples=spouses([1]))
    assert model.config.num_relations == 3 and trained_part() == pytest.approx(before, abs=1e-4)


@pytest.mark.parametrize(
    ("relations", "tail", "message"),
    [
        (["Child Of"], "001", "another spelling of 'child_of'"),
        (["childOf"], "001", "another spelling of 'child_of'"),
        (["likes", "Likes"], "001", "another spelling of 'likes'"),
        (["_"], "001", "needs a relation"),
        (["likes"], "nobody", "Unknown entity 'nobody'"),
    ],
)
def test_a_refused_relation_changes_nothing(graph, encoder, relations, tail, message):
    model = new_model(graph, encoder, graph_counts=True)
    before = model.model_fingerprint()
    with pytest.raises(IHTError, match=message):
        model.add_entities(NEW, [("000", relation, tail) for relation in relations])
    assert model.model_fingerprint() == before


def test_the_command_takes_triples_alone(graph, encoder, add, iht, tmp_path):
    pretrained_model(graph, text_encoder=encoder).save_pretrained(checkpoint := tmp_path / "model")
    done = add(checkpoint, tmp_path / "larger", entities=None, triples="head,relation,tail\n000,likes,010\n")
    assert done.status == 0 and "New relations" in done.err and "'likes'" in done.err
    asked = "--head", "000", "--relation", "likes", "--include_known", "--top_k", 60, "--json"
    assert [row["id"] for row in iht("predict", tmp_path / "larger", *asked).json() if row["known"]] == [
        "010"
    ]
    assert "nothing to add" in add(checkpoint, tmp_path / "same", entities=None).err


def test_only_new_texts_are_encoded_and_no_label_is_searched_for_alone(checkpoint, monkeypatch):
    model, encoded = AutoModel.from_pretrained(checkpoint), []
    monkeypatch.setattr("modeling_iht.models.additions.TEXTS_PER_BLOCK", 16)
    monkeypatch.setattr("modeling_iht.models.strings.FEW_STRINGS", 0)
    monkeypatch.setattr("modeling_iht.models.strings.Strings.rows_of", lambda *_: pytest.fail("a scan each"))
    forward = EntityTransformer.forward
    monkeypatch.setattr(
        EntityTransformer,
        "forward",
        lambda self, tokens: encoded.append(len(tokens)) or forward(self, tokens),
    )
    names = [f"w{200 + number}" for number in range(40)]
    entities = [{"id": f"n{name}", "name": name} for name in names]
    result = model.add_entities([*entities, {"id": "010"}, entities[0]], [(n, *EDGE[1:]) for n in names])
    table = model.entity_table()
    assert sum(encoded) == result["added_entities"] == result["added_triples"] == 40
    torch.testing.assert_close(table[60:], model.encode_entities(names))


def test_the_command_saves_a_whole_checkpoint_that_can_grow_again(checkpoint, dataset, add, iht, tmp_path):
    larger = tmp_path / "larger"
    done = add(checkpoint, larger, "--json", triples="head,relation,tail\n007,child_of,w110 w1\n")
    counts = {"added_entities": 1, "added_relations": 0, "added_triples": 1, "entities": 61}
    assert done.json() == counts | {"notes": []}
    more = "id,name\nNaN,w201 w2\n"
    assert "already holds a model" in add(larger, larger, entities=more).err
    assert "now has 62 entities" in add(larger, larger, "--overwrite", entities=more).out

    complete = pipeline("link-prediction", model=str(larger), device="cpu")
    assert answers(complete.model, tail="010")["007"][1]
    rows = iht(
        "predict", larger, "--head_text", "w201 w2", "--relation", "child_of", "--paths", 1, "--json"
    ).json()
    assert rows == complete(head_text="w201 w2", relation="child_of", paths=1) and rows[0]["paths"] == []

    uploaded = checkpoint_files(larger, larger, "token")
    assert uploaded.keys() == {path.name for path in checkpoint.iterdir()}
    assert json.loads(uploaded["training_run.json"]) == json.loads(
        (checkpoint / "training_run.json").read_bytes()
    )
    card = ModelCard(uploaded["README.md"].decode())
    assert "Entities added: 2. Triples added: 1." in card.text and not card.data.eval_results
    assert not [name for name, data in contents(larger).items() if bytes(tmp_path.parent) in data]

    done = iht("evaluate", larger, "--dataset", dataset)
    assert done.status == 2 and "Evaluate the checkpoint from before `iht add`" in done.err


def test_an_enlarged_model_is_judged_on_a_graph_that_has_the_additions(graph, encoder):
    model = new_model(graph, encoder)
    model.add_entities(NEW)
    entities = pa.concat_tables([pa.Table.from_pylist(NEW, graph.entities.schema), graph.entities])
    shifted = {name: split + np.int32([2, 0, 2]) for name, split in graph.splits.items()}
    assert (
        evaluate_model(model, replace(graph, entities=entities, **shifted), baselines=False)["candidates"]
        == 62
    )


def test_a_record_of_other_weights_is_not_carried_over(checkpoint, refusing, add, tmp_path):
    folder = shutil.copytree(checkpoint, tmp_path / "model")
    refusing.save_pretrained(folder)
    assert "plain one" in add(folder, folder, "--overwrite").err
    assert not (folder / "training_run.json").exists() and "MRR" not in (folder / "README.md").read_text()


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs a device that is always full")
def test_a_disk_that_fills_up_at_the_tokenizer_is_reported_like_any_other(
    checkpoint, add, tmp_path, monkeypatch
):
    folder = shutil.copytree(checkpoint, tmp_path / "model")
    before = contents(folder)
    tokenizer = AutoModel.from_pretrained(folder).tokenizer
    monkeypatch.setattr(
        type(tokenizer), "save_pretrained", lambda *_: tokenizer.backend_tokenizer.save("/dev/full")
    )
    done = add(folder, folder, "--overwrite")
    assert done.status == 2 and f"Cannot write to {folder}: No space left" in done.err
    assert contents(folder) == before


def test_a_failed_command_leaves_the_earlier_output_whole(checkpoint, add, tmp_path, monkeypatch):
    def disk_full(*_):
        raise OSError("No space left on device")

    folder = shutil.copytree(checkpoint, tmp_path / "model")
    monkeypatch.setattr("modeling_iht.models.storage.save_file", disk_full)
    for files, cause in (
        ({"entities": ""}, "entities.csv"),
        ({"entities": "id,name\n"}, "entities.csv"),
        ({"triples": "head,relation,tail\n"}, "triples.csv"),
        ({"entities": "id,name\nX:1,\n"}, "'X:1' has no text"),
        ({"entities": "id,name\nX:1,w1\nX:1,w2\n"}, "'X:1' more than one text"),
        ({}, "No space"),
    ):
        done = add(folder, folder, "--overwrite", **files)
        assert done.status == 2 and cause in done.err and not done.out
    assert contents(folder) == contents(checkpoint)
