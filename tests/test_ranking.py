import evaluate
import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.utils._python_dispatch import TorchDispatchMode
from toy import DEFAULT_MODEL, directed, index_of, new_model, small_graphs
from transformers import AutoModel

from datasets_scripts import KnowledgeGraph
from modeling_iht import IHTError, LinkPredictionMetric, evaluate_model
from modeling_iht.evaluation import metric
from modeling_iht.evaluation.ranking import ModelScorer, Scorer, filtered_ranks
from modeling_iht.models.edges import EdgeIndex, Queries
from modeling_iht.models.scoring import EncodedQueries


class Lookup(Scorer):
    """Scores and bonuses from [source, directed relation, entity] arrays."""

    def __init__(self, scores, bonus=None):
        self.scores = torch.as_tensor(scores).float()
        self.bonus = torch.zeros_like(self.scores) if bonus is None else torch.as_tensor(bonus).float()

    def encode(self, queries):
        key = queries.sources, queries.relations
        return EncodedQueries(self.scores[key], self.bonus[key].to_sparse())

    def score(self, vectors, entities):
        return vectors[:, entities].clone()


def rank_by_sorting(scores, answer, others):
    candidates = [entity for entity in scores if entity == answer or entity not in others]
    return sorted(candidates, key=lambda entity: (-scores[entity], entity == answer)).index(answer) + 1


@given(small_graphs(), st.integers(1, 12), st.integers(1, 12), st.integers(0, 99), st.booleans())
def test_ranks_equal_brute_force_with_ties(graph, batch_size, block_size, seed, among_some):
    triples, entities, relations = graph
    scores, bonus = np.random.default_rng(seed).integers(3, size=(2, entities, 2 * relations, entities))
    queries, edges = Queries.from_triples(triples[::2]), directed(triples)
    some = np.unique(np.random.default_rng(seed).integers(entities, size=4)) if among_some else None
    candidates = range(entities) if some is None else some
    expected = [
        rank_by_sorting(
            {e: (scores + bonus)[s, r, e] for e in [*candidates, a]},
            a,
            {e[2] for e in edges if e[:2] == (s, r)},
        )
        for s, r, a in zip(queries.sources, queries.relations, queries.answers, strict=True)
    ]
    known = [index_of((part, entities, relations)) for part in (triples[::3], triples[1::3], triples[2::3])]
    ranks = filtered_ranks(Lookup(scores, bonus), queries, known, batch_size, block_size, some)
    assert ranks.tolist() == expected


def test_a_constant_model_ranks_last_and_nan_is_an_error():
    triples = np.array([[0, 0, 1]])
    queries, known = Queries.from_triples(triples), [EdgeIndex.from_triples(triples, 7, 1)]
    scores = np.zeros((7, 2, 7))
    assert filtered_ranks(Lookup(scores), queries, known).tolist() == [7, 7]
    for entity in (1, 5):  # the answer, and another candidate
        damaged = scores.copy()
        damaged[0, 0, entity] = np.nan
        with pytest.raises(IHTError, match="NaN"):
            filtered_ranks(Lookup(damaged), queries, known, block_size=3)


@pytest.mark.parametrize("block_size", [7, 33, 4096])
def test_entities_with_one_text_tie_exactly_in_real_arithmetic(encoder, block_size):
    ids = [f"e{number}" for number in range(150)]
    chain = [(head, "next", tail) for head, tail in zip(ids[::2], ids[1::2], strict=True)]
    graph = KnowledgeGraph.from_triples(chain, names=dict.fromkeys(ids, "w1 w2"))
    model = new_model(graph, encoder)
    ranks = filtered_ranks(
        ModelScorer(model), Queries.from_triples(graph.train), [model.graph.edges], 5, block_size
    )
    assert set(ranks) == {150}


def test_no_tensor_grows_with_the_number_of_queries(graph, encoder):
    class LargestTensor(TorchDispatchMode):
        size = 0

        def __torch_dispatch__(self, function, types, args=(), kwargs=None):
            result = function(*args, **kwargs or {})
            self.size = max(self.size, result.numel() if isinstance(result, torch.Tensor) else 0)
            return result

    model = new_model(graph, encoder, **DEFAULT_MODEL)
    scorer, sizes = ModelScorer(model), []
    for repeats in (1, 30):
        with LargestTensor() as largest:
            queries = Queries.from_triples(np.tile(graph.test, (repeats, 1)))
            filtered_ranks(scorer, queries, [model.graph.edges], batch_size=10)
        sizes.append(largest.size)
    assert sizes[0] == sizes[1] > 0


