"""Each step from scores to a list, against brute force or a plain formula."""

from collections import Counter

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import expit, log_softmax
from toy import all_scores, directed, index_of, new_model, small_graphs

from modeling_iht.completion import answers as answering
from modeling_iht.completion.calibration import Calibration, fit_sharpness, reliability
from modeling_iht.completion.candidates import Candidates, choose, shortlist
from modeling_iht.completion.gaps import Gaps
from modeling_iht.evaluation.comparison import verdict
from modeling_iht.hierarchy.structure import Structure
from modeling_iht.models.edges import EdgeIndex, Queries
from modeling_iht.models.strings import Strings
from modeling_iht.models.vocabulary import COLUMNS, Vocabulary


def structure_of(triples, names, entities=60):
    labels = Strings.from_arrow(pa.chunked_array([names]))
    known = EdgeIndex.from_triples(np.array(triples), entities, len(names))
    return Structure(known, Vocabulary("relation", dict.fromkeys(COLUMNS, labels)))


def unanswered(sources, relations):
    return Queries(np.array(sources), np.array(relations), np.full(len(sources), -1))


@given(st.sets(st.tuples(st.integers(0, 7), st.integers(0, 1), st.integers(0, 7)), min_size=1, max_size=12))
@settings(max_examples=15)
def test_what_an_ontology_implies_is_ruled_out_as_by_closing_it(drawn):
    triples = {(head, relation, tail) for head, relation, tail in drawn if head < tail} | {(0, 0, 1)}
    closed = set(triples)
    for _ in range(3):  # is_a is 0 and part_of 1. A chain is part_of if any step is.
        closed |= {(a, max(r, s), d) for a, r, b in closed for c, s, d in closed if b == c}
    structure = structure_of(sorted(triples), ["is_a", "part of"])
    for head, relation, tail in np.ndindex(8, 2, 8):
        is_cycle = head == tail or (tail, relation, head) in closed
        assert structure.rules_out(head, relation, tail) == ((head, relation, tail) in closed or is_cycle)


