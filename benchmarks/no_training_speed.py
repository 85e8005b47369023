"""Time and memory with no training: a report, a second question, ranking, and a graph ten times the size.

    python benchmarks/no_training_speed.py FOLDER po.obo hp.obo

Each time is a whole command's, start-up included, but for the ranking rate. "Cold" is iHT's cache of texts
and counts: the encoder has been downloaded, and Python and numba have compiled what they keep on disk.
The last graph is also the one that is made larger, as copies of itself that share no entity and no text.
"""

import argparse
import os
import shutil
import time
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa
from runs import remembered, timed
from synthetic_graph import WORDS

from datasets_scripts import KnowledgeGraph, load_graph
from modeling_iht import pretrained_model
from modeling_iht.evaluation.ranking import ModelScorer, filtered_ranks
from modeling_iht.models.edges import Queries

TIMES_LARGER, RANKED_TRIPLES = 10, 1000


def cost(*command):
    run = timed(*command)
    return {"seconds": run["seconds"], "peak_gb": run["peak_gb"]}


def empty_cache(folder):
    """For the commands that follow."""
    shutil.rmtree(folder / "cache", ignore_errors=True)
    os.environ["HF_ASSETS_CACHE"] = str(folder / "cache")


def report(source, folder):
    outputs = "--output_file", folder / f"{source.stem}.csv", "--report", folder / f"{source.stem}.html"
    return cost("suggest", "--dataset", source, *outputs)


def question(source, graph):
    head, relation, _ = graph.train[0]
    asked = f"--head={graph.entities['id'][head]}", f"--relation={graph.relations['id'][relation]}"
    return cost("predict", "--dataset", source, *asked)


def queries_per_second(graph):
    model = pretrained_model(graph, use_cache=False)
    queries, known = (
        Queries.from_triples(graph.test[:RANKED_TRIPLES]),
        (model.graph.edges, model.graph.held_out),
    )
    filtered_ranks(ModelScorer(model), queries[:64], known)  # loads the compiled loops
    started = time.perf_counter()
    filtered_ranks(ModelScorer(model), queries, known)
    return len(queries) / (time.perf_counter() - started)


def measure_commands(source, folder):
    graph = load_graph(source)
    empty_cache(folder)
    costs = {"report, cold": report(source, folder), "report, warm": report(source, folder)}
    empty_cache(folder)
    costs |= {"first question": question(source, graph), "second question": question(source, graph)}
    return {"costs": costs, "queries_per_second": queries_per_second(graph)}


def copied(graph, copies):
    """Each copy's names begin with a made-up word of its own, so that every text has to be encoded."""
    tables = []
    for copy in range(copies):
        rows = graph.entities.to_pylist()
        for row in rows:
            row |= {"id": f"{copy}-{row['id']}", "name": f"{WORDS[5 * copy]} {row['name']}"}
        tables.append(pa.Table.from_pylist(rows, graph.entities.schema))
    shifts = [np.int32([1, 0, 1]) * copy * graph.num_entities for copy in range(copies)]
    splits = {
        name: np.concatenate([split + shift for shift in shifts]) for name, split in graph.splits.items()
    }
    return KnowledgeGraph(pa.concat_tables(tables), graph.relations, **splits, name=f"{graph.name}-x{copies}")


def measure_size(source, copies, folder):
    graph = copied(load_graph(source), copies)
    graph.save(prepared := folder / graph.name, overwrite=True)
    empty_cache(folder)
    return report(prepared, folder) | {"entities": graph.num_entities}


def main(folder, sources):
    remembered(folder, "warm-up", partial(measure_size, sources[0], 1, folder))
    print("| Graph | Command | Seconds | Peak GB |\n|---|---|---|---|")
    rates = {}
    for source in sources:
        found = remembered(folder, source.stem, partial(measure_commands, source, folder))
        rates[source.name] = found["queries_per_second"]
        for name, run in found["costs"].items():
            print(f"| {source.name} | {name} | {run['seconds']:.1f} | {run['peak_gb']:.2f} |")
    print("\nRanking, in queries/s: " + ", ".join(f"{name} {rate:,.0f}" for name, rate in rates.items()))
    source = sources[-1]
    small, large = (
        remembered(folder, f"{source.stem}-x{copies}", partial(measure_size, source, copies, folder))
        for copies in (1, TIMES_LARGER)
    )
    print(f"\nA cold report of {large['entities']:,} entities, beside one of {small['entities']:,}:")
    for key, unit in (("seconds", "s"), ("peak_gb", "GB")):
        print(f"  {large[key]:.1f} {unit} and {small[key]:.1f} {unit}, {large[key] / small[key]:.1f} times")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path, help="for the results, which are measured only once")
    parser.add_argument("sources", type=Path, nargs="+", help="graphs, the smallest first")
    main(**vars(parser.parse_args()))
