import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from toy import DEFAULT_MODEL, new_model
from transformers import AutoModel, pipeline

from modeling_iht import IHTError
from modeling_iht.models.strings import Strings
from modeling_iht.models.vocabulary import Vocabulary


@pytest.fixture(scope="module")
def model(checkpoint):
    return AutoModel.from_pretrained(checkpoint)


def test_known_links_of_every_split_are_marked_and_left_out(model, graph):
    ids = graph.entities["id"].to_pylist()
    triples = [(ids[h], r, ids[t]) for split in graph.splits.values() for h, r, t in split.tolist()]
    for entity in ids:
        for query, expected in (
            ({"head": entity}, {t for h, r, t in triples if (h, r) == (entity, 0)}),
            ({"tail": entity}, {h for h, r, t in triples if (r, t) == (0, entity)}),
        ):
            rows = model.predict(**query, relation="child_of", top_k=999, include_known=True)
            assert len(rows) == len(ids) and {row["id"] for row in rows if row["known"]} == expected
            assert rows == sorted(rows, key=lambda row: -row["score"])
            assert (
                model.predict(**query, relation="child_of") == [row for row in rows if not row["known"]][:10]
            )


def test_prediction_is_deterministic_even_in_training_mode(graph, encoder):
    model = new_model(graph, encoder, dropout=0.5, num_neighbors=1, **DEFAULT_MODEL).train()
    assert len({str(model.predict(head="000", relation="married_to")) for _ in range(40)}) == 1
    assert model.encode_entities(["w1"]).equal(model.encode_entities("w1"))
    assert model.training


def test_names_and_ids_ask_the_same(model):
    expected = model.predict(head="010", relation="married_to")
    assert model.predict(head="w110 w1", relation="married_to") == expected
    assert model.predict(head=" W110  w1", relation="Married To") == expected


@pytest.mark.parametrize(
    ("query", "message"),
    [
        ({"head": "twin w0"}, r"ambiguous.*\n  002  twin w0  the elder\n  003  twin w0  the younger"),
        ({"head": "w11O w1"}, r"Unknown entity 'w11O w1'. Near matches:(?s:.*)010  w110 w1"),
        ({"head": "000", "relation": "maried"}, r"Unknown relation 'maried'. Near matches:\n  married_to"),
        ({"head": 0}, "strings"),
        ({"head": "000", "tail": "001"}, "either a head or a tail"),
        ({}, "either a head or a tail"),
        ({"head": "000", "top_k": 0}, "at least 1"),
    ],
)
def test_a_mistake_names_its_cause(model, query, message):
    with pytest.raises(IHTError, match=message):
        model.predict(**{"relation": "child_of"} | query)


def packed(strings):
    """From a column of two chunks, one of them a slice."""
    return Strings.from_arrow(
        pa.chunked_array([strings[:1], pa.array(strings, pa.string())[1:]], pa.string())
    )


@given(st.lists(st.text(), unique=True))
def test_any_id_survives_and_is_found_before_any_name(ids):
    columns = {"id": packed(ids), "name": packed(ids[::-1]), "description": packed(ids)}
    vocabulary = Vocabulary("entity", columns)
    assert list(vocabulary.ids) == [vocabulary.ids[row] for row in range(len(ids))] == ids
    assert [vocabulary.find(id_) for id_ in ids] == list(range(len(ids)))


def test_the_pipeline_answers_as_the_model_does(model, checkpoint, tmp_path):
    complete = pipeline("link-prediction", model=str(checkpoint), device="cpu")
    queries = [{"head": "004", "relation": "child_of"}, {"tail": "000", "relation": "married_to"}]
    assert complete(queries[0]) == complete(**queries[0]) == model.predict(**queries[0])
    assert complete(queries[0] | {"top_k": 2}) == complete(queries[0])[:2]
    with pytest.raises(IHTError, match="does not know 'topk'"):
        complete(queries[0], topk=2)
    complete.save_pretrained(tmp_path)
    assert len(pipeline("link-prediction", model=str(tmp_path))(queries[0])) == 10
    assert (
        pipeline("link-prediction", model=model, top_k=3, device="cpu")(queries[0])
        == complete(queries[0])[:3]
    )
