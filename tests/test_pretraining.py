"""Pre-training the counts' network on a mixture of graphs."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from processes import on_ranks
from safetensors.torch import load_file
from test_counts import citizens
from toy import PowerCut, at_step, cut_power, family_graph, fine_tune, random_graph, same_weights
from transformers import AutoModel

from datasets_scripts import GraphError, mix_graphs
from modeling_iht import TrainingArguments, evaluate_model, pretrained_model, train
from modeling_iht.batches.cut_collator import CutCollator
from modeling_iht.batches.cuts import draw_cut
from modeling_iht.models.count_term import SHIPPED_WEIGHTS
from modeling_iht.ranks import ALONE


def pretrain(encoder, folder, settings=None, **options):
    mixture = mix_graphs([citizens(160), family_graph()])
    settings = {"text_encoder": encoder, "context_width": 32, "cuts": 4} | (settings or {})
    options = {"recipe": "pretraining", "mixed_precision": "no", "max_steps": 8} | options
    return train(mixture, TrainingArguments(folder, settings=settings, **options))


def weights_of(folder, prefix):
    weights = load_file(folder / "model.safetensors")
    return torch.cat([weights[name].flatten() for name in sorted(weights) if name.startswith(prefix)])


def named_triples(graph, split):
    entities, relations = graph.entities["name"].to_pylist(), graph.relations["name"].to_pylist()
    return [(entities[h], relations[r], entities[t]) for h, r, t in graph.splits[split]]


def test_a_mixture_keeps_each_graph_and_its_split_apart(graph):
    other = random_graph(20, 60, 5)
    mixture = mix_graphs([graph, other, graph])
    assert mixture.num_entities == 2 * graph.num_entities + other.num_entities
    assert len(set(mixture.entities["id"].to_pylist())) == mixture.num_entities
    for split in graph.splits:
        parts = [named_triples(member, split) for member in (graph, other, graph)]
        assert named_triples(mixture, split) == [triple for part in parts for triple in part]


def test_entities_that_are_left_out_take_their_triples_with_them(graph):
    mixture, ids = mix_graphs([graph], leave_out=["00", "01"]), graph.entities["id"].to_pylist()
    assert mixture.num_entities == graph.num_entities - 10
    is_kept = [ids[head] >= "02" for head in graph.train[:, 0]]
    expected = [triple for triple, kept in zip(named_triples(graph, "train"), is_kept, strict=True) if kept]
    assert named_triples(mixture, "train") == expected
    with pytest.raises(GraphError, match="fewer than two training triples"):
        mix_graphs([graph], leave_out=["0", "1"])


@given(st.integers(0, 10_000), st.sampled_from([2, 5, 40, 2000]))
def test_a_cut_holds_out_only_what_it_does_not_train_on(seed, size):
    rng = np.random.default_rng(seed)
    triples = np.c_[np.arange(size) + 7, rng.integers(3, 6, size), rng.integers(size // 3 + 1, size=size)]
    cut = draw_cut(triples, rng)
    train, held_out = ({*map(tuple, part.tolist())} for part in (cut.train, cut.held_out))
    assert train and held_out and not train & held_out
    pairs = {frozenset(pair) for pair in triples[:, ::2].tolist()}
    assert all(frozenset(cut.entities[[h, t]].tolist()) in pairs for h, _, t in train | held_out)
    assert max(relation for _, relation, _ in train | held_out) < cut.relations


def test_a_batch_gives_each_query_the_scores_of_its_own_shortlist(graph, encoder):
    model = pretrained_model(graph, text_encoder=encoder, use_cache=False)
    batch = CutCollator(model, [graph.train], 2, 0, ALONE)(np.arange(5), np.random.default_rng(0))
    features = batch["terms"]["counts"]["queries"]
    features["directions"].zero_()
    expected = model.counts.network(features["pairs"], features["queries"], features["is_filled"])[0]
    logits = model(**batch).logits[:, : expected.shape[1]]
    assert logits.isfinite().sum(1).min() > 10
    torch.testing.assert_close(logits[logits.isfinite()], expected[logits.isfinite()])


def test_what_it_learns_from_scratch_carries_over_to_another_graph(encoder, tmp_path):
    other, figures = citizens(rename=str.upper, seed=1), {}
    for steps in (0, 40):
        pretrain(encoder, tmp_path / f"{steps}", max_steps=steps)
        fine_tune(other, tmp_path / f"{steps}", tmp_path / f"{steps}-used", {"graph_counts": True})
        model = AutoModel.from_pretrained(tmp_path / f"{steps}-used")
        figures[steps] = evaluate_model(model, other, baselines=False)["mrr"]
    assert figures[0] < 0.7 and figures[40] > 0.9
    assert torch.equal(*(weights_of(tmp_path / steps, "iht.") for steps in ("0", "40")))


def test_it_resumes_exactly_and_can_train_the_encoder_too(encoder, tmp_path, monkeypatch):
    settings = {"stages": "counts,encode_once", "batch_entities": 32}
    record = pretrain(encoder, tmp_path / "whole", settings)
    assert [entry["stage"] for entry in record["history"]][-2:] == ["counts", "encode-once"]
    at_step(monkeypatch, 3, cut_power)
    with pytest.raises(PowerCut):
        pretrain(encoder, tmp_path / "cut", settings, save_steps=2)
    pretrain(encoder, tmp_path / "cut", settings, resume=True)
    assert same_weights(tmp_path / "whole", tmp_path / "cut")
    pretrain(encoder, tmp_path / "start", settings, max_steps=0)
    for part in ("iht.entity.", "counts."):
        assert not torch.equal(*(weights_of(tmp_path / run, part) for run in ("start", "whole")))


def test_triples_that_a_mixture_trained_on_never_judge_its_descendants(graph, encoder, tmp_path):
    pretrain(encoder, tmp_path / "mixture", max_steps=0)
    train_again = np.r_[graph.train[30:], graph.test]
    split_anew = replace(graph, train=train_again, test=np.r_[graph.train[:30], graph.validation[:4]])
    fine_tune(split_anew, tmp_path / "mixture", tmp_path / "later")
    result = evaluate_model(AutoModel.from_pretrained(tmp_path / "later"), split_anew, baselines=False)
    assert (result["left_out"], result["queries"]) == (30, 8)


def test_a_cut_of_one_pair_keeps_a_triple_to_train_on():
    cuts = [draw_cut(np.array([[0, 0, 1], [0, 1, 1]]), np.random.default_rng(seed)) for seed in range(100)]
    assert all(len(cut.train) and len(cut.held_out) for cut in cuts)


def test_two_ranks_each_bring_their_own_queries(encoder, tmp_path):
    first, second = on_ranks(2, pretrain, encoder, tmp_path / "two")
    one = pretrain(encoder, tmp_path / "one")
    assert (first["ranks"], first["queries"]) == (2, 2 * one["queries"]) and second["steps"] == 8
    assert not torch.equal(*(weights_of(tmp_path / run, "counts.") for run in ("one", "two")))


def test_the_command_takes_a_list_of_graphs(iht, dataset, encoder, tmp_path):
    flags = "--output_dir", tmp_path / "run", "--text_encoder", encoder, "--max_steps", 2, "--json"
    record = iht("train", "--graphs", dataset, dataset, "--leave_out_ids", "00", "--cuts", 2, *flags).json()
    assert (record["settings"]["stages"], record["dataset"]["entities"]) == ("counts", 110)
    for wrong, cause in [
        ((), "either one graph"),
        (("--dataset", dataset, "--graphs", dataset), "either one graph"),
        (("--dataset", dataset, "--leave_out_ids", "0"), "is for --graphs"),
        (("--graphs", dataset, "--entities", "names.csv"), "describe one graph"),
        (("--graphs", dataset, "--no-graph_counts", "--overwrite"), "needs --graph_counts"),
    ]:
        done = iht("train", *wrong, *flags)
        assert done.status and cause in done.err


def test_the_shipped_weights_are_small_and_have_their_card():
    assert SHIPPED_WEIGHTS.stat().st_size < 5e6
    assert "scripts/pretrain.sh" in SHIPPED_WEIGHTS.with_name("README.md").read_text(encoding="utf-8")
