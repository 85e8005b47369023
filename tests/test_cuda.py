import json
import os
import subprocess
import sys

import pytest
import torch
from toy import SMALL_FLAGS, same_weights
from transformers import AutoModel

from modeling_iht import evaluate_model


def on_gpu(*arguments):
    environment = os.environ | {"CUDA_VISIBLE_DEVICES": os.environ["IHT_TEST_GPUS"]}
    done = subprocess.run(
        [sys.executable, *map(str, arguments)], env=environment, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


@pytest.fixture(scope="module", autouse=True)
def needs_a_gpu():
    if not (
        torch.backends.cuda.is_built() and on_gpu("-c", "import torch; print(torch.cuda.device_count())")
    ):
        pytest.skip("needs a CUDA GPU")


@pytest.mark.parametrize(
    "flags",
    [
        [],
        ["--mixed_precision", "fp16"],
        ["--word_bonus"],
        ["--graph_counts"],
        ["--recipe", "paper", "--entity_layers", 2, "--total_batch_size", 64, "--early_fusion"],
        ["--model", "complex"],
        ["--model", "rotate", "--recipe", "paper", "--dimension", 16],
    ],
)
def test_a_gpu_run_repeats_exactly_and_ranks_as_a_cpu_does(graph, dataset, encoder, tmp_path, flags):
    command, data = ["-m", "modeling_iht.cli"], ["--dataset", dataset, "--json"]
    for name in ("first", "second"):
        options = ["--text_encoder", encoder, "--output_dir", tmp_path / name, "--max_steps", 30]
        record = on_gpu(
            *command,
            "train",
            *data,
            *options,
            *([] if {"--model", "--recipe"} & set(flags) else SMALL_FLAGS),
            *flags,
        )
        assert "CPU" not in record["hardware"]
    assert same_weights(tmp_path / "first", tmp_path / "second")
    expected = evaluate_model(AutoModel.from_pretrained(tmp_path / "first"), graph)
    assert on_gpu(*command, "evaluate", tmp_path / "first", *data)["mr"] == pytest.approx(
        expected["mr"], abs=0.11
    )
