"""The bonus for words that two texts share."""

import math
from collections import Counter
from itertools import product

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from toy import DEFAULT_MODEL, all_scores, entities_in, new_model, random_graph, train_tiny
from transformers import AutoModel

from datasets_scripts import KnowledgeGraph
from modeling_iht import (
    ClusterSampler,
    EncodeOnceCollator,
    IHTCollator,
    TableCollator,
    TrainingArguments,
    evaluate_model,
    train,
)
from modeling_iht.models import word_bags
from modeling_iht.models.edges import Queries
from modeling_iht.models.word_bags import COSINES, Bags, term_rarities

WORDS = st.sampled_from(
    ["leaf", "leaflet", "leafy", "root", "rootlet", "of", "ab", "7", "цветок", "цветы", "हिन्दी", "हिना"]
)
TEXTS = st.lists(st.tuples(st.lists(WORDS, max_size=3), st.lists(WORDS, max_size=9)), min_size=1, max_size=7)
WITH_WORDS = DEFAULT_MODEL | {"word_bonus": True}


def cosines_among(texts, trained=None):
    trained = trained or texts
    bags = Bags.of(texts, term_rarities(trained, len(trained)))
    found, dense = bags.matches(bags), np.zeros((len(texts), len(texts), COSINES))
    np.add.at(dense, (found.rows, found.columns, found.kinds), found.products)
    return dense


@given(TEXTS, st.integers(1, 7))
def test_matches_add_up_to_the_cosines_of_idf_vectors(parts, trained):
    def cosine(first, second, letters):
        seen = [{word[:letters] for word in name + rest} for name, rest in parts[:trained]]
        counts = Counter(term for terms in seen for term in terms)
        first, second = ({word[:letters] for word in field} for field in (first, second))
        shared, *lengths = (
            sum(math.log((len(seen) + 1) / (counts[term] or 1)) ** 2 for term in terms)
            for terms in (first & second, first, second)
        )
        return shared and shared / math.sqrt(math.prod(lengths))

    fields = [(name, rest[:5], rest[5:]) for name, rest in parts]
    expected = [
        [[cosine(a, b, letters) for letters, a, b in product((None, 4), ours, theirs)] for theirs in fields]
        for ours in fields
    ]
    texts = [f"{' '.join(name)}, {' '.join(rest)}" for name, rest in parts]
    np.testing.assert_allclose(cosines_among(texts, texts[:trained]), expected, atol=1e-5)


def test_case_punctuation_and_unicode_forms_change_no_word():
    others = ["café leaf", "plain", "?!", ""]
    expected = cosines_among(["café leaf, of a tree", *others])
    assert expected[0, 1, 0] == pytest.approx(1)
    for written in ("CAFÉ_Leaf, (of) a tree.", "cafe\u0301-leaf,\tof  a\ntree"):
        np.testing.assert_array_equal(cosines_among([written, *others]), expected)


def test_blocks_of_texts_change_nothing(monkeypatch):
    texts = [f"w{number % 4}, w{number % 3} w{number}" for number in range(11)]
    expected = cosines_among(texts)
    monkeypatch.setattr(word_bags, "TEXTS_PER_BLOCK", 3)
    np.testing.assert_array_equal(cosines_among(texts), expected)


def test_a_term_that_many_texts_have_links_none_of_them(monkeypatch):
    monkeypatch.setattr(word_bags, "MOST_TRAINED_TEXTS", 3)
    monkeypatch.setattr(word_bags, "LONGEST_RUN", 6)
    for count, trained, linked in ((3, 3, True), (4, 4, False), (6, 2, True), (7, 2, False)):
        texts = [f"common w{number}" for number in range(count)]
        assert cosines_among(texts, texts[:trained])[0, 1].any() == linked


@pytest.mark.parametrize("kind", ["paper", "early_fusion", "table", "encode_once"])
@pytest.mark.parametrize("neighbors", [0, 3])
def test_training_gives_each_candidate_the_bonus_that_inference_does(encoder, kind, neighbors):
    graph = random_graph(entities=200, triples=300, held_out=0)
    model = new_model(
        graph, encoder, num_neighbors=neighbors, early_fusion=kind == "early_fusion", **WITH_WORDS
    )
    edges = model.graph.edges
    if neighbors:  # training picks others than inference does
        torch.nn.init.zeros_(model.words.context.weight)
    if kind == "encode_once":
        batch = EncodeOnceCollator(model)(
            ClusterSampler(edges, model.graph.trained_entities, 48, 6, 0).draw()
        )
        rows, columns = entities_in(model, batch)
        sources = rows[batch["context_rows"][:, 0]]
    else:
        batch = (TableCollator if kind == "table" else IHTCollator)(model, 40)(edges[:])
        (_, columns), sources = entities_in(model, batch), edges[:].sources
    queries = Queries(sources, batch["relations"].numpy(), np.full(len(sources), -1))

    logits, scores = model(**batch).logits, all_scores(model, queries)
    model.words = None
    del batch["terms"]["words"]
    in_training = logits - model(**batch).logits
    earned = scores - all_scores(model, queries)
    assert not earned[np.arange(len(sources)), sources].any()
    expected = earned.gather(1, torch.from_numpy(columns))
    counts = logits.isfinite()
    assert expected[counts].abs().max() > 0.3
    torch.testing.assert_close(in_training[counts], expected[counts], atol=1e-3, rtol=0)


