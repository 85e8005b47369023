"""The walk, its bonus and the edge profiles, each against brute force."""

from collections import Counter, defaultdict
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from toy import DEFAULT_MODEL, directed, index_of, new_model, random_graph, small_graphs, train_tiny
from transformers import AutoModel

from datasets_scripts import KnowledgeGraph
from modeling_iht import IHTConfig, TableCollator, evaluate_model
from modeling_iht.kernels.fast import FAST
from modeling_iht.models.edge_profile import EdgeProfile
from modeling_iht.models.edges import Queries
from modeling_iht.models.kernels import PLAIN
from modeling_iht.models.neighborhood import Lookout, path_sweeps, pick_neighbors
from modeling_iht.models.path_bonus import PathBonus
from modeling_iht.models.score_term import Candidates
from modeling_iht.models.walks import MAX_HOPS


def walked(seen, row):
    """{(relations, end): strength} of one query."""
    found = {}
    for (kind, pair, _), strength in zip(seen.paths, seen.strengths, strict=True):
        if seen.kinds[kind, 0] == row and strength:
            found[tuple(r for r in seen.kinds[kind, 2:].tolist() if r >= 0), int(seen.pairs[pair, 1])] = (
                strength
            )
    return found


@given(small_graphs())
def test_two_hops_equal_brute_force(graph):
    triples, queries = graph[0], Queries.from_triples(graph[0])[:6]
    seen = Lookout(index_of(graph), queries, PLAIN).walk(path_sweeps(2, 4096))
    for row, (source, asked) in enumerate(zip(queries.sources, queries.relations, strict=True)):
        edges = directed(np.delete(triples, row % len(triples), axis=0))
        expected = defaultdict(float, {((), source): 1.0})
        runs, onward = (
            Counter(e[:2] for e in edges),
            Counter(e[:2] for e in edges if e[2] != source),
        )
        for _, first, middle in (e for e in edges if e[0] == source != e[2]):
            if first != asked:
                expected[(first,), middle] += runs[source, first] ** -0.5
            for _, second, end in (e for e in edges if e[0] == middle and e[2] not in (source, middle)):
                expected[(first, second), end] += (runs[source, first] * onward[middle, second]) ** -0.5
        assert walked(seen, row) == pytest.approx(dict(expected))


@given(small_graphs(), st.sampled_from([16, 48, 4096]), st.booleans())
def test_a_query_sees_what_it_would_if_its_triple_had_never_been_there(graph, budget, hide_pair):
    """Also where the budget runs out, and in the compiled walk as in the plain one."""

    def look(lookout):
        neighbors = pick_neighbors(lookout.edges, lookout.queries.sources, lookout.hidden(), 3)
        return lookout.walk(path_sweeps(MAX_HOPS, budget)), neighbors.entities.tolist()

    triples, queries = graph[0], Queries.from_triples(graph[0])
    walk, neighbors = look(Lookout(index_of(graph), queries, FAST, np.full(len(queries), hide_pair)))
    for row in range(min(len(queries), 4)):
        head, _, tail = triple = triples[row % len(triples)]
        same_pair = (np.sort(triples[:, ::2]) == sorted([head, tail])).all(1)
        rest = index_of((triples[~(same_pair if hide_pair else (triples == triple).all(1))], *graph[1:]))
        query = replace(queries[row : row + 1], answers=np.array([-1]))
        expected_walk, expected_neighbors = look(Lookout(rest, query, PLAIN))
        assert walked(walk, row) == walked(expected_walk, 0) and neighbors[row] == expected_neighbors[0]


@given(
    small_graphs(),
    st.sampled_from([16, 4096]),
    st.integers(1, 4),
    st.integers(0, 4),
    st.sets(st.integers(0, 8)),
)
def test_a_walk_for_some_candidates_is_the_whole_walk_less_the_rest(graph, budget, hops, first, wanted):
    queries, wanted = Queries.from_triples(graph[0]), [entity for entity in wanted if entity < graph[1]]
    lookout, sweeps = Lookout(index_of(graph), queries, FAST), path_sweeps(hops, budget)
    whole, part = lookout.walk(sweeps), lookout.walk(sweeps, np.array(wanted, dtype=int), first)
    for row, ends in enumerate(zip(queries.sources, queries.answers, strict=True)):
        reached = whole.pairs[whole.pairs[:, 0] == row, 1].tolist()
        candidates = {*wanted, *ends, *reached[:first]}
        assert walked(part, row) == {
            path: s for path, s in walked(whole, row).items() if path[1] in candidates
        }
        assert part.pairs[part.pairs[:, 0] == row, 1].tolist() == [e for e in reached if e in candidates]


