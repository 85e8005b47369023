"""The term that counts a graph: what it finds, what it must not see, and what it does not depend on."""

import json
import re
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from test_checkpoint import ALONE, assert_same_rows
from toy import WORDS, all_scores, directed, random_graph, save_tiny_encoder, small_graphs, training_mrr
from transformers import AutoModel

from datasets_scripts import KnowledgeGraph
from modeling_iht import evaluate_model, pretrained_model
from modeling_iht.kernels.fast import FAST
from modeling_iht.models.count_features import SHORTLIST, Inquiry
from modeling_iht.models.counts import Counts, index_texts
from modeling_iht.models.edges import EdgeIndex, Queries
from modeling_iht.models.kernels import PLAIN
from modeling_iht.models.neighborhood import Lookout, path_sweeps


def model_of(graph, encoder):
    return pretrained_model(graph, text_encoder=encoder, use_cache=False)


def mrr(model, graph):
    return evaluate_model(model, graph, baselines=False)["mrr"]


def citizens(people=240, rename=str, seed=None):
    """Each is born in a town, and a citizen of its country. No text gives that away."""
    rng = np.random.default_rng(0)
    names, relations = {}, {name: rename(name) for name in ("born in", "lies in", "citizen of")}

    def entity(name):
        names.setdefault(rename(name), " ".join(rng.choice(WORDS, 2)))
        return rename(name)

    train = [(entity(f"t{town}"), relations["lies in"], entity(f"c{town % 15}")) for town in range(60)]
    held_out = []
    for person, town in enumerate(rng.integers(60, size=people)):
        train.append((entity(f"p{person}"), relations["born in"], entity(f"t{town}")))
        fact = entity(f"p{person}"), relations["citizen of"], entity(f"c{town % 15}")
        (held_out if person % 4 == 0 else train).append(fact)
    if seed is not None:
        train = [train[row] for row in np.random.default_rng(seed).permutation(len(train))]
    return KnowledgeGraph.from_triples(train, held_out[:10], held_out[10:], names)


@pytest.fixture(scope="module")
def country_graph():
    return citizens()


@pytest.fixture(scope="module")
def model(country_graph, encoder):
    return model_of(country_graph, encoder)


def test_it_finds_a_rule_and_says_how_often_it_held(model, country_graph):
    assert mrr(model, country_graph) > 0.9
    (best,) = model.predict(head="p40", relation="citizen of", top_k=1, include_known=True, paths=5)
    rule = "A path leads there by “born in”, then “lies in”. Such a clue was right 180 of 180 times."
    (reason,) = [reason for reason in best["paths"] if reason["rule"] == rule]  # every fourth is held out
    assert best["known"]
    assert [(t["relation"], t["tail"][0]) for t in reason["triples"]] == [("born in", "t"), ("lies in", "c")]


def test_it_finds_a_parent_by_name_for_an_entity_and_for_a_text(encoder):
    names = {f"k{kind}": WORDS[kind] for kind in range(40)}
    names |= {f"e{n}": f"{WORDS[50 + n]} {WORDS[n % 40]}" for n in range(200)}
    triples = [(f"e{n}", "is a", f"k{n % 40}") for n in range(200)]
    graph = KnowledgeGraph.from_triples(triples[30:], triples[:5], triples[5:30], names)
    model = model_of(graph, encoder)
    assert mrr(model, graph) > 0.9
    (best,) = model.predict(head_text="w299 w7", relation="is a", top_k=1, paths=5)
    assert best["id"] == "k7"
    assert any(re.match("The name .* has the words of “w7”", reason["rule"]) for reason in best["paths"])


def test_another_encoder_serves_as_well(country_graph, tmp_path):
    wider = save_tiny_encoder(tmp_path / "wider", "roberta", hidden_size=48)
    assert mrr(model_of(country_graph, wider), country_graph) > 0.9


def test_random_edges_and_text_rank_at_chance_whether_held_out_or_hidden(encoder):
    graph = random_graph(entities=150, triples=1500, held_out=250)
    model, chance = model_of(graph, encoder), (1 / np.arange(1, 148)).mean()
    assert mrr(model, graph) == pytest.approx(chance, abs=0.015)
    assert training_mrr(model) == pytest.approx(chance, abs=0.008)


