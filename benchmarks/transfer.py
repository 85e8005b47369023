"""The paper's Figure 2 at a laptop's scale: iHT-E fine-tuned from another graph, and from the text encoder.

Usage: python benchmarks/transfer.py SOURCE TARGET... --output_dir DIR

No run has a time limit, so other work on the machine changes no figure. Finished runs are
kept, and the command can be stopped and repeated.
"""

import argparse
import shutil
from pathlib import Path
from statistics import mean, stdev

from runs import remembered
from transformers import AutoModel

from datasets_scripts import load_graph
from modeling_iht import TrainingArguments, evaluate_model, train

MODEL = {"num_neighbors": 0, "context_layers": 2, "relation_gates": False, "int8_encoding": False}
PRETRAINING = {"settings": MODEL | {"stages": "encode_once"}, "max_steps": 250}
FINE_TUNING = MODEL | {"batch_entities": 128, "table_batch_size": 512, "table_negatives": 2048}
FINE_TUNING |= {"min_steps": 20, "encode_once_epochs": 0, "table_epochs": 1}
SEEDS = {0.1: (0, 1, 2), 0.3: (0,), 1.0: (0,)}
MAX_TRIPLES = 3000
# What each start is given. The other way to start relations is tried on the least data only.
STARTS = {
    "text encoder": (False, "random"),
    "pre-trained": (True, "random"),
    "pre-trained, relations from text": (True, "text"),
}


def fine_tuned(graph, folder, source, start, fraction, seed):
    is_pretrained, relation_init = STARTS[start]
    name = f"{graph.name}-{fraction:g}-{seed}-{'pretrained' if is_pretrained else 'encoder'}-{relation_init}"

    def measure():
        options = {"train_fraction": fraction, "seed": seed, "overwrite": True}
        options |= {"settings": FINE_TUNING | {"relation_init": relation_init}}
        train(graph, TrainingArguments(folder / name, init_from=source if is_pretrained else None, **options))
        model = AutoModel.from_pretrained(folder / name)
        splits = ("validation", "test")
        result = {split: evaluate_model(model, graph, split, False, MAX_TRIPLES)["mrr"] for split in splits}
        shutil.rmtree(folder / name)
        return result

    return remembered(folder, name, measure)


def cell(values):
    return f"{mean(values):.3f}" + (f" ± {stdev(values):.3f}" if len(values) > 1 else "")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("source")
    parser.add_argument("targets", nargs="+")
    parser.add_argument("--output_dir", type=Path, required=True)
    arguments = parser.parse_args()
    folder, source = arguments.output_dir, arguments.output_dir / "pretrained"
    if not (source / "config.json").exists():
        train(arguments.source, TrainingArguments(source, resume=True, **PRETRAINING))

    lines = ["| Graph | Start | Validation, 10% | Test, 10% | Test, 30% | Test, 100% |", "|---" * 6 + "|"]
    for graph in map(load_graph, arguments.targets):
        for start, (_, relation_init) in STARTS.items():
            runs = [
                [fine_tuned(graph, folder, source, start, fraction, seed) for seed in seeds]
                for fraction, seeds in SEEDS.items()
                if relation_init == "random" or fraction == min(SEEDS)
            ]
            cells = [cell([run["validation"] for run in runs[0]])]
            cells += [cell([run["test"] for run in of_fraction]) for of_fraction in runs]
            lines.append(f"| {graph.name} | {start} | {' | '.join(cells + [''] * (4 - len(cells)))} |")
    print("\n".join(lines))


if __name__ == "__main__":
    main()
