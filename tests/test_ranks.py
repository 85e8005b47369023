"""Several real processes against one."""

import json
import os
import signal
import subprocess
import sys
import time
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
import torch
from processes import free_port, on_ranks
from safetensors.torch import load_file
from toy import (
    ROOT,
    SMALL_FLAGS,
    PowerCut,
    at_step,
    cut_power,
    random_graph,
    same_weights,
    train_kge,
    train_tiny,
)
from transformers import AutoModel

from modeling_iht import IHTError, evaluate_model
from modeling_iht.batches.iht_collators import _IHTCollator
from modeling_iht.ranks import Ranks
from modeling_iht.training.run_state import StateFolder
from modeling_iht.training.stage_runner import StageRunner
from modeling_iht.training.updates import DenseUpdates


def watched_run(*arguments, **options):
    """The record, and each step's loss, gradients and queries, as this rank has them."""
    losses, gradients, asked = [], [], []
    step, apply, batch = StageRunner.step, DenseUpdates.apply, _IHTCollator._scoring

    def watched_step(*given):
        losses.append(step(*given))
        return losses[-1]

    def watched_apply(updates, rate):
        gradients.append(np.concatenate([w.grad.flatten() for w in updates.weights if w.grad is not None]))
        apply(updates, rate)

    def watched_batch(collator, view, *rest):
        queries = view.queries
        asked.append(Counter(zip(queries.sources, queries.relations, queries.answers, strict=True)))
        return batch(collator, view, *rest)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(StageRunner, "step", watched_step)
        patch.setattr(DenseUpdates, "apply", watched_apply)
        patch.setattr(_IHTCollator, "_scoring", watched_batch)
        return train_tiny(*arguments, **options), [float(loss) for loss, _ in losses], gradients, asked


