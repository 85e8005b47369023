"""Suggestions for graphs that are no hierarchies, where no later release can confirm them.

Usage: python benchmarks/hidden_links.py RELEASE OUTPUT_DIR GRAPH ...

A tenth of each graph's links is removed before any step sees it. RELEASE is a checkout of 0.1.0, which trains
for a minute, so run nothing else meanwhile. Finished measurements are kept.
"""

import argparse
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from runs import remembered, timed

from datasets_scripts import load_graph

HIDDEN_SHARE, ROWS = 0.1, 100


def as_tables(graph, folder, triples=None):
    """Writes the graph, or some of its triples, as tables with no split. Returns the flags that read them."""
    heads, relations, tails = (np.concatenate([*graph.splits.values()]) if triples is None else triples).T
    ids, relation_ids = graph.entities["id"], graph.relations["id"]
    edges = {"head": ids.take(heads), "relation": relation_ids.take(relations), "tail": ids.take(tails)}
    folder.mkdir(parents=True, exist_ok=True)
    pq.write_table(pa.table(edges), folder / "edges.parquet")
    pq.write_table(graph.entities.select(["id", "name", "description"]), folder / "entities.parquet")
    return "--dataset", folder / "edges.parquet", "--entities", folder / "entities.parquet"


def listed(hidden, folder, *source, checkout=None):
    flags = "--output_file", folder / ("release.csv" if checkout else "now.csv"), "--top_k", ROWS
    rows = timed("suggest", *source, *flags, checkout=checkout)["output"]["suggestions"]
    return {
        "found": sum((row["head"], row["relation"], row["tail"]) in hidden for row in rows),
        "claimed": round(sum(row["probability"] for row in rows)),
    }


def of_release(hidden, folder, source, checkout):
    timed(
        "train", *source, "--output_dir", folder / "run", "--max_minutes", 1, "--overwrite", checkout=checkout
    )
    return listed(hidden, folder, folder / "run", checkout=checkout)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    for name, count in (("release", None), ("output_dir", None), ("graphs", "+")):
        parser.add_argument(name, nargs=count, type=lambda text: Path(text).resolve())
    given = parser.parse_args()
    for path in given.graphs:
        graph, folder = load_graph(path), given.output_dir / path.name
        triples = np.random.default_rng(0).permutation(
            np.unique(np.concatenate([*graph.splits.values()]), axis=0)
        )
        removed, kept = np.split(triples, [round(HIDDEN_SHARE * len(triples))])
        entities, relations = graph.entities["id"].to_pylist(), graph.relations["id"].to_pylist()
        hidden = {(entities[head], relations[relation], entities[tail]) for head, relation, tail in removed}
        source = as_tables(graph, folder, kept)
        now = remembered(folder, "now", partial(listed, hidden, folder, *source))
        before = remembered(folder, "release", partial(of_release, hidden, folder, source, given.release))
        print(
            f"{path.name}: {len(hidden):,} hidden. Of the top {ROWS}, now {now}; 0.1.0 {before}", flush=True
        )


if __name__ == "__main__":
    main()
