"""Two real processes, started the way the docs say."""

import json
import socket
import subprocess
import sys
from dataclasses import replace

import pytest
import torch
from safetensors.torch import load_file
from toy import ROOT, SMALL_FLAGS, train_kge, train_tiny
from transformers import AutoModel

from modeling_iht import evaluate_model
from modeling_iht.training import kge_stages


def launch_two(*arguments, small=SMALL_FLAGS):
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    launcher = [sys.executable, "-m", "accelerate.commands.launch", "--multi_gpu", "--num_processes", "2"]
    command = [*launcher, "--main_process_port", port, ROOT / "train.py", *small, *arguments]
    done = subprocess.run(
        [*map(str, command), "--mixed_precision", "no", "--json"],
        capture_output=True,
        text=True,
        timeout=300,
    )
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def test_two_ranks_take_the_same_steps_as_one_that_accumulates(graph, dataset, encoder, tmp_path):
    settings = {"entity_layers": 2, "total_batch_size": 64, "negatives": 20}
    flags = [part for name, value in settings.items() for part in (f"--{name}", value)]
    two = launch_two(
        *("--dataset", dataset, "--text_encoder", encoder, "--output_dir", tmp_path / "two"),
        *("--recipe", "paper", "--max_steps", 6, *flags),
    )
    one = train_tiny(graph, encoder, tmp_path / "one", settings, recipe="paper", max_steps=6)
    train_tiny(
        graph, encoder, tmp_path / "half", settings | {"total_batch_size": 32}, recipe="paper", max_steps=6
    )
    assert (two["ranks"], two["queries"]) == (2, one["queries"])

    def distance(name):
        weights = [load_file(tmp_path / folder / "model.safetensors") for folder in ("two", name)]
        return sum((weights[0][key] - weights[1][key]).abs().sum() for key in weights[0])

    assert distance("one") < distance("half") / 100


def test_two_ranks_run_the_default_recipe_and_share_the_table(graph, dataset, encoder, tmp_path):
    record = launch_two(
        *("--dataset", dataset, "--text_encoder", encoder, "--output_dir", tmp_path),
        *("--max_minutes", 5, "--min_steps", 1, "--stretch", 3),
    )
    assert record["ranks"] == 2 and {entry["stage"] for entry in record["history"]} == {
        "encode-once",
        "table",
    }
    model = AutoModel.from_pretrained(tmp_path)
    texts = [model.entity_text(row) for row in range(graph.num_entities)]
    torch.testing.assert_close(
        model.current_encodings(), model.encode_entities(texts)
    )  # each rank's part, in order
    assert evaluate_model(model, graph, "validation")["mrr"] == pytest.approx(
        record["validation"]["mrr"], abs=0.05
    )


def test_two_ranks_exchange_rows_as_one_rank_with_both_batches_would(
    graph, dataset, encoder, tmp_path, monkeypatch
):
    settings = {
        "dimension": 16,
        "batch_entities": 32,
        "batch_size": 8,
        "negatives": 4,
        "text_batch_size": 8,
        "steps": 6,
        "text_steps": 3,
        "optimizer": "adam",
    }
    launch_two(
        *("--dataset", dataset, "--text_encoder", encoder, "--output_dir", tmp_path / "two"),
        *("--model", "protate", "--max_steps", 12),
        small=[part for name, value in settings.items() for part in (f"--{name}", value)],
    )
    train_kge(graph, encoder, tmp_path / "half", settings, model="protate", max_steps=12)
    build = kge_stages.build_stages
    monkeypatch.setattr(
        kge_stages, "build_stages", lambda *given: [replace(stage, accumulation=2) for stage in build(*given)]
    )
    train_kge(graph, encoder, tmp_path / "one", settings, model="protate", max_steps=12)
    two, one, half = (
        AutoModel.from_pretrained(tmp_path / name).entity_table() for name in ("two", "one", "half")
    )
    assert (two - one).abs().sum() < (two - half).abs().sum() / 100
