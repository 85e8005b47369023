"""The paper's Figure 2 at a laptop's scale: fine-tuning from another graph, and from the text encoder.

Usage: python benchmarks/transfer.py SOURCE TARGET --entities TARGET_TEXT --output_dir DIR

The model is iHT-E with no counts, so all that it knows is in its two Transformers. No run has a time limit,
so other work on the machine changes no figure. Finished runs are kept, and the command can be repeated.
"""

import argparse
import shutil
from functools import partial
from pathlib import Path
from statistics import mean

from runs import remembered
from transformers import AutoModel

from datasets_scripts import load_graph
from modeling_iht import TrainingArguments, evaluate_model, train

MODEL = {"num_neighbors": 0, "context_layers": 2, "relation_gates": False, "int8_encoding": False}
MODEL |= {"graph_counts": False}
PRETRAINING = {"settings": MODEL | {"stages": "encode_once"}, "max_steps": 300}
FINE_TUNING = MODEL | {"batch_entities": 128, "table_batch_size": 512, "table_negatives": 2048}
FINE_TUNING |= {"stages": "encode_once,table", "min_steps": 60, "encode_once_epochs": 0, "table_epochs": 1}
FINE_TUNING |= {"patience": 0}
SEEDS = {0.1: (0,), 1.0: (0,)}
MAX_TRIPLES = 3000


def fine_tune(graph, folder, source, fraction, seed):
    options = {"train_fraction": fraction, "seed": seed, "settings": FINE_TUNING, "overwrite": True}
    train(graph, TrainingArguments(folder, init_from=source, **options))
    model = AutoModel.from_pretrained(folder)
    result = {
        split: evaluate_model(model, graph, split, False, MAX_TRIPLES) for split in ("validation", "test")
    }
    shutil.rmtree(folder)
    return {split: found["mrr"] for split, found in result.items()}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("source")
    parser.add_argument("target")
    parser.add_argument("--entities", help="a table of the target's text")
    parser.add_argument("--output_dir", type=Path, required=True)
    arguments = parser.parse_args()
    folder, pretrained = arguments.output_dir, arguments.output_dir / "pretrained"
    train(arguments.source, TrainingArguments(pretrained, resume=True, **PRETRAINING))

    graph = load_graph(arguments.target, entities=arguments.entities)
    lines = ["| Training triples | Start | Validation MRR | Test MRR | By seed |", "|---" * 5 + "|"]
    for fraction, seeds in SEEDS.items():
        for start, source in (("text-encoder", None), ("pre-trained", pretrained)):
            measure = partial(fine_tune, graph, folder / "run", source, fraction)
            runs = [
                remembered(folder, f"{fraction:g}-{start}-{seed}", partial(measure, seed)) for seed in seeds
            ]
            means = " | ".join(f"{mean(run[split] for run in runs):.3f}" for split in ("validation", "test"))
            by_seed = ", ".join(f"{run['test']:.3f}" for run in runs)
            lines.append(f"| {fraction:.0%} | {start} | {means} | {by_seed} |")
    print("\n".join(lines))


if __name__ == "__main__":
    main()