def test_several_threads_walk_as_one_does(monkeypatch):
    index, found = index_of((random_graph(40, 150, 0).train, 40, 3)), []
    for threads in (1, 3):
        monkeypatch.setattr(torch, "get_num_threads", lambda threads=threads: threads)
        found.append(Lookout(index, index[:], FAST).walk(path_sweeps(MAX_HOPS, 256))._asdict())
    np.testing.assert_equal(*found)


def test_a_walk_is_bounded_on_hubs_and_still_follows_a_hubs_short_runs():
    people = [(person, 0, 0) for person in range(2, 50_000)]
    friends = [(person, 2, person + step) for person in range(2, 2000) for step in range(1, 30)]
    index = index_of((np.array([*people, *friends, (0, 1, 1)]), 50_000, 4))
    query = Queries(np.array([500]), np.array([6]), np.array([-1]))
    sweeps = path_sweeps(MAX_HOPS, 1024)
    found = walked(Lookout(index, query, FAST).walk(sweeps), 0)
    assert ((0, 2), 1) in found and len(found) <= sweeps[:, 4].sum()


def test_the_fused_sums_and_their_gradients_equal_the_plain_ones(encoder):
    model = new_model(random_graph(40, 200, 0), encoder, **DEFAULT_MODEL)
    batch, results = TableCollator(model, 10)(model.graph.edges[::7]), []
    for kernels in (PLAIN, FAST):
        output = model(**batch, kernels=kernels)
        results.append([output.logits, *torch.autograd.grad(output.loss, list(model.bonus.parameters()))])
    torch.testing.assert_close(*results, rtol=1e-4, atol=1e-4)
    assert all(gradient.any() for gradient in results[1][1:])


def test_the_bonus_has_weights_in_proportion_to_the_relations():
    few, more, most = (
        sum(w.numel() for w in PathBonus(IHTConfig(num_relations=count), 32).parameters())
        for count in (10, 20, 30)
    )
    assert most - more == more - few


@given(small_graphs(), st.booleans())
def test_both_ends_profiles_are_what_they_would_be_without_the_hidden_edges(graph, hide_pair):
    triples, index, queries = graph[0], index_of(graph), Queries.from_triples(graph[0])
    view = Lookout(index, queries, PLAIN, np.full(len(queries), hide_pair)).view(path_sweeps(0, 0))
    counted, everyone = SimpleNamespace(runs=index.runs()), np.arange(graph[1])
    own = {name: torch.from_numpy(a) for name, a in EdgeProfile.candidate_features(counted, everyone).items()}
    profiles = torch.nn.functional.embedding_bag(
        own["ids"], torch.eye(4 * graph[2]), own["starts"], mode="sum", per_sample_weights=own["values"]
    )
    as_seen = np.tile(profiles.numpy(), (len(queries), 1)).reshape(-1, 2 * graph[2], 2)
    changes = EdgeProfile.query_features(counted, view, Candidates(graph[1]))
    np.add.at(as_seen, (changes["positions"], changes["relations"]), changes["values"])
    ends = np.r_[queries.answers, queries.sources]
    found = as_seen.reshape(len(queries), graph[1], -1)[np.arange(len(ends)) % len(queries), ends]
    for row, (source, answer) in enumerate(zip(np.roll(ends, len(queries)), ends, strict=True)):
        rest = directed(np.delete(triples, row % len(triples), axis=0))
        counts = Counter(r for s, r, t in rest if s == answer and not (hide_pair and t == source))
        expected = [
            value for r in range(2 * graph[2]) for value in (int(r in counts), np.log(counts[r] or 1))
        ]
        assert found[row].tolist() == pytest.approx(expected, abs=1e-6)


def test_negatives_have_empty_profiles_as_often_as_candidates_do(encoder):
    model = new_model(random_graph(3000, 1500, held_out=500), encoder, **DEFAULT_MODEL)
    starts = TableCollator(model, 600)(model.graph.edges[:2])["terms"]["profile"]["candidates"]["starts"]
    without_edges = 1 - len(model.graph.trained_entities) / len(model.graph.entities)
    assert (starts.diff()[:600] == 0).float().mean() == pytest.approx(without_edges, abs=0.06) != 0


