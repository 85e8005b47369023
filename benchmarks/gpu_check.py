"""Proves a GPU: both families and both recipes train on it, agree with the CPU, and keep it busy.

Usage: python benchmarks/gpu_check.py [--toy] [--seconds S]

It downloads nothing: the encoders have base size and random weights, and the graph is made up. With --toy, or
with no GPU, all is tiny. On a CPU, the plain kernels that a GPU would take stand in for it.
"""

import argparse
import logging
import sys
import tempfile
import time
import warnings
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
import transformers
from random_encoder import save_random_encoder
from synthetic_graph import write_wikidata5m
from transformers import AutoModel

from datasets_scripts import load_graph
from modeling_iht import TrainingArguments, train
from modeling_iht.kernels.fast import FAST
from modeling_iht.models.batch import to_device
from modeling_iht.models.kernels import PLAIN
from modeling_iht.ranks import ALONE
from modeling_iht.recipes.families import family_of
from modeling_iht.training.hardware import describe_hardware, make_accelerator
from modeling_iht.training.stage_runner import StageRunner

# Model, recipe, kind of encoder, and settings. The paper's batch is one device's share of its 2,048 queries.
RUNS = [
    ("iht", "paper", "bert", {"total_batch_size": 0}),
    ("iht", "default", "mpnet", {}),
    ("rotate", "paper", "bert", {}),
    ("complex", "default", "bert", {}),
]
SMALL_BATCHES = {
    **dict.fromkeys(("batch_size", "text_batch_size", "table_batch_size", "batch_entities"), 8),
    **dict.fromkeys(("negatives", "text_negatives", "table_negatives"), 4),
}
TOLERANCE = 2e-3


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--toy", action="store_true", help="at a tiny size")
    parser.add_argument("--seconds", type=float, help="to time each stage for (default 5)")
    arguments, started = parser.parse_args(), time.time()
    is_toy = arguments.toy or not torch.cuda.is_available()
    seconds = arguments.seconds or (0.02 if is_toy else 5.0)
    logging.getLogger("modeling_iht").setLevel(logging.ERROR)
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()

    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as name:
        folder = Path(name)
        write_wikidata5m(folder / "graph", 0.00004 if is_toy else 0.01)
        graph, shape = load_graph(folder / "graph"), (32, 1) if is_toy else (768, 12)
        encoders = {kind: save_random_encoder(folder / kind, *shape, kind) for kind in ("bert", "mpnet")}
        hardware = describe_hardware(make_accelerator(None, [], folder))
        print(f"{hardware}; {graph.num_entities:,} entities, {len(graph.train):,} triples\n", flush=True)
        rows, all_agree = [], True
        for model, recipe, kind, settings in RUNS:
            settings = (
                settings | {"text_encoder": encoders[kind]} | (toy_settings(model, recipe) if is_toy else {})
            )
            run = TrainingArguments(folder / f"{model}-{recipe}", model, recipe, settings, max_steps=6)
            record = train(graph, run)
            all_agree &= agrees_with_cpu(run, record, graph)
            rows += timed_stages(run, record, graph, seconds)
    print_table(rows)
    print(f"\nTook {time.time() - started:.0f} s.")
    return 0 if all_agree else "The device and the CPU disagree."


def toy_settings(model, recipe):
    if model == "iht":
        return {"entity_layers": 1, "context_width": 32} | ({"path_edges": 64} if recipe == "default" else {})
    return {"dimension": 4, "negatives": 4}


def stages_of(model, record, graph, **changes):
    family = family_of(record["model"])
    recipe = family.recipe_class(**record["settings"])
    recipe = replace(recipe, **{name: value for name, value in changes.items() if hasattr(recipe, name)})
    return recipe, family.build_stages(recipe, model, graph.validation, 0, ALONE)