@pytest.fixture(scope="module")
def definitions():
    """Each new term's parent is named only past the tokens that the encoder reads."""
    links = [(f"child{i}", "is a", f"parent{i % 40}") for i in range(120)]
    names = {f"parent{i}": f"w{i}" for i in range(40)} | {child: "w100" for child, *_ in links}
    texts = {child: f"w101 w102 w103 w104 {names[parent]}" for child, _, parent in links}
    return KnowledgeGraph.from_triples(links[:80], links[80:100], links[100:], names, texts)


@pytest.fixture(scope="module")
def trained(definitions, encoder, tmp_path_factory):
    folder = tmp_path_factory.mktemp("words")
    for name, settings in (("default", {}), ("without", {"word_bonus": False})):
        train_tiny(definitions, encoder, folder / name, {"max_tokens": 6} | settings, max_steps=90)
    return folder


def scores(model, **query):
    rows = model.predict(**query, relation="is a", top_k=999, include_known=True)
    return {row["id"]: row["score"] for row in rows}


def test_an_inductive_graphs_default_finds_a_parent_that_the_definition_names(definitions, trained):
    with_words, without = (
        evaluate_model(AutoModel.from_pretrained(trained / name), definitions, baselines=False)["mrr"]
        for name in ("default", "without")
    )
    assert with_words > 0.95 and without < 0.2


def test_new_texts_earn_the_bonus_and_move_no_old_score(trained, tmp_path):
    model, text = AutoModel.from_pretrained(trained / "default"), "w100, w101 w102 w103 w104 w7"
    before, by_text = scores(model, head="child3"), scores(model, head_text=text)
    assert max(by_text, key=by_text.get) == "parent7"
    new = [{"id": f"new{i}", "name": "w100", "description": f"w101 w102 w103 w104 w{i}"} for i in (3, 7)]
    model.add_entities(new, [("new3", "is a", "parent3")])
    model.save_pretrained(tmp_path)
    model = AutoModel.from_pretrained(tmp_path)
    for expected, found in ((before, scores(model, head="child3")), (by_text, scores(model, head="new7"))):
        assert {id_: found[id_] for id_ in expected} == pytest.approx(expected, abs=1e-4)
    children = scores(model, tail="parent7")
    assert (
        children["new7"] == pytest.approx(children["child7"], abs=1e-4)
        and children["new7"] > children["new3"]
    )


def test_a_model_in_16_bits_ranks_by_words(trained):
    model = AutoModel.from_pretrained(trained / "default", dtype=torch.bfloat16)
    assert model.predict(head="child117", relation="is a", include_known=True)[0]["id"] == "parent37"
    assert model(**TableCollator(model)(model.graph.edges[:9])).loss.isfinite()


def test_a_transfer_counts_the_new_graphs_words(trained, graph, tmp_path):
    settings = {"word_bonus": True}
    train(graph, TrainingArguments(tmp_path, init_from=trained / "default", max_steps=0, settings=settings))
    old, new = (AutoModel.from_pretrained(folder) for folder in (trained / "default", tmp_path))
    texts = [new.entity_text(row) for row in new.graph.trained_entities]
    np.testing.assert_array_equal(new.words.rarities, term_rarities(texts, len(texts)))
    assert old.words.shared.weight.any() and torch.equal(new.words.shared.weight, old.words.shared.weight)


def test_the_words_of_held_out_entities_are_not_counted(encoder):
    def rarities(trained_name, held_out_name):
        names = {"a": "w1", "b": trained_name, "new": held_out_name}
        graph = KnowledgeGraph.from_triples([("a", "r", "b")], [("new", "r", "a")], [], names)
        return new_model(graph, encoder, word_bonus=True).words.rarities

    assert torch.equal(rarities("w2", "w1"), rarities("w2", "w3"))
    assert not torch.equal(rarities("w1", "w3"), rarities("w2", "w3"))


def test_texts_with_no_word_train_and_predict(encoder, tmp_path):
    graph = KnowledgeGraph.from_triples([("?", "is a", "!"), ("!", "is a", "+")])
    train_tiny(graph, encoder, tmp_path, {"word_bonus": True}, max_steps=4)
    model = AutoModel.from_pretrained(tmp_path)
    found = scores(model, head="?"), scores(model, head_text="**")
    model.words = None
    assert found == (scores(model, head="?"), scores(model, head_text="**"))


def test_names_only_reads_no_description(definitions, encoder):
    model = new_model(definitions, encoder, entity_text="names", **WITH_WORDS)
    assert set(model.counters()["words"].index.bags.fields) == {0}