def test_where_every_entity_has_edges_negatives_are_empty_as_often_as_answers(encoder):
    ring = [(f"hub{i}", "next", f"hub{(i + 1) % 1000}") for i in range(1000)]
    leaves = [(f"leaf{i}", "under", f"hub{i}") for i in range(1000)]
    model = new_model(KnowledgeGraph.from_triples(ring + leaves), encoder, **DEFAULT_MODEL)
    starts = TableCollator(model, 600)(model.graph.edges[:2])["terms"]["profile"]["candidates"]["starts"]
    assert (starts.diff()[:600] == 0).float().mean() == pytest.approx(1000 / 4000, abs=0.06)


def test_a_model_in_16_bits_takes_a_batch(checkpoint):
    model = AutoModel.from_pretrained(checkpoint, dtype=torch.bfloat16)
    assert model(**TableCollator(model)(model.graph.edges[:9])).loss.isfinite()


@pytest.fixture(scope="module")
def dynasties():
    """Only a path of three hops tells whose great-grandparent is whose: every text is the same."""
    lines = [[f"{line}.{generation}" for generation in range(4)] for line in range(60)]
    parents = [(line[at], "parent", line[at + 1]) for line in lines for at in range(3)]
    greats = [(line[0], "great_grandparent", line[3]) for line in lines]
    names = {person: "w1" for line in lines for person in line}
    return KnowledgeGraph.from_triples(parents + greats[20:], greats[:10], greats[10:20], names)


@pytest.fixture(scope="module")
def by_hops(dynasties, encoder, tmp_path_factory):
    folder = tmp_path_factory.mktemp("paths")
    for hops in (2, 3):
        train_tiny(
            dynasties, encoder, folder / str(hops), {"path_hops": hops, "stages": "table"}, max_steps=80
        )
    return folder


def test_a_rule_of_three_hops_is_learned_only_with_three_hops(dynasties, by_hops):
    two, three = (
        evaluate_model(AutoModel.from_pretrained(by_hops / hops), dynasties)["mrr"] for hops in "23"
    )
    assert two < 0.3 and three == 1


def test_predict_names_the_paths_whose_weights_make_up_the_bonus(dynasties, by_hops, iht):
    model, query = AutoModel.from_pretrained(by_hops / "3"), {"tail": "12.3", "relation": "great_grandparent"}
    best, *others = model.predict(**query, include_known=True, paths=5)
    (path,) = best["paths"]
    steps = [(step["head"], step["relation"], step["tail"]) for step in path["triples"]]
    assert best["id"] == "12.0" and steps == [(f"12.{at}", "parent", f"12.{at + 1}") for at in (2, 1, 0)]
    assert not any(row["paths"] for row in others if not row["id"].startswith("12."))
    model.bonus = None
    without = {row["id"]: row["score"] for row in model.predict(**query, top_k=999, include_known=True)}
    assert best["score"] - without["12.0"] == pytest.approx(path["weight"], abs=1e-4)
    printed = iht(
        "predict",
        by_hops / "3",
        "--tail",
        "12.3",
        "--relation",
        "great_grandparent",
        "--paths",
        1,
        "--include_known",
    ).out
    assert f"+{path['weight']:.2f}" in printed and "by (w1, parent, w1), (w1, parent, w1)" in printed


def test_evidence_is_training_triples_and_never_the_link_itself(encoder):
    graph = random_graph(entities=15, triples=90, held_out=10)
    model, ids = new_model(graph, encoder, **DEFAULT_MODEL), graph.entities["id"].to_pylist()
    train = {(ids[h], f"r{r}", ids[t]) for h, r, t in graph.train.tolist()}
    lengths = set()
    for head in ids[:5]:
        for row in model.predict(head=head, relation="r0", top_k=15, include_known=True, paths=50):
            for path in row["paths"]:
                steps = [(step["head"], step["relation"], step["tail"]) for step in path["triples"]]
                assert set(steps) <= train - {(head, "r0", row["id"])} and path["weight"] > 0
                assert head in steps[0] and row["id"] in steps[-1]
                lengths.add(len(steps))
    assert lengths >= {2, 3, 4}