def test_a_sparse_random_graph_does_not_give_its_own_edges_away(encoder):
    """Here hiding a triple often takes an entity's only edge of that relation."""
    graph = random_graph(entities=300, triples=700, held_out=0)
    chance = (1 / np.arange(1, graph.num_entities)).mean()
    assert training_mrr(model_of(graph, encoder)) == pytest.approx(chance, abs=0.012)


def test_scrambling_the_test_triples_moves_no_score(model, country_graph, encoder):
    test = country_graph.test.copy()
    test[:, 2] = np.roll(test[:, 2], 1)
    queries = Queries.from_triples(country_graph.test)
    scrambled = model_of(replace(country_graph, test=test), encoder)
    assert torch.equal(all_scores(scrambled, queries), all_scores(model, queries))


def test_the_answer_plays_no_part_in_the_scores_of_a_held_out_query(model, country_graph):
    queries = Queries.from_triples(country_graph.test)
    unanswered = replace(queries, answers=np.full(len(queries), -1))
    assert torch.equal(all_scores(model, unanswered), all_scores(model, queries))


def test_other_ids_in_another_order_give_the_same_ranks(model, country_graph, encoder):
    renamed = citizens(rename=lambda name: name[::-1] + "!", seed=1)
    assert renamed.entities["name"].to_pylist() != country_graph.entities["name"].to_pylist()
    assert mrr(model_of(renamed, encoder), renamed) == pytest.approx(mrr(model, country_graph), abs=0.02)


def test_a_score_depends_on_neither_the_batch_nor_compiled_loops(model, country_graph):
    queries = Queries.from_triples(np.r_[country_graph.test[:3], country_graph.train[::100]])
    with model.inference():
        together = model.encode_queries(queries, model.entity_table(), FAST)
        for row in range(len(queries)):
            alone = model.encode_queries(queries[row : row + 1], model.entity_table(), PLAIN)
            torch.testing.assert_close(alone.vectors[0], together.vectors[row], atol=1e-4, rtol=1e-4)
            torch.testing.assert_close(
                alone.bonus.to_dense()[0], together.bonus.to_dense()[row], atol=1e-4, rtol=1e-4
            )


def test_several_threads_count_and_score_as_one_does(model, country_graph, monkeypatch):
    monkeypatch.setattr("modeling_iht.models.counts.QUERIES_PER_BATCH", (4, 8))
    queries, before, found = Queries.from_triples(country_graph.test), torch.get_num_threads(), {}
    try:
        for threads in (1, 3):
            torch.set_num_threads(threads)
            counts = Counts.of(model.graph, model.entity_table(), model.config, FAST)
            with model.inference():
                encoded = model.encode_queries(queries, model.entity_table(), FAST)
            found[threads] = counts.tables.rules.tallies, encoded.bonus.to_dense()
            assert torch.get_num_threads() == threads
    finally:
        torch.set_num_threads(before)
    torch.testing.assert_close(found[3], found[1], atol=1e-4, rtol=0)


