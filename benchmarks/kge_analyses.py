"""The analyses of Pretrain-KGE's section 5, as tables and plots.

Usage: python benchmarks/kge_analyses.py DATASET OUTPUT_DIR [--minutes M] [--fractions F ...] [--model NAME]

Trains the plain, word-averaged, names and definitions models at one budget on each fraction of the training
triples, and writes OUTPUT_DIR/analyses. Needs the `benchmark` extra. Finished runs are kept, so the command
can be stopped and repeated.
"""

import argparse
import json
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import embedding_map
import numpy as np
from matplotlib.figure import Figure
from runs import remembered, trained
from transformers import AutoModel

from datasets_scripts import load_graph
from modeling_iht.evaluation.matching import index_of
from modeling_iht.evaluation.ranking import ModelScorer, filtered_ranks, rank_metrics
from modeling_iht.models.edges import Queries

VARIANTS = {
    "plain": {"text_encoder": "none"},
    "word-averaged": {"text_encoder": "word-average"},
    "names": {"entity_text": "names"},
    "definitions": {},
}
FREQUENCIES = {"0": (0, 0), "1": (1, 1), "2": (2, 2), "3-5": (3, 5), "6-10": (6, 10), "11+": (11, np.inf)}


@dataclass
class Run:
    """`frequencies` has, for each test query, the training triples of the rarer of its two entities."""

    checkpoint: Path
    result: dict
    ranks: np.ndarray
    frequencies: np.ndarray


def rank_test(checkpoint, graph):
    model, queries = AutoModel.from_pretrained(checkpoint), Queries.from_triples(graph.test)
    ranks = filtered_ranks(ModelScorer(model), queries, [index_of(model.graph, *graph.splits.values())])
    degrees = model.graph.edges.degrees
    return [ranks.tolist(), np.minimum(degrees(queries.sources), degrees(queries.answers)).tolist()]


def compare(title, axis, groups, path):
    """A table and a plot of MRR and MR. `groups` is {label: {variant: ranks}}."""
    metrics = {
        label: {variant: rank_metrics(ranks) for variant, ranks in group.items()}
        for label, group in groups.items()
        if len(group["plain"])
    }
    lines = [
        f"## {title}",
        "",
        f"| {axis} | Queries | {' | '.join(VARIANTS)} |",
        "|---" * (2 + len(VARIANTS)) + "|",
    ]
    for label, group in metrics.items():
        cells = " | ".join(f"{result['mrr']:.3f} / {result['mr']:,.0f}" for result in group.values())
        lines.append(f"| {label} | {group['plain']['queries']:,} | {cells} |")
    plot(
        title,
        axis,
        {variant: {label: group[variant] for label, group in metrics.items()} for variant in VARIANTS},
        path,
    )
    return "\n".join(lines)


def plot(title, axis, curves, path):
    """`curves` is {variant: {x: metrics}}."""
    figure = Figure(figsize=(9, 3.4), layout="constrained")
    for axes, metric in zip(figure.subplots(1, 2), ("mrr", "mr"), strict=True):
        for variant, curve in curves.items():
            axes.plot(list(curve), [point[metric] for point in curve.values()], marker="o", label=variant)
        axes.set(xlabel=axis, ylabel=metric.upper(), yscale="log" if metric == "mr" else "linear")
        axes.grid(alpha=0.3)
    figure.axes[0].legend()
    figure.suptitle(title)
    figure.savefig(path, dpi=90)


def what_each_got(runs):
    lines = [
        "## What each run got",
        "",
        "| Triples | Model | Minutes | Steps | Encoder layers | Peak GB |",
        "|---" * 6 + "|",
    ]
    for label, group in runs.items():
        for variant, run in group.items():
            got = run.result
            layers = "" if "text_encoder" in VARIANTS[variant] else got["entity_layers"] or "all"
            lines.append(
                f"| {label} | {variant} | {got['minutes']:.1f} | {got['steps']:,} "
                f"| {layers} | {got['peak_gb']:.1f} |"
            )
    return "\n".join(lines)


def over_training(runs, path):
    title = "Validation over training"
    lines = [f"## {title}", "", "| Model | Stage | Minutes | MRR | MR |", "|---" * 5 + "|"]
    curves = {}
    for variant, run in runs.items():
        history = json.loads((run.checkpoint / "training_run.json").read_text())["history"]
        curves[variant] = {entry["seconds"] / 60: entry for entry in history}
        for minutes, entry in curves[variant].items():
            lines.append(
                f"| {variant} | {entry['stage']} | {minutes:.1f} | {entry['mrr']:.3f} | {entry['mr']:,.0f} |"
            )
    plot(title, "Minutes", curves, path)
    return "\n".join(lines)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dataset", type=Path)
    parser.add_argument("output_dir", type=Path)
    parser.add_argument("--minutes", type=float, default=3, help="of each run")
    parser.add_argument("--fractions", type=float, nargs="+", default=[0.1, 1.0])
    parser.add_argument("--model", default="transe")
    parser.add_argument(
        "--hierarchy", default="_hypernym", help="the id of the relation that colours the map"
    )
    arguments = parser.parse_args()
    graph, folder = load_graph(arguments.dataset), arguments.output_dir
    groups = embedding_map.top_level_groups(graph, arguments.hierarchy)

    def run(fraction, options):
        options = options | ({"train_fraction": fraction} if fraction < 1 else {})
        checkpoint, result = trained(arguments.dataset, folder, arguments.model, arguments.minutes, **options)
        ranked = remembered(folder, f"{checkpoint.name}-ranks", partial(rank_test, checkpoint, graph))
        return Run(checkpoint, result, *map(np.array, ranked))

    runs = {
        f"{fraction:.0%}": {variant: run(fraction, options) for variant, options in VARIANTS.items()}
        for fraction in sorted(arguments.fractions)
    }
    fullest = list(runs.values())[-1]

    def ranks(group, least=0, most=np.inf):
        return {
            name: run.ranks[(least <= run.frequencies) & (run.frequencies <= most)]
            for name, run in group.items()
        }

    out = folder / "analyses"
    out.mkdir(exist_ok=True)
    by_size = {label: ranks(group) for label, group in runs.items()}
    by_frequency = {label: ranks(fullest, *bounds) for label, bounds in FREQUENCIES.items()}
    unseen = {label: ranks(group, most=0) for label, group in runs.items()}
    sections = [
        f"# {arguments.model} on {graph.name}, {arguments.minutes:g} minutes a run",
        f"A pair is test MRR / MR. Random scores have an MR of about {graph.num_entities / 2:,.0f}.",
        compare("Less training data", "Training triples", by_size, out / "training-data.png"),
        compare(
            "Rank by entity frequency", "Triples of the rarer entity", by_frequency, out / "frequency.png"
        ),
        compare("Entities unseen in training", "Training triples", unseen, out / "unseen.png"),
        over_training(fullest, out / "over-training.png"),
        embedding_map.draw({name: run.checkpoint for name, run in fullest.items()}, groups, out / "map.png"),
        what_each_got(runs),
    ]
    (out / "tables.md").write_text("\n\n".join(sections) + "\n", encoding="utf-8")
    print("\n\n".join(sections))


if __name__ == "__main__":
    main()
