"""The speed of encoding, of each default stage and of `iht predict`, as ratios within one run.

Usage: python benchmarks/hot_paths.py CHECKPOINT DATASET

CHECKPOINT is a default iHT run on DATASET, made on this machine. Run nothing else meanwhile.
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
from modeling_iht.recipes.iht_recipe import resolve_recipe
from modeling_iht.recipes.iht_stages import build_stages
from modeling_iht.training.hardware import fast_encoding, make_accelerator, suit_encoder
from modeling_iht.training.heap import keep_free_memory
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
        model.encode_entities(texts[:64])
        ours = seconds(model.encode_entities, texts)
    peer.encode(texts[:64])
    theirs = seconds(peer.encode, texts, batch_size=64)
    rates = f"{TEXTS / ours:.0f} texts/s against {TEXTS / theirs:.0f}"
    precision = "bf16" if accelerator.mixed_precision == "bf16" else "8 bits"
    print(f"encoding in {precision}: {rates}, {theirs / ours:.2f}x ({verdict(theirs / ours >= 1.5)} 1.5x)")


def encoder_training(accelerator, model, recipe, graph):
    """Forward and backward on the same batches. The stock encoder pads each to its longest text."""
    stock, entity = AutoModel.from_pretrained(model.config.base_encoder), model.iht.entity
    for encoder in (stock, entity.encoder):
        encoder.requires_grad_(True).get_input_embeddings().requires_grad_(False)
    rows = np.random.default_rng(0).integers(graph.num_entities, size=(4, recipe.batch_entities))
    batches = [torch.from_numpy(model.tokenize_rows(batch)) for batch in rows]

    def padded(tokens):
        mask = (tokens >= 0)[:, (tokens >= 0).any(0)]
        return stock(tokens[:, : mask.shape[1]].clamp(min=0), attention_mask=mask).last_hidden_state[:, 0]

    def step(encode, tokens):
        with accelerator.autocast():
            loss = encode(tokens)[:, 0].sum()
        loss.backward()

    def rate(encode):
        step(encode, batches[0])
        timed = batches[1:]
        return sum(int((b >= 0).sum()) for b in timed) / sum(seconds(step, encode, b) for b in timed)

    ours, theirs = rate(entity), 0
    for has_dropout in (True, False):  # whichever is quicker
        stock.train(has_dropout)
        theirs = max(theirs, rate(padded))
    rates = f"{ours:.0f} tokens/s against {theirs:.0f}"
    print(f"training in bf16: {rates}, {ours / theirs:.2f}x ({verdict(ours / theirs >= 1.5)} 1.5x)")


def rounding(model, graph):
    """The saved table against one in fp32, under the same weights."""
    saved = evaluate_model(model, graph, "validation", baselines=False)["mrr"]
    model.set_encodings(model.encode_rows(np.arange(graph.num_entities)))
    exact = evaluate_model(model, graph, "validation", baselines=False)["mrr"]
    print(f"validation MRR {saved:.4f}, in fp32 {exact:.4f} ({verdict(abs(exact - saved) < 0.003)} .003)")


def products(accelerator, model, recipe, graph):
    for stage in reversed(build_stages(recipe, model, graph.validation, 0, ALONE)):  # while the table holds
        runner, steps = StageRunner(accelerator, model, stage, recipe, 0), 3 if stage.texts_per_step else 30
        runner.step(0.0)  # at no progress the rates are 0, so the weights stay
        with torch.profiler.profile() as profile:
            whole = sum(seconds(runner.step, 0.0) for _ in range(steps))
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
    recipe = resolve_recipe("default", {}, graph, False)
    keep_free_memory()
    start_up(arguments.checkpoint, graph)
    products(make_accelerator("no", [], Path()), model, recipe, graph)
    rounding(model, graph)
    accelerator = make_accelerator(None, [], Path())
    suit_encoder(accelerator, model.iht.entity.encoder)
    encoding(accelerator, model, recipe, graph)
    if accelerator.mixed_precision == "bf16":
        encoder_training(accelerator, model, recipe, graph)


if __name__ == "__main__":
    main()
