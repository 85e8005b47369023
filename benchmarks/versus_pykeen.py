"""The embedding models beside PyKEEN's: agreement, speed, and a race to a validation MRR.

Usage: python benchmarks/versus_pykeen.py DATA_DIR OUTPUT_DIR [agreement] [speed] [race]

Needs the `benchmark` extra. Both sides have torch's threads. Each result is kept in OUTPUT_DIR, so the
command can be stopped and repeated. Run nothing else meanwhile.
"""

import argparse
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
import pykeen_side as peer
import torch
from runs import remembered, verdict

from datasets_scripts import load_graph
from modeling_iht import PretrainKGEForLinkPrediction, TrainingArguments, evaluate_model, train
from modeling_iht.evaluation.matching import index_of
from modeling_iht.evaluation.ranking import ModelScorer, filtered_ranks
from modeling_iht.models.edges import Queries
from modeling_iht.models.model_graph import ModelGraph
from modeling_iht.ranks import ALONE
from modeling_iht.recipes.kge_recipe import resolve_recipe
from modeling_iht.recipes.kge_stages import build_model, build_stages
from modeling_iht.training.hardware import make_accelerator
from modeling_iht.training.stage_runner import StageRunner

# With its norm. PyKEEN's TransE has 1 by default and ours has 2, and PyKEEN's RotatE has only 2.
TIMED = [("transe", 1), ("transe", 2), ("complex", 2), ("rotate", 2)]
SPEED = {"dimension": 500, "batch_size": 512, "negatives": 128, "learning_rate": 1e-3, "margin": 6.0}
RACE = {"dimension": 200, "batch_size": 512, "negatives": 32, "learning_rate": 3e-3, "margin": 6.0}
LIKE_PYKEEN = {
    "loss": "self_adversarial",
    "optimizer": "adam",
    "negative_sampling": "own",
    "reciprocal": False,
    "regularization": 0,
}
SECONDS, RACE_SECONDS = 5, 600


def agreement(data_dir, output_dir):
    graph = load_graph(data_dir / "codex-s")
    for scorer, norm in [*TIMED, ("distmult", 2), ("quate", 2)]:
        result = remembered(
            output_dir, f"agreement-{scorer}-{norm}", partial(compare_ranks, graph, scorer, norm)
        )
        print(
            f"{scorer}, norm {norm}: scores differ by at most {result['score_error']:.1e} of their spread; "
            f"{result['different']} of {result['queries']:,} ranks differ, by at most {result['rank_error']}"
        )


def compare_ranks(graph, scorer, norm):
    torch.manual_seed(0)
    settings = {"scorer": scorer, "norm": norm, "dimension": 32, "init_range": 1.0, "vector_range": 1.0}
    ours = PretrainKGEForLinkPrediction.from_text_encoder("none", graph, **settings).requires_grad_(False)
    ours.entities.weight[1::10] = ours.entities.weight[:-1:10]  # so that there are ties
    theirs = peer.with_weights(graph, scorer, norm, ours.entities.weight, ours.relations.weight)
    queries, scoring = Queries.from_triples(graph.test), ModelScorer(ours)
    scores = scoring.score(scoring.encode(queries).vectors, slice(None))
    ranks = filtered_ranks(scoring, queries, [index_of(ours.graph, *graph.splits.values())])
    errors = np.abs(ranks - peer.ranks(theirs, graph.test, [graph.train, graph.validation]))
    return {
        "score_error": float((scores - peer.scores(theirs, graph.test)).abs().max() / scores.std()),
        "different": int((errors > 0).sum()),
        "rank_error": int(errors.max()),
        "queries": len(queries),
    }


def speed(data_dir, output_dir):
    graph = load_graph(data_dir / "WN18RR")
    for scorer, norm in TIMED:
        rates = remembered(output_dir, f"speed-{scorer}-{norm}", partial(measure_speed, graph, scorer, norm))
        print(f"{scorer}, norm {norm}; PyKEEN evaluates fastest at batch size {rates['best_batch']}")
        for label, theirs, target in (
            ("training, same batches", "PyKEEN training", 10),
            ("training, default recipe", "PyKEEN training", 50),
            ("evaluation", "PyKEEN evaluation", 30),
        ):
            if label in rates:
                ratio = rates[label] / rates[theirs]
                print(
                    f"  {label}: {rates[label]:,.0f}/s against {rates[theirs]:,.1f}/s, "
                    f"{ratio:,.1f}x ({verdict(ratio >= target)} {target}x)"
                )
        if scorer == "complex":
            share = rates["evaluation"] / rates["products alone"]
            print(f"  evaluation runs at {share:.0%} of the matrix-product rate")