@pytest.mark.parametrize(
    ("count", "more"), [(2, {"word_bonus": True}), (3, {"gradient_accumulation_steps": 2})]
)
def test_ranks_match_one_rank_on_the_same_global_batch(encoder, tmp_path, count, more):
    graph = random_graph(entities=70, triples=400, held_out=25)

    def settings(share):
        sizes = {"batch_entities": 30 // share, "table_batch_size": 42 // share, "table_negatives": 20}
        return (
            sizes
            | {"num_neighbors": 3, "validation_candidates": 20, "gradient_checkpointing": share == 3}
            | more
        )

    parts = on_ranks(count, watched_run, graph, encoder, tmp_path / "many", settings(count), max_steps=9)
    record, losses, gradients, asked = watched_run(graph, encoder, tmp_path / "one", settings(1), max_steps=9)
    records, *watched = zip(*parts, strict=True)
    assert np.mean(watched[0], axis=0) == pytest.approx(losses, rel=1e-4)
    for of_rank in watched[1]:
        for ours, expected in zip(of_rank, gradients, strict=True):
            assert np.linalg.norm(ours - expected) < 1e-3 * np.linalg.norm(expected)
    assert [sum(shares, Counter()) for shares in zip(*watched[2], strict=True)] == asked
    assert (records[0]["ranks"], records[0]["queries"]) == (count, record["queries"])
    for ours, expected in zip(records[0]["history"], record["history"], strict=True):
        assert ours == pytest.approx(expected | {"seconds": ours["seconds"]}) and ours["queries"] == 50
    tables = [AutoModel.from_pretrained(tmp_path / name).current_encodings() for name in ("many", "one")]
    torch.testing.assert_close(*tables, atol=1e-3, rtol=0)


def test_more_ranks_than_queries_take_the_same_steps(encoder, tmp_path):
    graph = random_graph(entities=2, triples=1, held_out=0, seed=1)
    parts = on_ranks(3, watched_run, graph, encoder, tmp_path / "many", max_steps=3)
    record, losses, *_ = watched_run(graph, encoder, tmp_path / "one", max_steps=3)
    assert np.mean([part[1] for part in parts], axis=0) == pytest.approx(losses, rel=1e-3)
    assert parts[0][0]["queries"] == record["queries"] == 6


def test_the_paper_recipe_keeps_each_devices_own_negatives(graph, encoder, tmp_path):
    settings, options = (
        {"entity_layers": 2, "total_batch_size": 64, "negatives": 20},
        {"recipe": "paper", "max_steps": 6},
    )
    two, _ = on_ranks(2, train_tiny, graph, encoder, tmp_path / "two", settings, **options)
    one = train_tiny(graph, encoder, tmp_path / "one", settings, **options)
    train_tiny(graph, encoder, tmp_path / "half", settings | {"total_batch_size": 32}, **options)
    assert (two["ranks"], two["queries"]) == (2, one["queries"])

    def distance(name):
        weights = [load_file(tmp_path / folder / "model.safetensors") for folder in ("two", name)]
        return sum((weights[0][key] - weights[1][key]).abs().sum() for key in weights[0])

    assert distance("one") < distance("half") / 100


def test_two_ranks_exchange_rows_as_one_rank_with_both_batches_would(graph, encoder, tmp_path):
    settings = {
        "batch_size": 8,
        "negatives": 4,
        "text_batch_size": 8,
        "steps": 6,
        "text_steps": 3,
        "optimizer": "adam",
    }
    options = {"model": "protate", "max_steps": 12}
    on_ranks(2, train_kge, graph, encoder, tmp_path / "two", settings, **options)
    train_kge(graph, encoder, tmp_path / "half", settings, **options)
    train_kge(graph, encoder, tmp_path / "one", settings | {"gradient_accumulation_steps": 2}, **options)
    two, one, half = (
        AutoModel.from_pretrained(tmp_path / name).entity_table() for name in ("two", "one", "half")
    )
    assert (two - one).abs().sum() < (two - half).abs().sum() / 100


def signalled_run(number, *arguments, **options):
    if os.environ["RANK"] == "1":
        at_step(pytest.MonkeyPatch(), 7, lambda: signal.raise_signal(number))
    return train_tiny(*arguments, **options)


def test_when_one_rank_is_stopped_or_killed_all_stop_and_resume_together(graph, encoder, tmp_path):
    options = {"max_steps": 15, "save_steps": 3}
    on_ranks(2, train_tiny, graph, encoder, tmp_path / "whole", **options)
    for number, saved_step, ends in (
        (signal.SIGTERM, 8, [KeyboardInterrupt, KeyboardInterrupt]),
        (signal.SIGKILL, 6, [RuntimeError, type(None)]),
    ):
        folder = tmp_path / number.name
        outcomes = on_ranks(2, signalled_run, number, graph, encoder, folder, **options)
        assert all(map(isinstance, outcomes, ends)) and StateFolder(folder).read_state().step == saved_step
        assert [r["steps"] for r in on_ranks(2, train_tiny, graph, encoder, folder, resume=True)] == [15, 15]
        assert same_weights(tmp_path / "whole", folder)


def test_a_run_that_resumes_on_more_ranks_trains_on_as_many_queries(encoder, tmp_path, monkeypatch):
    graph = random_graph(entities=70, triples=400, held_out=0)
    settings = {"stages": "table", "table_epochs": 1, "min_steps": 1}
    at_step(monkeypatch, 14, cut_power)
    with pytest.raises(PowerCut):
        train_tiny(graph, encoder, tmp_path, settings, save_steps=1)
    record, _ = on_ranks(2, train_tiny, graph, encoder, tmp_path, resume=True)
    assert 0 <= record["queries"] - 2 * len(graph.train) < 2 * 64


def run_with_one_clock_ahead(*arguments, **options):

    if os.environ["RANK"] == "1":
        at_step(pytest.MonkeyPatch(), 4, lambda now=time.time: setattr(time, "time", lambda: now() + 3600))
    return train_tiny(*arguments, **options)


def test_when_one_ranks_time_is_up_all_finish_at_the_same_step(graph, encoder, tmp_path):
    records = on_ranks(2, run_with_one_clock_ahead, graph, encoder, tmp_path, max_minutes=30)
    assert [record["steps"] for record in records] == [6, 6]  # the table stage still takes one
    assert AutoModel.from_pretrained(tmp_path).predict(head="000", relation="married_to")


def test_a_mistake_that_the_first_rank_meets_stops_all(graph, encoder, checkpoint):
    for error in on_ranks(2, train_tiny, graph, encoder, checkpoint):
        assert isinstance(error, IHTError) and "already holds a model" in str(error)


def evaluated(checkpoint, graph, max_triples):
    torch.distributed.init_process_group("gloo")
    model = AutoModel.from_pretrained(checkpoint)
    ranks = Ranks.current()
    return evaluate_model(model, None if ranks.index else graph, max_triples=max_triples, ranks=ranks)


@pytest.mark.parametrize("max_triples", [1, 7])
def test_ranks_divide_an_evaluation_with_no_query_dropped_or_counted_twice(checkpoint, graph, max_triples):
    expected = evaluate_model(AutoModel.from_pretrained(checkpoint), graph, max_triples=max_triples)
    assert expected["queries"] == 2 * max_triples
    assert on_ranks(3, evaluated, checkpoint, graph, max_triples) == [expected] * 3


def test_the_launch_configs_are_read_by_accelerate():
    from accelerate.commands.config.config_args import load_config_from_file

    configs = {path.stem: load_config_from_file(str(path)) for path in (ROOT / "configs").iterdir()}
    sizes = {name: (config.num_machines, config.num_processes) for name, config in configs.items()}
    assert sizes == {"one-gpu": (1, 1), "one-node": (1, 8), "several-nodes": (2, 16)}


def test_two_nodes_train_together_from_the_shipped_config(dataset, encoder, tmp_path):
    launch = [sys.executable, "-m", "accelerate.commands.launch", "--num_processes", 2]
    launch += ["--config_file", ROOT / "configs" / "several-nodes.yaml"]
    launch += ["--main_process_ip", "127.0.0.1", "--main_process_port", free_port()]
    train = [ROOT / "train.py", "--dataset", dataset, "--text_encoder", encoder, "--output_dir", tmp_path]
    train += [*SMALL_FLAGS, "--max_steps", 6, "--mixed_precision", "no", "--json"]
    commands = [[*map(str, [*launch, "--machine_rank", node, *train])] for node in (0, 1)]
    nodes = [subprocess.Popen(command, stdout=subprocess.PIPE, text=True) for command in commands]
    try:
        first, second = (node.communicate(timeout=200)[0] for node in nodes)
    finally:
        for node in nodes:
            node.terminate()
    assert [node.returncode for node in nodes] == [0, 0] and not second
    record = json.loads(first)
    assert record["ranks"] == 2
    assert json.loads(Path(tmp_path, "training_run.json").read_text()) == record
