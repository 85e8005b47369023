"""The speed of encoding, of each default stage and of `iht predict`, as ratios within one run.

Usage: python benchmarks/hot_paths.py CHECKPOINT DATASET

CHECKPOINT is a default iHT run on DATASET. Run nothing else meanwhile.
"""

import argparse
import subprocess
import sys
import time
from pathlib import Path
from statistics import median

import numpy as np
import torch
from runs import IHT, verdict
from sentence_transformers import SentenceTransformer
from transformers import AutoModel

from datasets_scripts import load_graph
from modeling_iht import evaluate_model
from modeling_iht.ranks import ALONE
from modeling_iht.training.hardware import fast_encoding, make_accelerator
from modeling_iht.training.heap import keep_free_memory
from modeling_iht.training.iht_recipe import resolve_recipe
from modeling_iht.training.iht_stages import build_stages
from modeling_iht.training.stage_runner import StageRunner

PRODUCTS = ("aten::mm", "aten::addmm", "aten::bmm")
TEXTS = 2048


def seconds(action, *arguments, **options):
    started = time.perf_counter()
    action(*arguments, **options)
    return time.perf_counter() - started


def encoding(accelerator, model, recipe, graph):
    texts = [model.entity_text(row) for row in np.linspace(0, graph.num_entities - 1, TEXTS, dtype=int)]
    peer = SentenceTransformer(model.config.base_encoder, device=str(model.device))
    peer.max_seq_length = model.config.max_tokens
    with fast_encoding(accelerator, model, recipe):
        model.encode_entities(texts[:64]), peer.encode(texts[:64])
        ours, theirs = seconds(model.encode_entities, texts), seconds(peer.encode, texts, batch_size=64)
    rates = f"{TEXTS / ours:.0f} texts/s against {TEXTS / theirs:.0f}"
    print(f"encoding: {rates}, {theirs / ours:.2f}x ({verdict(theirs / ours >= 1.5)} 1.5x)", flush=True)


def rounding(model, graph):
    """The saved table against one in fp32, under the same weights."""
    saved = evaluate_model(model, graph, "validation", baselines=False)["mrr"]
    model.set_encodings(model.encode_rows(np.arange(graph.num_entities)))
    exact = evaluate_model(model, graph, "validation", baselines=False)["mrr"]
    print(f"validation MRR {saved:.4f}, in fp32 {exact:.4f} ({verdict(abs(exact - saved) < 0.003)} .003)")


def products(accelerator, model, recipe, graph):
    for stage in reversed(build_stages(recipe, model, graph.validation, 0, ALONE)):  # while the table holds
        runner, steps = StageRunner(accelerator, model, stage, recipe), 3 if stage.texts_per_step else 30
        runner.step([0, 0], 0.0)  # at no progress the rates are 0, so the weights stay
        with torch.profiler.profile() as profile:
            whole = sum(seconds(runner.step, [0, step], 0.0) for step in range(steps))
        share = sum(e.self_cpu_time_total for e in profile.key_averages() if e.key in PRODUCTS) / 1e6 / whole
        print(f"{stage.name}: {share:.0%} in matrix products ({verdict(share >= 0.8)} 80%)", flush=True)


def start_up(checkpoint, graph):
    query = ["--head", graph.entities["id"][0].as_py(), "--relation", graph.relations["id"][0].as_py()]
    commands = (
        [*IHT, "predict", checkpoint, *query],
        [sys.executable, "-c", "import torch; from transformers import AutoModel"],
    )
    times = [
        [seconds(subprocess.run, c, check=True, capture_output=True) for c in commands] for _ in range(3)
    ]
    ours, bare = map(median, zip(*times, strict=True))
    print(
        f"predict: {ours:.2f} s against {bare:.2f} s, {ours / bare:.2f}x ({verdict(ours / bare <= 1.5)} 1.5x)"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checkpoint")
    parser.add_argument("dataset")
    arguments = parser.parse_args()
    graph, model = load_graph(arguments.dataset), AutoModel.from_pretrained(arguments.checkpoint)
    accelerator, recipe = (
        make_accelerator("no", [], Path()),
        resolve_recipe("default", {}, graph, False, print),
    )
    keep_free_memory()
    start_up(arguments.checkpoint, graph)
    encoding(accelerator, model, recipe, graph)
    products(accelerator, model, recipe, graph)
    rounding(model, graph)


if __name__ == "__main__":
    main()