def test_a_checkpoint_alone_gives_the_same_answers_and_reasons(model, tmp_path):
    model.save_pretrained(tmp_path / "saved")
    query = {"head": "p40", "relation": "citizen of", "include_known": True, "top_k": 3}
    command = [sys.executable, "-c", ALONE, tmp_path / "saved", tmp_path / "again", json.dumps(query)]
    done = subprocess.run(command, capture_output=True, text=True, cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    assert_same_rows(json.loads(done.stdout)[0], model.predict(**query))
    tables = [(tmp_path / name / "entity_table.safetensors").stat().st_size for name in ("saved", "again")]
    assert tables[0] == tables[1]


def test_a_link_that_the_graph_has_is_explained_without_itself(model):
    (best,) = model.predict(head="p41", relation="citizen of", top_k=1, include_known=True, paths=5)
    assert best["known"] and any("right 179 of 179 times" in reason["rule"] for reason in best["paths"])
    assert all(
        (t["head"], t["tail"]) != ("p41", best["id"]) for path in best["paths"] for t in path["triples"]
    )


def test_with_no_compiled_loops_an_addition_keeps_the_rules(country_graph, encoder, monkeypatch):
    model, town = model_of(country_graph, encoder), "t3"
    model.fast_kernels = PLAIN
    monkeypatch.delattr("modeling_iht.models.counts._count_rules")
    model.add_entities([{"id": "new", "name": "w1"}], [("new", "born in", town), ("new", "knows", "p1")])
    assert model.predict(head="new", relation="citizen of")[0]["id"] == "c3"
    (best,) = model.predict(head="p41", relation="citizen of", top_k=1, include_known=True, paths=5)
    assert any("right 179 of 179 times" in reason["rule"] for reason in best["paths"])


def test_counts_follow_a_table_that_is_set_and_those_of_another_version_are_not_read(
    country_graph, encoder, tmp_path, monkeypatch
):
    model = model_of(country_graph, encoder)
    model.save_pretrained(tmp_path)
    before = model.graph_counts().tables.vectors.rows
    model.set_entity_table(-model.entity_table())
    assert (model.graph_counts().tables.vectors.rows == -before).all()
    monkeypatch.setattr("modeling_iht.models.count_keeping.COUNTS_VERSION", -1)
    monkeypatch.delattr(Counts, "from_arrays")
    assert (AutoModel.from_pretrained(tmp_path).graph_counts().tables.vectors.rows == before).all()


def counts_of(triples, entities, relations):
    """With no text."""
    edges = EdgeIndex.from_triples(triples, entities, relations)
    texts = index_texts(None, range(entities), torch.zeros(entities, 4), None)
    return Counts.from_texts(edges, edges.runs(), 1.0, *texts, FAST)


def inquire(counts, queries):
    return Inquiry.of(counts, Lookout(counts.edges, queries, FAST).view(path_sweeps(0, 0)), slice(None))


def clues_of(inquiry):
    clues = inquiry.clues
    found = zip(clues.kinds.keys[clues.of_kind], clues.cells, clues.strengths.round(5), strict=True)
    return sorted(clue for clue in found if clue[2] > 0)


@settings(max_examples=25)
@given(small_graphs())
def test_a_hidden_triple_leaves_the_clues_and_degrees_of_a_graph_without_it(small_graph):
    triples, *sizes = small_graph
    if len(triples) < 2 or triples[0, 0] == triples[0, 2]:
        return
    whole, rest = counts_of(triples, *sizes), counts_of(triples[1:], *sizes)
    for row in range(2):
        query = Queries.from_triples(triples[:1])[row : row + 1]
        hidden, absent = inquire(whole, query), inquire(rest, query)
        assert clues_of(hidden) == clues_of(absent)
        assert (hidden.is_known == absent.is_known).all() and (
            hidden.gains.counts == absent.gains.counts
        ).all()


@settings(max_examples=25)
@given(small_graphs())
def test_a_small_graphs_shortlist_is_all_but_the_known_answers(small_graph):
    triples, entities, relations = small_graph
    sources, asked = np.divmod(np.arange(2 * relations * entities), 2 * relations)
    described = inquire(counts_of(*small_graph), Queries(sources, asked, np.full(len(asked), -1))).described()
    known = directed(triples)
    for source, relation, listed in zip(sources, asked, described.entities, strict=True):
        expected = [entity for entity in range(entities) if (source, relation, entity) not in known]
        assert sorted(listed[listed >= 0]) == expected
    assert all(np.isfinite(array).all() for array in described)


def test_a_larger_hub_gives_no_more_clues():
    def clues_around(leaves):
        others = np.arange(2, leaves)
        triples = np.r_[np.c_[others, 0 * others, 0 * others], np.c_[others, 0 * others + 1, others % 2]]
        inquiry = inquire(counts_of(triples, leaves, 2), Queries(*np.array([[0, 5], [1, 2], [-1, -1]])))
        assert inquiry.described().entities.shape == (2, SHORTLIST)
        return len(inquiry.clues.cells)

    assert clues_around(12_000) <= clues_around(3_000) < 3_000
