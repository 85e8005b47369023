"""What each part of the default iHT earns, and the paper's ablations, all in the same minutes.

Usage: python benchmarks/ablations.py DATASET OUTPUT_DIR [ROW ...] [--entities N] [--minutes M]

A result that is in OUTPUT_DIR is not made again. The table is printed as Markdown.
"""

import argparse
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
from runs import remembered
from scipy import sparse
from scipy.sparse.csgraph import depth_first_order
from transformers import AutoModel

from datasets_scripts import KnowledgeGraph, load_graph
from modeling_iht import TrainingArguments, evaluate_model, train
from modeling_iht.recipes.iht_recipe import IHTRecipe

# No run drops layers to suit its budget, and smaller batches leave the encoder enough steps.
SCALED_DOWN = {"entity_layers": 6, "batch_entities": 96}
ROWS = {
    "default": {},
    "default-seed-1": {"seed": 1},
    "no-paths": {"path_hops": 0},
    "two-hops": {"path_hops": 2},
    "no-profiles": {"edge_profiles": False},
    "no-gates": {"relation_gates": False},
    "shared-words": {"word_bonus": True},
    "no-neighbours-shared-words": {"num_neighbors": 0, "word_bonus": True},
    "table-stage-only": {"stages": "table"},
    "encode-once-only": {"stages": "encode_once"},
    "paper-batches": {"stages": "paper", "batch_size": 16, "negatives": 64},
    "early-fusion": {"early_fusion": True, "stages": "paper", "batch_size": 16, "negatives": 64},
    "no-neighbours": {"num_neighbors": 0},
    "random-init": {"random_init": True},
    "names-only": {"entity_text": "names"},
    "names-only-long-table": {"entity_text": "names", "table_share": 0.6},
    "layers-3-4": {"entity_layers": 3, "context_layers": 4},
    "negatives-64": {"table_negatives": 64},
    "negatives-all": {"table_negatives": 10**6},
}


def connected_part(graph, entities):
    """The entities that a depth-first walk over the commonest relation meets first: whole subtrees."""
    triples = np.concatenate([*graph.splits.values()])
    heads, _, tails = triples[triples[:, 1] == np.bincount(triples[:, 1]).argmax()].T
    links = sparse.csr_array((np.ones(len(heads)), (heads, tails)), shape=(graph.num_entities,) * 2)
    kept = np.sort(depth_first_order(links, np.bincount(tails).argmax(), directed=False)[0][:entities])
    splits = {name: split[np.isin(split[:, ::2], kept).all(1)] for name, split in graph.splits.items()}
    for split in splits.values():
        split[:, ::2] = np.searchsorted(kept, split[:, ::2])
    return KnowledgeGraph(graph.entities.take(kept), graph.relations, **splits, name=f"part of {graph.name}")


def measure(graph, minutes, seed=0, **settings):
    with tempfile.TemporaryDirectory() as folder:
        idle = IHTRecipe().updated(settings).idle_settings(SCALED_DOWN)
        settings = {name: value for name, value in SCALED_DOWN.items() if name not in idle} | settings
        settings["graph_counts"] = False  # they would make up for what is taken away
        record = train(graph, TrainingArguments(folder, settings=settings, seed=seed, max_minutes=minutes))
        model = AutoModel.from_pretrained(folder)
        found = {
            split: evaluate_model(model, graph, split, baselines=False) for split in ("validation", "test")
        }
    return {"queries": record["queries"], **{split: result["mrr"] for split, result in found.items()}}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dataset")
    parser.add_argument("output_dir", type=Path)
    parser.add_argument("rows", nargs="*", default=list(ROWS), help=f"of {', '.join(ROWS)}")
    parser.add_argument("--entities", type=int, default=6000)
    parser.add_argument("--minutes", type=float, default=0.6)
    arguments = parser.parse_args()
    graph = connected_part(load_graph(arguments.dataset), arguments.entities)
    print(f"{graph}\n\n| Run | Queries trained | Validation MRR | Test MRR |\n|---|---|---|---|")
    for name in arguments.rows:
        row = remembered(arguments.output_dir, name, partial(measure, graph, arguments.minutes, **ROWS[name]))
        print(f"| {name} | {row['queries']:,} | {row['validation']:.3f} | {row['test']:.3f} |", flush=True)


if __name__ == "__main__":
    main()
