"""Chance as a baseline."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from toy import kge_model, random_graph, train_kge

from modeling_iht import evaluate_model, suggest, write_outputs
from modeling_iht.evaluation.comparison import compare_with_baselines


def every_possible_rank(graph, split, filtered_by):
    """For each query, the ranks that its answer could get."""
    known = {tuple(triple) for name in filtered_by for triple in graph.splits[name].tolist()}
    candidates = graph.candidates(split)
    candidates = range(graph.num_entities) if candidates is None else candidates.tolist()
    ranks = []
    for head, relation, tail in graph.splits[split].tolist():
        for rivals in ([(head, relation, e) for e in candidates], [(e, relation, tail) for e in candidates]):
            ranks.append(np.arange(1, 2 + len(set(rivals) - known)))
    return ranks


@pytest.mark.parametrize("rule", ["all", "own_split"])
def test_chance_is_the_mean_over_every_rank_that_an_answer_could_get(rule):
    graph = replace(random_graph(25, 400, 9), candidate_rule=rule)
    ranks = every_possible_rank(graph, "test", graph.splits)
    chance = evaluate_model(kge_model(graph), graph)["baselines"]["chance"]
    for figures, chosen in ((chance, ranks), (chance["by_direction"]["head"], ranks[1::2])):
        assert figures["mrr"] == pytest.approx(np.mean([np.mean(1 / each) for each in chosen]))
        assert figures["mr"] == pytest.approx(np.mean([np.mean(each) for each in chosen]))
        for k in (1, 3, 10):
            assert figures[f"hits_at_{k}"] == pytest.approx(np.mean([np.mean(each <= k) for each in chosen]))


def test_the_card_and_the_command_give_chance(tmp_path, iht):
    graph = random_graph(25, 400, 9)
    train_kge(graph, "none", tmp_path / "model", max_steps=3)
    ranks = every_possible_rank(graph, "validation", ("train", "validation"))
    expected = np.mean([np.mean(1 / each) for each in ranks])
    card = (tmp_path / "model" / "README.md").read_text(encoding="utf-8")
    assert f"would give an MRR of {expected:.3g}." in card
    graph.save(tmp_path / "data")
    assert "baseline: chance" in iht("evaluate", tmp_path / "model", "--dataset", tmp_path / "data").out


def test_untrained_models_on_random_edges_do_not_beat_the_baselines(tmp_path):
    # With many relations and no shared words, both rules tie nearly everything, and so fall below chance.
    graph = random_graph(150, 900, 300, relations=150)
    graph = graph.with_text(entities={"name": {f"e{number}": f"e{number}" for number in range(150)}})
    model, verdicts = kge_model(graph, scorer="distmult"), []
    for _ in range(10):
        torch.nn.init.normal_(model.entities.weight)
        overall = compare_with_baselines(model, graph.test)["overall"]
        assert overall["mrr"] > max(overall["baselines"][r] for r in ("frequent_answers", "text_similarity"))
        verdicts.append(overall["verdict"])
    assert set(verdicts) == {"no_better", "unclear"}

    found = suggest(model, top_k=3, max_questions=50)
    write_outputs(model, found, tmp_path / "a.csv", tmp_path / "a.html")
    page = (tmp_path / "a.html").read_text(encoding="utf-8")
    assert not found.verdict["is_trusted"] and "treat its rows as guesses" in page
    assert "Chance MRR" in page