def test_relations_are_told_by_their_edges_whatever_their_names():
    tree = [(child, child // 3) for child in range(1, 40)]
    cited = [(a, b) for a in range(40) for b in (a + 1, a + 2, a + 5)]
    ring = [(a, (a + 7) % 40) for a in range(40)]
    pairs = [
        tree,
        [pair[::-1] for pair in tree[:-1]],
        cited,
        ring + [pair[::-1] for pair in ring[:-1]],
        [(a, (a + 11) % 40) for a in range(40)],
    ]
    structure = structure_of([(h, r, t) for r, some in enumerate(pairs) for h, t in some], list("abcde"))
    assert structure.hierarchies == {0, 1}
    assert [structure.kind(r) for r in (0, 2, 3, 4)] == ["hierarchy, inverse of b", "", "symmetric", ""]
    assert structure.rules_out(13, 1, 39) and structure.rules_out(6, 3, 39)  # the two twins left out above
    assert structure.rules_out(39, 0, 4) and structure.rules_out(4, 0, 39)
    assert not structure.rules_out(39, 0, 12) and not structure.rules_out(0, 2, 3)


def test_parts_and_wholes_are_twins_except_among_classes():
    for names, are_twins in (
        (["part of", "has part", "near"], True),
        (["part of", "has part", "is a"], False),
    ):
        assert structure_of([(1, 0, 2), (3, 1, 4), (5, 2, 6)], names).rules_out(2, 1, 1) == are_twins


def test_twins_cannot_crowd_out_the_shortlist():
    structure = structure_of([(e, 0, e + 20) for e in range(20)], ["related"])
    twin_then_new = np.column_stack([np.arange(20), np.arange(40, 60)])
    scores = np.tile(np.log([0.9, 0.1]), (20, 1))
    found = answering.Answers(unanswered(range(20, 40), [0] * 20), twin_then_new, scores, scores)
    assert shortlist(found, structure.known, structure, size=5).asked.answers.tolist() == [40, 41, 42, 43, 44]


def test_a_list_closes_no_cycle_among_its_own_rows_and_no_hub_fills_it():
    structure = structure_of([(child, 0, child - 20) for child in range(30, 50)], ["skos:broader"])
    triples = np.array(
        [(1, 0, 2), (2, 0, 3), (3, 0, 1), (1, 0, 3), *((e, 0, 0) for e in range(4, 9)), (9, 0, 4)]
    )
    ranked = np.linspace(1, 0.1, len(triples))
    assert choose(triples, ranked, 10, structure.known, structure).tolist() == [0, 1, 4, 5, 6, 9]
    assert choose(triples, ranked, 10, structure.known, None, per_entity=9).tolist() == list(range(10))


@given(small_graphs())
def test_gaps_follow_their_formula_and_the_widest_are_the_widest(small_graph):
    triples, entities, relations = small_graph
    counts = Counter((source, relation) for source, relation, _ in directed(triples))
    has = [{r for r in range(2 * relations) if counts[e, r]} for e in range(entities)]

    def expected(entity, r):
        if n := counts[entity, r]:
            more, same = (1 + sum(counts[e, r] == k for e in range(entities)) for k in (n + 1, n))
            return n if n > 4 else (n + 1) * min(1, more / same)
        alike = [[e for e in range(entities) if trait in has[e]] for trait in has[entity]]
        ratios = [
            sum(counts[e, r] == 1 for e in some) / (1 + sum(r not in has[e] for e in some)) for some in alike
        ]
        with_only_it = sum(has[e] == {r} and counts[e, r] == 1 for e in range(entities))
        with_only_it += sum(r in own for own in has) / sum(map(len, has))
        return max(1e-4, np.mean(ratios or [with_only_it / (1 + has.count(set()))]))

    gaps, questions = Gaps(index_of(small_graph)), list(np.ndindex(entities, 2 * relations))
    wanted = [expected(*question) for question in questions]
    assert gaps.of(unanswered(*zip(*questions, strict=True))) == pytest.approx(wanted, rel=1e-5)
    assert sorted(gaps.of(gaps.widest(2, range(relations))[0])) == pytest.approx(
        sorted(wanted)[-2:], rel=1e-5
    )


def test_best_answers_and_the_shortlist_equal_brute_force(graph, encoder, monkeypatch):
    monkeypatch.setattr("modeling_iht.models.scoring.MOST_ENTITIES_PER_BLOCK", 25)
    monkeypatch.setattr(answering, "QUESTIONS_PER_BATCH", 100)
    model = new_model(graph, encoder, path_bonus=True, edge_profiles=True, context_layers=1, path_hops=2)
    questions = unanswered(*zip(*np.ndindex(60, 4), strict=True))
    scores = all_scores(model, questions).numpy()
    for source, relation, answer in directed(graph.train) | {(e, r, e) for e, r in np.ndindex(60, 4)}:
        scores[4 * source + relation, answer] = -np.inf
    found = answering.best_answers(model, questions, sharpness=0.5, depth=60)
    assert np.take_along_axis(scores, found.entities, 1)[:, :50] == pytest.approx(
        -np.sort(-scores)[:, :50], abs=1e-4
    )
    assert np.exp(found.log_shares) == pytest.approx(
        np.exp(-np.sort(-log_softmax(0.5 * scores, 1))), abs=1e-5
    )

    backing = (Gaps(model.graph.edges).of(questions)[:, None] * np.exp(log_softmax(0.5 * scores, 1))).reshape(
        60, 2, 2, 60
    )
    both = backing[:, :, 0] + backing[:, :, 1].transpose(2, 1, 0)
    listed = shortlist(found, model.graph.edges, None, size=40)
    assert sorted(both[tuple(listed.asked.triples().T)]) == pytest.approx(np.sort(both, None)[-40:], rel=1e-3)


def test_calibration_recovers_the_probabilities_that_made_the_labels():
    rng, count = np.random.default_rng(0), 20_000
    gaps, shares, zeros = rng.lognormal(size=count), rng.random(count), np.zeros(count, dtype=int)
    links = Candidates(
        Queries(np.arange(count), zeros, zeros + count), zeros, gaps, np.log(shares), zeros, zeros
    )
    truth = expit(-1 + 0.5 * np.log(gaps) + 2 * np.log(shares))
    true = EdgeIndex.from_triples(links.asked[rng.random(count) < truth].triples(), count + 1, 1)
    fitted = Calibration.fit(1.0, links, links, true, rate=0.05)
    for probabilities in (fitted.link_probabilities, fitted.answer_probabilities):
        assert np.abs(probabilities(links, 1) - truth).mean() < 0.01

    scores = rng.normal(size=(2000, 10))
    winners = (3 * scores + rng.gumbel(size=scores.shape)).argmax(1)
    asked = answering.Answers(
        unanswered(range(2000), zeros[:2000]), np.tile(np.arange(10), (2000, 1)), scores, scores
    )
    true = EdgeIndex.from_triples(np.column_stack([np.arange(2000), zeros[:2000], winners]), 2000, 1)
    assert fit_sharpness(asked, true) == pytest.approx(3, rel=0.1)


def test_calibration_error_and_its_floor():
    claimed = np.repeat(np.arange(10) / 10, 30)
    assert reliability(claimed, np.ones(300, dtype=bool))["error"] == pytest.approx(0.55)
    rng = np.random.default_rng(0)
    hits = (rng.random((2000, 10, 30)) < claimed.reshape(10, 30)).mean(2)
    by_chance = np.abs(hits - claimed[::30]).mean()
    assert reliability(claimed, claimed > 0.5)["error_by_chance"] == pytest.approx(by_chance, rel=0.03)


@pytest.mark.parametrize(
    ("leads", "expected"),
    [
        ([0] * 9, "no_better"),
        ([1, -1, 1, -1, 1, 0.5], "unclear"),
        ([1, 1], "unclear"),
        ([0.2, 0.3] * 4, "better"),
    ],
)
def test_a_lead_counts_only_past_two_standard_errors(leads, expected):
    assert verdict(np.array(leads)) == expected
