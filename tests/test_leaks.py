"""One test for each way in which an answer could reach the model."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from toy import (
    DEFAULT_MODEL,
    all_scores,
    directed,
    entities_in,
    index_of,
    new_model,
    random_graph,
    same_weights,
    small_graphs,
    train_tiny,
    training_mrr,
)
from transformers import AutoModel

from datasets_scripts import KnowledgeGraph
from modeling_iht import ClusterSampler, EncodeOnceCollator, IHTCollator, TableCollator, evaluate_model
from modeling_iht.models.edges import Queries
from modeling_iht.models.kernels import PLAIN
from modeling_iht.models.model_graph import ModelGraph
from modeling_iht.models.neighborhood import Lookout, pick_neighbors

COLLATORS = ["paper", "table", "encode_once"]


def batches(model, kind, count=5):
    """Batches, each with the entities of its rows and of its columns."""
    torch.manual_seed(0)
    graph = model.graph
    sampler = ClusterSampler(graph.edges, graph.trained_entities, 24, 6, seed=0)
    for _ in range(count):
        if kind == "encode_once":
            batch = EncodeOnceCollator(model)(sampler.draw())
        else:
            batch = (TableCollator if kind == "table" else IHTCollator)(model, 20)(graph.edges[:])
        yield batch, *entities_in(model, batch)


def queries_in(batch, entities, columns):
    """(source, relation, answer), the edges that it sees as neighbours, and its paths' first edges."""
    counted = batch["terms"]["bonus"]["queries"]
    paths, kinds, pair_rows = (counted[name].numpy() for name in ("paths", "kinds", "rows"))
    ends = columns.ravel()[counted["positions"]]
    firsts = paths[(kinds[paths[:, 0], 2] >= 0) & (kinds[paths[:, 0], 3] < 0)]
    for row, (source, *neighbors) in enumerate(batch["context_rows"].tolist()):
        relations = batch["neighbor_relations"][row].tolist()
        seen = {
            (entities[source], r, entities[n]) for r, n in zip(relations, neighbors, strict=True) if n >= 0
        }
        own = firsts[pair_rows[firsts[:, 1]] == row]
        walked = {(entities[source], kinds[kind, 2], ends[pair]) for kind, pair, _ in own}
        yield (
            (entities[source], int(batch["relations"][row]), columns[row, batch["labels"][row]]),
            seen,
            walked,
        )


@given(small_graphs(), st.integers(1, 70), st.booleans())
def test_a_query_picks_from_all_its_sources_edges_but_its_own_triple(graph, count, at_random):
    triples, queries = graph[0], Queries.from_triples(graph[0])
    salts = np.arange(len(queries)) if at_random else None
    index = index_of(graph)
    seen = pick_neighbors(index, queries.sources, Lookout(index, queries, PLAIN).hidden(), count, salts)
    for row, source in enumerate(queries.sources):
        others = directed(np.delete(triples, row % len(triples), axis=0))
        allowed = {edge[1:] for edge in others if edge[0] == source}
        picked = set(zip(seen.relations[row], seen.entities[row], strict=True)) - {(-1, -1)}
        assert picked <= allowed and len(picked) == min(count, len(allowed))


@pytest.mark.parametrize("kind", COLLATORS)
def test_batches_show_training_edges_only_and_mask_exactly_the_training_answers(encoder, kind):
    graph = random_graph(entities=30, triples=300, held_out=80)
    model, train = new_model(graph, encoder, **DEFAULT_MODEL), directed(graph.train)
    model.graph = replace(model.graph, pair_keep_rate=1.0)
    held_out_negatives, held_out = 0, directed(graph.validation) | directed(graph.test)
    for batch, entities, columns in batches(model, kind, count=2):
        counts = model(**batch).logits.isfinite().numpy()
        for row, (query, seen, walked) in enumerate(queries_in(batch, entities, columns)):
            source, relation, answer = query
            assert query in train and seen | walked <= train - {query, (answer, relation ^ 1, source)}
            negatives = {entity for entity in columns[row] if (source, relation, entity) not in train}
            assert sorted(columns[row, counts[row]]) == sorted({answer, *negatives})
            held_out_negatives += sum((source, relation, entity) in held_out for entity in negatives)
    assert held_out_negatives > 0


@pytest.mark.parametrize("kind", COLLATORS)
@pytest.mark.parametrize("linked_in_validation", [0, 3, 10])
def test_twins_are_seen_in_training_as_often_as_in_validation(encoder, kind, linked_in_validation):
    twins = [(f"w{2 * i + a}", "near", f"w{2 * i + 1 - a}") for i in range(40) for a in (0, 1)]
    validation = [
        (f"w{2 * i}", "other", f"w{2 * i + (1 if i < linked_in_validation else 2)}") for i in range(10)
    ]
    model = new_model(KnowledgeGraph.from_triples(twins, validation), encoder, **DEFAULT_MODEL)
    shown = [
        [any(edge[2] == query[2] for edge in edges) for edges in seen]
        for batch in batches(model, kind, count=20)
        for query, *seen in queries_in(*batch)
    ]
    assert np.mean(shown, axis=0) == pytest.approx([linked_in_validation / 10] * 2, abs=0.05)


