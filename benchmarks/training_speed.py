"""Training queries per second in each kind of stage, with one encoder, as ratios within one run.

Usage: python benchmarks/training_speed.py DATASET [--text_encoder NAME]
"""

import argparse
import time
from pathlib import Path

import torch

from datasets_scripts import load_graph
from modeling_iht.models.model_graph import ModelGraph
from modeling_iht.ranks import ALONE
from modeling_iht.recipes.iht_recipe import PAPER, IHTRecipe, resolve_recipe
from modeling_iht.recipes.iht_stages import build_model, build_stages
from modeling_iht.training.hardware import describe_hardware, make_accelerator, suit_encoder
from modeling_iht.training.stage_runner import StageRunner

TARGETS = {"encode-once": 40, "table": 200}


def queries_per_second(accelerator, recipe, graph, seconds, activation_bytes=None):
    """Whole steps, from sampling to the update, after one to warm up."""
    torch.manual_seed(0)
    model = build_model(recipe, ModelGraph.from_knowledge_graph(graph)).to(accelerator.device)
    model.iht.entity.activation_bytes = activation_bytes
    suit_encoder(accelerator, model.iht.entity.encoder)
    (stage,) = build_stages(recipe, model, graph.validation, seed=0, ranks=ALONE)
    if stage.reads_encodings:  # a step takes the same time whatever the table holds
        shape = graph.num_entities, model.config.encoder_config.hidden_size
        model.set_encodings(torch.nn.functional.normalize(torch.randn(shape, device=accelerator.device)))
    with StageRunner(accelerator, model, stage, recipe) as runner:
        float(runner.step(0.05)[0])
        started, queries = time.perf_counter(), 0
        while time.perf_counter() - started < seconds:
            loss, count = runner.step(0.05)
            queries += count
        float(loss)  # waits for the device
    return queries / (time.perf_counter() - started)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dataset")
    parser.add_argument("--text_encoder", default=IHTRecipe.text_encoder)
    parser.add_argument("--seconds", type=float, default=30, help="to time each kind of stage for")
    parser.add_argument(
        "--uncached", action="store_true", help="also time the paper's batches held in memory"
    )
    arguments = parser.parse_args()

    graph, accelerator = load_graph(arguments.dataset), make_accelerator(None, [], Path())
    on_gpu = accelerator.device.type == "cuda"
    settings = {"text_encoder": arguments.text_encoder, "graph_counts": False}  # no blend, so one stage
    default = resolve_recipe("default", settings, graph, on_gpu)
    # The default model on the paper's batches, so that nothing differs but what a batch is made of.
    batches = {name: getattr(PAPER, name) for name in ("stages", "batch_size", "negatives", "num_neighbors")}

    def measure(settings, activation_bytes=None):
        return queries_per_second(
            accelerator, default.updated(settings), graph, arguments.seconds, activation_bytes
        )

    references = {"paper's batches": measure(batches)}
    if arguments.uncached:
        references["paper's batches, no gradient caching"] = measure(batches, activation_bytes=1 << 50)
    rates = {"encode-once": measure({"stages": "encode_once"}), "table": measure({"stages": "table"})}

    print(f"{graph.name}, {describe_hardware(accelerator)}")
    for name, rate in references.items():
        print(f"{name}: {rate:,.1f} queries/s")
    for name, rate in rates.items():
        ratios = ", ".join(f"{rate / reference:,.0f}x {label}" for label, reference in references.items())
        print(f"{name}: {rate:,.0f} queries/s, {ratios} (target on two cores: {TARGETS[name]}x)")


if __name__ == "__main__":
    main()
