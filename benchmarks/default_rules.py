"""What each rule by which the default recipe adapts earns in validation MRR, on graphs that did not shape it.

Usage: python benchmarks/default_rules.py OUTPUT_DIR DATASET [DATASET ...] [--rules RULE ...] [--minutes M]

Each rule that acts on a graph is turned off, in a run of the same minutes. The rules for inductive graphs get
a split that holds out whole entities. `another-seed` changes no setting, and so shows the noise. Test triples
are never ranked. A result that is in OUTPUT_DIR is not made again. The table is printed as Markdown.
"""

import argparse
import tempfile
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
from runs import remembered
from scipy import sparse
from scipy.sparse.csgraph import breadth_first_order
from transformers import AutoModel

from datasets_scripts import KnowledgeGraph, load_graph
from datasets_scripts.splits import split_by_entities
from modeling_iht import TrainingArguments, evaluate_model, train
from modeling_iht.recipes.iht_recipe import IHTRecipe, default_recipe

# No run drops layers to suit its budget.
FIXED = {"entity_layers": 6}


@dataclass(frozen=True)
class Rule:
    """Without it, its `settings` have their usual values."""

    settings: tuple[str, ...] = ()
    inductive: bool = False
    seed: int = 0

    def usual_settings(self):
        return {name: getattr(IHTRecipe, name) for name in self.settings}

    def acts_on(self, graph, minutes):
        adapted = default_recipe(graph, on_gpu=False, minutes=minutes)
        return not self.settings or adapted != adapted.updated(self.usual_settings())


RULES = {
    "another-seed": Rule(seed=1),
    "table-share": Rule(("table_share",)),
    "inductive-small-steps": Rule(("batch_entities", "encoder_learning_rate"), inductive=True),
    "inductive-words": Rule(("word_bonus",), inductive=True),
}


def nearest_part(graph, entities):
    """The entities nearest to the one with most edges, and the triples among them."""
    if graph.num_entities <= entities:
        return graph
    heads, _, tails = graph.train.T
    links = sparse.csr_array((np.ones(len(heads)), (heads, tails)), shape=(graph.num_entities,) * 2)
    hub = np.bincount(np.r_[heads, tails]).argmax()
    kept = np.sort(breadth_first_order(links, hub, directed=False)[0][:entities])
    splits = {name: split[np.isin(split[:, ::2], kept).all(1)] for name, split in graph.splits.items()}
    for split in splits.values():
        split[:, ::2] = np.searchsorted(kept, split[:, ::2])
    return KnowledgeGraph(graph.entities.take(kept), graph.relations, **splits, name=graph.name)


def measure(graph, without, minutes, counts):
    settings = FIXED | {"graph_counts": counts} | without.usual_settings()
    with tempfile.TemporaryDirectory() as folder:
        arguments = TrainingArguments(folder, settings=settings, seed=without.seed, max_minutes=minutes)
        record = train(graph, arguments)
        result = evaluate_model(AutoModel.from_pretrained(folder), graph, "validation", baselines=False)
    return {"steps": record["steps"], "queries": result["queries"], "mrr": result["mrr"]}


def compare(graph, name, rule, arguments):
    """The default's result, and that without the rule."""
    kind = "inductive" if rule.inductive else "transductive"
    runs = f"{graph.name}-{graph.num_entities}-{kind}-{arguments.minutes:g}{'-counts' * arguments.counts}"
    return [
        remembered(
            arguments.output_dir,
            f"{runs}-{label}",
            partial(measure, graph, without, arguments.minutes, arguments.counts),
        )
        for label, without in (("default", Rule()), (name, rule))
    ]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("output_dir", type=Path)
    parser.add_argument("datasets", nargs="+")
    parser.add_argument("--rules", nargs="+", default=list(RULES), choices=RULES)
    parser.add_argument("--minutes", type=float, default=0.5, help="of each run")
    parser.add_argument("--entities", type=int, default=2500, help="a larger graph is cut to this many")
    parser.add_argument("--counts", action="store_true", help="judge the whole model, not its trained part")
    arguments = parser.parse_args()
    print(
        "| Graph | Entities | Rule | Queries | With it | Without | It earns |\n|---|---|---|---|---|---|---|"
    )
    for dataset in arguments.datasets:
        part = nearest_part(load_graph(dataset), arguments.entities)
        for name in arguments.rules:
            rule = RULES[name]
            graph = split_by_entities(part, seed=0) if rule.inductive else part
            if rule.acts_on(graph, arguments.minutes):
                on, off = compare(graph, name, rule, arguments)
                print(
                    f"| {part.name} | {part.num_entities:,} | {name} | {on['queries']:,} | {on['mrr']:.3f} "
                    f"| {off['mrr']:.3f} | {on['mrr'] - off['mrr']:+.3f} |",
                    flush=True,
                )


if __name__ == "__main__":
    main()
