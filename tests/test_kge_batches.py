"""What the embedding models' batches hold, and what they must not."""

from collections import Counter

import numpy as np
import pytest
import torch
from toy import directed, kge_model, random_graph

from modeling_iht import ClusterSampler, PretrainKGECollator
from modeling_iht.batches.kge_collators import SubgraphCollator
from modeling_iht.batches.samplers import TripleSampler
from modeling_iht.models.edges import Queries
from modeling_iht.ranks import ALONE
from modeling_iht.recipes.kge_recipe import KGERecipe
from modeling_iht.recipes.kge_stages import build_stages


@pytest.mark.parametrize("shared", [True, False])
def test_negatives_are_trained_entities_masked_by_training_triples_alone(shared):
    graph = random_graph(entities=40, triples=130, held_out=40, relations=1)
    model, queries, known = kge_model(graph), Queries.from_triples(graph.train), directed(graph.train)
    batch = PretrainKGECollator(model, 60, shared)(queries)
    columns = (batch["entity_rows"].expand(len(queries), -1) if shared else batch["candidates"]).numpy()
    assert set(columns.ravel()) == set(graph.train[:, ::2].ravel()) != set(range(graph.num_entities))
    assert columns[range(len(queries)), batch["labels"]].tolist() == queries.answers.tolist()
    masked = np.array(
        [
            [(s, r, c) in known for c in row]
            for s, r, row in zip(queries.sources, queries.relations, columns, strict=True)
        ]
    )
    masked[range(len(queries)), batch["labels"]] = False
    assert np.array_equal(batch["log_weights"].isinf(), masked)


@pytest.mark.parametrize("shared", [True, False])
def test_sampled_negatives_estimate_the_sum_over_all_entities(shared):
    graph = random_graph(entities=60, triples=150, held_out=0)
    model = kge_model(graph, loss="softmax", scorer="distmult")
    rng, asked = np.random.default_rng(0), Queries.from_triples(graph.train[:1])
    whole = model(**PretrainKGECollator(model, 60)(asked)).logits[0].exp().sum().item()
    collate, sums = PretrainKGECollator(model, 5, shared), []
    for _ in range(300):
        queries = Queries.from_triples(graph.train[np.r_[0, rng.choice(len(graph.train), 8)]])
        sums.append(model(**collate(queries)).logits[0].exp().sum().item())
    assert np.mean(sums) == pytest.approx(whole, rel=0.08)


def test_a_triples_weight_falls_with_the_answers_of_its_two_queries(graph):
    model = kge_model(graph, loss="softplus")
    counts = Counter((source, relation) for source, relation, _ in directed(graph.train))
    weights = [
        (counts[h, 2 * r] + 3 + counts[t, 2 * r + 1] + 3) ** -0.5 for h, r, t in graph.train.tolist()
    ] * 2
    batch = PretrainKGECollator(model, frequency_weights=True)(Queries.from_triples(graph.train))
    assert batch["query_weights"].tolist() == pytest.approx(weights / np.mean(weights))
    batch["query_weights"] = torch.eye(len(weights))[0] * len(weights)
    first = {name: value if name == "entity_rows" else value[:1] for name, value in batch.items()}
    assert model(**batch).loss.item() == pytest.approx(model(**first | {"query_weights": None}).loss.item())


@pytest.mark.parametrize("shared", [True, False])
@pytest.mark.parametrize("reciprocal", [True, False])
def test_tokens_encodings_and_fresh_tables_give_one_loss(encoder, shared, reciprocal):
    graph = random_graph(entities=40, triples=100, held_out=5, relations=9)
    model = kge_model(graph, encoder, scorer="complex", reciprocal=reciprocal, vector_range=1.0, dropout=0.0)
    model.initialize_tables()
    logits = []
    for read in ("tables", "tokens", "encodings"):
        torch.manual_seed(0)
        logits.append(
            model(**PretrainKGECollator(model, 4, shared, read)(Queries.from_triples(graph.train[:3]))).logits
        )
    torch.testing.assert_close(logits[1:], logits[:1] * 2)


def test_a_subgraphs_batch_scores_its_own_edges(graph, encoder):
    model = kge_model(graph, encoder, dropout=0.0, vector_range=1.0)
    model.initialize_tables()
    subgraph = ClusterSampler(model.graph.edges, model.graph.trained_entities, 16, 4, seed=0).draw()
    batch = SubgraphCollator(model)(subgraph)
    heads, relations, tails = subgraph.asked.T
    table = model.entity_table()[subgraph.entities]
    expected = -(table[heads] + model.relations.weight[relations] - table[tails]).abs().sum(1)
    torch.testing.assert_close(
        model(**batch).logits.gather(1, batch["labels"][:, None])[:, 0], expected.repeat(2)
    )


def test_an_epoch_asks_every_triple_once_each_way(graph):
    sampler = TripleSampler(kge_model(graph).graph.edges, batch_size=8, seed=0)
    batches = [sampler.draw() for _ in range(len(graph.train) // 4)]
    asked = [
        edge for batch in batches for edge in zip(batch.sources, batch.relations, batch.answers, strict=True)
    ]
    assert sorted(asked) == sorted(directed(graph.train))


def test_without_the_mask_every_shared_entity_competes(graph):
    model, queries = kge_model(graph), Queries.from_triples(graph.train)
    masked, unmasked = (
        PretrainKGECollator(model, mask_known=mask)(queries)["log_weights"] for mask in (True, False)
    )
    assert masked.isinf().any() and not unmasked.any()


def test_the_source_is_spared_under_a_symmetric_relation_alone(graph):
    model, queries = kge_model(graph), Queries.from_triples(graph.train)
    batch = PretrainKGECollator(model, spare_source=True)(queries)
    is_spared = batch["log_weights"][range(len(queries)), batch["sources"]].isinf()
    assert is_spared.tolist() == [
        model.graph.relations.ids[r // 2] == "married_to" for r in queries.relations
    ]


def test_the_table_stage_holds_an_entity_to_its_text_by_how_few_edges_it_has(graph, encoder):
    model = kge_model(graph, encoder, vector_range=1.0)
    model.initialize_tables()
    (stage,) = build_stages(
        KGERecipe(stages="table", anchor_edges=3), model, graph.validation, seed=0, ranks=ALONE
    )
    batch = stage.feed.make_collator()(Queries.from_triples(graph.train[:1]))
    head = graph.train[0, 0]
    share = 3 / (3 + (graph.train[:, ::2] == head).sum())
    torch.testing.assert_close(
        model.anchors[batch["anchor_rows"][0]], float(share) * model.entity_table()[head]
    )