def agrees_with_cpu(run, record, graph):
    """In fp32, from the weights that the run saved: each stage's loss and gradient, and the best answers."""
    device = make_accelerator("no", [], Path()).device
    on_cpu, on_device = (AutoModel.from_pretrained(run.output_dir).to(where) for where in ("cpu", device))
    if on_cpu.current_encodings() is None:  # not saved, and too slow to make on a CPU
        on_cpu.set_encodings(on_device.encodings().cpu())
    kernels, errors = PLAIN if device.type == "cpu" else FAST, {}
    for stages in zip(
        *(stages_of(m, record, graph, **SMALL_BATCHES)[1] for m in (on_cpu, on_device)), strict=True
    ):
        expected, found = map(loss_and_gradient, (on_cpu, on_device), stages, (FAST, kernels))
        errors[f"{stages[0].name} loss"], errors[f"{stages[0].name} gradient"] = map(error, found, expected)
    edges, ids = (
        on_cpu.graph.edges.sample(4 if kernels is PLAIN else 40).triples(),
        (on_cpu.graph.entities.ids, on_cpu.graph.relations.ids),
    )
    queries = [{"head": ids[0][head], "relation": ids[1][relation]} for head, relation, _ in edges]
    on_device.fast_kernels = kernels
    expected, found = (
        torch.tensor([[row["score"] for row in rows] for rows in model.predict_many(queries)])
        for model in (on_cpu, on_device)
    )
    errors["best scores"] = error(found, expected)
    agrees = all(value < TOLERANCE for value in errors.values())
    details = ", ".join(f"{name} {value:.0e}" for name, value in errors.items())
    print(
        f"{record['title']}, {run.recipe}: {'agrees' if agrees else 'DIFFERS'}. Relative errors: {details}",
        flush=True,
    )
    return agrees


def loss_and_gradient(model, stage, kernels):
    batch = stage.feed.make_collator()(stage.feed.make_sampler().draw(), np.random.default_rng(0))
    loss = model.eval()(**to_device(batch, model.device), kernels=kernels).loss
    gradients = torch.autograd.grad(loss, stage.weights, materialize_grads=True)
    return loss.detach().cpu(), torch.cat([gradient.flatten() for gradient in gradients]).cpu()


def error(found, expected):
    return float((found - expected).double().norm() / expected.double().norm().clamp(min=1e-12))


def timed_stages(run, record, graph, seconds):
    accelerator = make_accelerator(None, [], Path())
    model, rows = AutoModel.from_pretrained(run.output_dir).to(accelerator.device), []
    recipe, stages = stages_of(model, record, graph)
    for stage in reversed(stages):  # the encoder is trained last, so the table is encoded once
        with StageRunner(accelerator, model, stage, recipe) as runner:
            row = {"model": record["title"], "recipe": run.recipe, "stage": stage.name}
            rows.insert(0, row | measure(runner, seconds))
    return rows


def measure(runner, seconds):
    on_gpu = runner.accelerator.device.type == "cuda"
    if on_gpu:
        torch.cuda.reset_peak_memory_stats()
    take_steps(runner, seconds / 2)  # compiles, and uses up the batches that were made meanwhile
    queries, _, elapsed = take_steps(runner, seconds)
    if not on_gpu:
        return {"queries/s": queries / elapsed}
    with torch.profiler.profile(
        activities=[torch.profiler.ProfilerActivity.CUDA], acc_events=True
    ) as profile:
        _, _, profiled = take_steps(runner, min(seconds, 1.0))
    kernels = [event.time_range for event in profile.events() if event.device_type.name == "CUDA"]
    return {
        "queries/s": queries / elapsed,
        "busy %": 100 * covered((span.start, span.end) for span in kernels) / 1e6 / profiled,
        "waits a step": count_waits(runner),
        "peak GB": torch.cuda.max_memory_allocated() / 1e9,
    }


def take_steps(runner, seconds):
    """At least two. Returns their queries, their number, and the time until the device has finished them."""
    started, queries, steps = time.perf_counter(), 0, 0
    while steps < 2 or time.perf_counter() - started < seconds:
        loss, count = runner.step(0.05)
        queries, steps = queries + count, steps + 1
    if not loss.isfinite():
        sys.exit(f"The loss of the {runner.stage.name} stage is {float(loss)}.")
    return queries, steps, time.perf_counter() - started


def covered(spans):
    """The length of their union, since a copy can run beside a kernel."""
    total = reached = 0.0
    for start, end in sorted(spans):
        total, reached = total + max(0.0, end - max(start, reached)), max(reached, end)
    return total


def count_waits(runner):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        torch.cuda.set_sync_debug_mode("warn")
        runner.step(0.05)
        torch.cuda.set_sync_debug_mode("default")
    return sum("called a synchronizing" in str(warning.message) for warning in caught)


def print_table(rows):
    papers = {}  # the paper's runs come first. An embedding model's has a table stage of its own.
    for row in rows:
        like = "iHT" if row["model"].startswith("iHT") else "table" if row["stage"] == "table" else "text"
        row["x the paper's"] = row["queries/s"] / papers.setdefault(like, row["queries/s"])
    print("\n" + "".join(f"{name:>18}" for name in rows[0]))
    for row in rows:
        print("".join(f"{cell:>18}" if isinstance(cell, str) else f"{cell:>18,.1f}" for cell in row.values()))


if __name__ == "__main__":
    sys.exit(main())