def test_inference_has_no_held_out_context_and_hides_a_triple_that_training_also_has(graph, encoder):
    def scores(graph, queries):
        return all_scores(new_model(graph, encoder, **DEFAULT_MODEL), queries)

    queries = Queries.from_triples(graph.test[:1])
    expected = scores(graph, queries)
    assert torch.equal(
        scores(replace(graph, validation=graph.test[:0], test=graph.test[:0]), queries), expected
    )
    also_trained = scores(replace(graph, train=np.r_[graph.train, graph.test[:1]]), queries)
    torch.testing.assert_close(also_trained, expected)


def test_test_triples_cannot_touch_the_weights_or_their_validation(encoder, tmp_path):
    graph = random_graph(entities=30, triples=400, held_out=100)
    other = replace(graph, test=graph.test[:3])
    records = [
        train_tiny(g, encoder, tmp_path / name, max_steps=30) for g, name in ((graph, "a"), (other, "b"))
    ]
    assert same_weights(tmp_path / "a", tmp_path / "b")
    assert [entry["mr"] for entry in records[0]["history"]] == [
        entry["mr"] for entry in records[1]["history"]
    ]
    # Evaluation does filter by them.
    model = AutoModel.from_pretrained(tmp_path / "a")
    assert evaluate_model(model, graph, "validation")["mr"] < records[0]["validation"]["mr"]


def test_train_fraction_cuts_context_and_masks_but_not_the_filter(encoder, tmp_path):
    graph = random_graph(entities=30, triples=400, held_out=30)
    models = []
    for name, seed in (("a", 0), ("b", 0), ("c", 1)):
        train_tiny(graph, encoder, tmp_path / name, max_steps=0, train_fraction=0.25, seed=seed)
        models.append(AutoModel.from_pretrained(tmp_path / name))
    kept, again, other = (directed(model.graph.edges[:].triples()) for model in models)
    assert kept == again != other
    assert kept < directed(graph.train) and len(kept) == 2 * round(len(graph.train) / 4)

    model = models[0]
    for batch, entities, columns in batches(model, "paper"):
        counts = model(**batch).logits.isfinite().numpy()
        for row, (query, seen, walked) in enumerate(queries_in(batch, entities, columns)):
            masked = set(columns[row]) - set(columns[row, counts[row]])
            assert {query, *seen, *walked, *((*query[:2], entity) for entity in masked)} <= kept

    model.set_encodings(torch.zeros_like(model.entity_table()))  # all tie, so a rank counts the unfiltered
    model.bonus = model.profile = None
    everything = directed(np.concatenate(list(graph.splits.values())))
    unfiltered = [31 - sum(edge[:2] == query[:2] for edge in everything) for query in directed(graph.test)]
    assert evaluate_model(model, graph)["mr"] == pytest.approx(np.mean(unfiltered))


def inductive_graph(new_name):
    train = [(f"w{i}", "next", f"w{(i + step) % 40}") for i in range(40) for step in (1, 2)]
    validation, test = ([(f"{split}{i}", "next", f"w{i}") for i in range(5)] for split in "vt")
    return KnowledgeGraph.from_triples(
        train, validation, test, {f"t{i}": f"{new_name} {i}" for i in range(5)}
    )


@pytest.mark.parametrize("kind", COLLATORS)
def test_no_held_out_entity_is_in_any_batch(encoder, kind):
    graph = inductive_graph("w200")
    model = new_model(ModelGraph.from_knowledge_graph(graph), encoder, **DEFAULT_MODEL)
    used = {entity for _, entities, _ in batches(model, kind, count=20) for entity in entities}
    assert used == set(graph.train[:, 0].tolist())


def test_an_inductive_graph_gets_iht_e_and_its_held_out_text_is_never_trained_on(encoder, tmp_path):
    for name in ("w200", "w201"):
        record = train_tiny(inductive_graph(name), encoder, tmp_path / name, {"keep": "last"}, max_steps=12)
        assert record["settings"]["num_neighbors"] == 0
    assert same_weights(tmp_path / "w200", tmp_path / "w201")


def test_random_edges_and_random_text_score_at_chance(encoder, tmp_path):
    graph = random_graph(entities=100, triples=1200, held_out=300)
    settings = {"learning_rate": 5e-3, "random_init": True, "keep": "last", "batch_entities": 100}
    train_tiny(graph, encoder, tmp_path, settings | {"path_edges": 256}, max_steps=300)
    model = AutoModel.from_pretrained(tmp_path)
    reciprocals = 1 / np.arange(1, 97)  # about four of the 100 entities are filtered out
    margin = 4 * reciprocals.std() / np.sqrt(600)
    assert evaluate_model(model, graph)["mrr"] == pytest.approx(reciprocals.mean(), abs=margin)
    # It did learn: the same measure is far above chance on the triples that it was trained on.
    assert training_mrr(model) > reciprocals.mean() + 3 * margin