def test_evaluation_agrees_with_ranks_read_off_predict(checkpoint, graph):
    model = AutoModel.from_pretrained(checkpoint)
    entities, relations = graph.entities["id"].to_pylist(), graph.relations["id"].to_pylist()
    trained_pairs = {frozenset((h, t)) for h, _, t in graph.train.tolist()}
    rows = []
    for h, r, t in graph.test.tolist():
        for end, given_end, answer in (
            ("tail", {"head": entities[h]}, t),
            ("head", {"tail": entities[t]}, h),
        ):
            found = model.predict(**given_end, relation=relations[r], top_k=999, include_known=True)
            scores, known = {f["id"]: f["score"] for f in found}, {f["id"] for f in found if f["known"]}
            rank = rank_by_sorting(scores, entities[answer], known)
            rows.append((rank, end, relations[r], frozenset((h, t)) in trained_pairs))
    ranks, ends, asked, linked = map(np.array, zip(*rows, strict=True))

    result = evaluate_model(model, graph)
    for metrics, chosen in [
        (result, ranks),
        (result["by_direction"]["head"], ranks[ends == "head"]),
        (result["by_pair"]["linked_in_training"], ranks[linked]),
        (result["by_pair"]["not_linked_in_training"], ranks[~linked]),
        (result["by_relation"]["married_to"], ranks[asked == "married_to"]),
        (
            result["by_relation"]["child_of"]["by_direction"]["tail"],
            ranks[(asked == "child_of") & (ends == "tail")],
        ),
    ]:
        assert metrics["queries"] == len(chosen)
        assert (metrics["mrr"], metrics["mr"]) == pytest.approx((np.mean(1 / chosen), np.mean(chosen)))
        assert [metrics[f"hits_at_{k}"] for k in (1, 3, 10)] == [np.mean(chosen <= k) for k in (1, 3, 10)]


def test_baselines_on_a_graph_worked_out_by_hand(encoder):
    names = {"a": "red apple", "b": "green apple", "c": "stone", "d": "river", "e": "sky", "f": "fruit"}
    train = [
        ("c", "near", "d"),
        ("d", "near", "c"),
        ("e", "near", "c"),
    ]  # symmetric: two of three are mirrored
    train += [("b", "is", "f"), ("c", "is", "f"), ("d", "is", "e")]
    graph = KnowledgeGraph.from_triples(
        train, [("a", "is", "f")], [("c", "near", "e"), ("a", "is", "b")], names
    )
    model = new_model(graph, encoder)

    def rank(baseline, split, relation, end):
        result = evaluate_model(model, graph, split)["baselines"][baseline]
        return result["by_relation"][relation]["by_direction"][end]["mr"]

    assert rank("frequent_answers", "validation", "is", "tail") == 1  # f, twice in training
    assert rank("frequent_answers", "validation", "is", "head") == 4  # a: after d, tied with e and f
    assert rank("text_similarity", "test", "near", "tail") == 1  # copied from (e, near, c)
    assert rank("text_similarity", "test", "is", "tail") == 1  # "apple", with the source ruled out
    assert rank("text_similarity", "validation", "is", "tail") == 4  # f: tied with c, d and e


@pytest.mark.parametrize("load", [LinkPredictionMetric, lambda: evaluate.load(metric.__file__)])
def test_the_evaluate_metric(load):
    scorer = load()
    scorer.add(prediction=[0.1, 0.9, 0.5], reference=2)  # rank 2
    scorer.add_batch(predictions=torch.tensor([[0.1, 0.9, 0.5]]), references=[2], known=[[1]])  # rank 1
    result = scorer.compute(predictions=[[1.0, 1.0, 1.0, 1.0]], references=[0])  # rank 4
    expected = {
        "mrr": 1.75 / 3,
        "mr": 7 / 3,
        "hits_at_1": 1 / 3,
        "hits_at_3": 2 / 3,
        "hits_at_10": 1,
        "queries": 3,
    }
    assert result == pytest.approx(expected)
    with pytest.raises(IHTError, match="NaN"):
        scorer.compute(predictions=[[float("nan"), 0.0]], references=[0])