def measure_speed(graph, scorer, norm):
    theirs = peer.build(graph, scorer, norm, SPEED)
    rates = {"PyKEEN training": peer.train(theirs, graph, SPEED, 2 * SECONDS)}
    rates["PyKEEN evaluation"], rates["best_batch"] = peer.best_evaluation_rate(theirs, graph, SECONDS / 2)
    ours, rates["training, same batches"] = training_rate(graph, scorer, SPEED | LIKE_PYKEEN | {"norm": norm})
    if norm == 2:
        _, rates["training, default recipe"] = training_rate(graph, scorer, {"dimension": SPEED["dimension"]})
    started = time.perf_counter()
    rates["evaluation"] = evaluate_model(ours, graph, baselines=False)["queries"] / (
        time.perf_counter() - started
    )
    square = torch.randn(2048, 2048)
    started = time.perf_counter()
    for _ in range(10):
        square @ square
    rates["products alone"] = 10 * 2048**3 / (time.perf_counter() - started) / ours.entity_table().numel()
    return rates


def training_rate(graph, scorer, settings):
    """Whole steps, from sampling to the update. A triple that is asked both ways counts once."""
    accelerator = make_accelerator("no", [], Path())
    recipe = resolve_recipe(scorer, "default", settings | {"text_encoder": "none"}, graph, False)
    model = build_model(recipe, ModelGraph.from_knowledge_graph(graph)).to(accelerator.device)
    (stage,) = build_stages(recipe, model, graph.validation, seed=0, ranks=ALONE)
    runner = StageRunner(accelerator, model, stage, recipe)
    runner.step(0.2)
    started, triples = time.perf_counter(), 0
    while time.perf_counter() - started < SECONDS:
        triples += runner.step(0.2)[1]
    return model, triples / (2 if recipe.negative_sampling == "shared" else 1) / (
        time.perf_counter() - started
    )


def race(data_dir, output_dir):
    graph = load_graph(data_dir / "codex-s")
    for scorer in ("transe", "complex", "rotate"):
        goal = remembered(
            output_dir, f"race-pykeen-{scorer}", partial(pykeen_after_ten_minutes, graph, scorer)
        )["mrr"]
        history = remembered(output_dir, f"race-iht-{scorer}", partial(short_run, graph, scorer))
        seconds = next((entry["seconds"] for entry in history if entry["mrr"] >= goal), None)
        outcome = (
            f"reach it after {seconds:.1f} s, {RACE_SECONDS / seconds:.0f}x sooner"
            if seconds
            else "do not reach it"
        )
        print(
            f"{scorer}: PyKEEN has validation MRR {goal:.3f}. We {outcome} "
            f"({verdict(seconds and RACE_SECONDS / seconds >= 20)} 20x), and end at {history[-1]['mrr']:.3f}"
        )


def pykeen_after_ten_minutes(graph, scorer):
    model = peer.build(graph, scorer, 1, RACE)
    rate = peer.train(model, graph, RACE, RACE_SECONDS)
    return {
        "mrr": float((1 / peer.ranks(model, graph.validation, [graph.train])).mean()),
        "triples_per_second": rate,
    }


def short_run(graph, scorer):
    """Its seconds include setting up, saving states and validating. PyKEEN's count training alone."""
    with tempfile.TemporaryDirectory() as folder:
        settings = {"dimension": RACE["dimension"]}
        history = train(graph, TrainingArguments(folder, scorer, settings=settings, max_minutes=0.5))[
            "history"
        ]
    assert history[-1]["queries"] == 2 * len(graph.validation), "the budget cut the validation split"
    return history


def main():
    parts = {part.__name__: part for part in (agreement, speed, race)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data_dir", type=Path)
    parser.add_argument("output_dir", type=Path)
    parser.add_argument("parts", nargs="*", default=list(parts), help=f"of {', '.join(parts)}")
    arguments = parser.parse_args()
    if torch.cuda.is_available():
        parser.error("This compares the two on a CPU. Set CUDA_VISIBLE_DEVICES to nothing.")
    for name in arguments.parts:
        parts[name](arguments.data_dir, arguments.output_dir)


if __name__ == "__main__":
    main()
