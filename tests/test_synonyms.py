"""Synonyms, types and IRIs in a checkpoint, and finding an entity by a synonym."""

import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from toy import DEFAULT_MODEL, family_graph, kge_model, new_model
from transformers import AutoModel

from modeling_iht import IHTError
from modeling_iht.models import label_search, strings
from modeling_iht.models.label_search import LabelSearch, fold
from modeling_iht.models.strings import StringLists, Strings

SYNONYMS = {
    "000": ["Heart attack", "heart  ATTACK", "MI", "Инфаркт"],
    "010": ["mi", "Founder", "001", "W104 W0"],
    "114": ["Founder", "Last of all"],
}
GRAPH = family_graph().with_text(
    entities={"synonyms": SYNONYMS, "type": {"000": "mother", "114": "child"}},
    relations={"iri": {"child_of": "http://example.org/childOf"}},
)


@pytest.fixture(scope="module")
def folder(encoder, tmp_path_factory):
    folder = tmp_path_factory.mktemp("synonyms")
    new_model(GRAPH, encoder, **DEFAULT_MODEL, word_bonus=True).save_pretrained(folder)
    return folder


@pytest.fixture(scope="module")
def model(folder):
    return AutoModel.from_pretrained(folder)


def children_of(model, parent):
    return model.predict(tail=parent, relation="child_of")


def test_a_checkpoint_keeps_synonyms_types_and_iris(model):
    entities = model.graph.entities
    assert list(entities.synonyms) == GRAPH.entities["synonyms"].to_pylist()
    assert list(entities.types) == GRAPH.entities["type"].to_pylist()
    assert list(model.graph.relations.iris) == ["http://example.org/childOf", ""]


def test_they_change_no_score(encoder):
    rich, plain = (new_model(g, encoder, **DEFAULT_MODEL, word_bonus=True) for g in (GRAPH, family_graph()))
    assert children_of(rich, "000") == children_of(plain, "000")


@pytest.mark.parametrize(
    ("typed", "id_"),
    [
        ("Heart attack", "000"),
        ("heart_attack", "000"),  # two synonyms of one entity are no ambiguity
        ("ИНФАРКТ", "000"),
        ("last of all", "114"),
        ("MI", "000"),  # an exact synonym wins over a loose one
        ("mi", "010"),
        ("001", "001"),  # and an id or a name, even a loose one, over any synonym
        ("W104 W0", "004"),
    ],
)
def test_a_synonym_finds_its_entity(model, typed, id_):
    assert children_of(model, typed) == children_of(model, id_)


@pytest.mark.parametrize("is_big", [False, True])
@pytest.mark.parametrize(
    ("typed", "message"),
    [
        ("Founder", r"synonym 'Founder' is ambiguous.*\n  010  w110 w1 .*\n  114  w214 w11 "),
        ("Mi", r"ambiguous.*\n  000  w100 w0 \(also 'MI'\).*\n  010  w110 w1 \(also 'mi'\)"),
        ("Hart attack", r"Near matches:\n  000  w100 w0 \(also 'Heart attack'\)"),
        ("last", r"Near matches:\n  114  w214 w11 \(also 'Last of all'\)"),
    ],
)
def test_an_ambiguous_or_misspelt_synonym_lists_candidates(model, monkeypatch, is_big, typed, message):
    if is_big:
        monkeypatch.setattr(label_search, "MAX_LABELS_COMPARED", 5)
        monkeypatch.setattr(strings, "STRINGS_PER_BLOCK", 3)
    with pytest.raises(IHTError, match=message):
        children_of(model, typed)


def test_the_closest_match_comes_first_also_if_it_is_a_synonym():
    model = kge_model(GRAPH.with_text(entities={"name": {"001": "Panic attack"}}))
    with pytest.raises(IHTError, match=r"Near matches:\n  000 .*\n  001  Panic attack"):
        children_of(model, "Hart attack")


@pytest.mark.parametrize("old", [GRAPH, family_graph()], ids=["with synonyms", "without"])
def test_added_entities_bring_their_own(old, tmp_path):
    model = kge_model(old, "word-average")
    new = {"id": "x", "name": "w7", "type": "guest", "synonyms": ["Visitor"]}
    model.add_entities([new, new | {"synonyms": ["Caller", "Visitor", ""]}, {"id": "y", "name": "w8"}])
    model.save_pretrained(tmp_path)
    entities = AutoModel.from_pretrained(tmp_path).graph.entities
    assert list(entities.synonyms) == [*old.entities["synonyms"].to_pylist(), ["Visitor", "Caller"], []]
    assert list(entities.types) == [*old.entities["type"].to_pylist(), "guest", ""]
    assert entities.ids[entities.find("caller")] == "x"


def test_adding_says_what_it_did_not_take_and_what_a_name_now_finds(folder):
    model = AutoModel.from_pretrained(folder)
    given = [{"id": "x", "name": "Heart attack"}, {"id": "001", "synonyms": ["Father"]}]
    notes = " ".join(model.add_entities([*given, {"id": "000", "synonyms": ["MI"]}])["notes"])
    assert "were not taken: 1, such as '001'" in notes
    assert "synonym of an old entity: 1, such as 'Heart attack'" in notes
    assert children_of(model, "Heart attack") == children_of(model, "x")


@given(st.lists(st.lists(st.text(), max_size=3), max_size=6))
def test_lists_survive_chunks_and_slices(lists):
    whole = pa.array(lists, pa.list_(pa.string()))
    assert list(StringLists.from_arrow(pa.chunked_array([whole[:2], whole[2:]]))) == lists


@given(st.lists(st.text("aAbB _\t\x1cßSsé\N{COMBINING ACUTE ACCENT}eİ\N{NO-BREAK SPACE}ﬁfi", max_size=3)))
def test_the_loose_search_equals_folding_every_label(labels):
    search = LabelSearch(Strings.blank(0).extended(labels))
    for typed in labels:
        assert search.loosely(typed) == [
            row for row, label in enumerate(labels) if fold(label) == fold(typed)
        ]
