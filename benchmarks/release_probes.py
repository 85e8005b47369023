"""One measurement of `versus_release.py`, with whichever iHT is in the working directory. It prints JSON.

Usage: python release_probes.py PROBE ARGUMENT ...
"""

import io
import json
import os
import sys
import tempfile
import time
from contextlib import redirect_stdout
from pathlib import Path

sys.path.insert(0, os.getcwd())

import numpy as np
import torch
from transformers import AutoModel, pipeline

import modeling_iht
from datasets_scripts import load_graph
from modeling_iht import ClusterSampler, EncodeOnceCollator, IHTForLinkPrediction, TableCollator, cli

IS_RELEASE = not hasattr(IHTForLinkPrediction, "predict_many")
GPU_MODEL = {"num_neighbors": 4, "max_tokens": 32, "path_bonus": True, "edge_profiles": True}
BATCH_ENTITIES, TABLE_BATCH, TABLE_NEGATIVES = 1024, 1024, 8192


def cpu_seconds_each(make, seconds):
    """The CPU time of one call, after one to warm up, and the mean of what the calls return."""
    make()
    started, results = time.process_time(), []
    while len(results) < 3 or time.process_time() - started < seconds:
        results.append(make())
    return (time.process_time() - started) / len(results), float(np.mean(results))


def host(dataset, encoder):
    """What a rank's CPUs do for a batch under the GPU defaults. The texts' tokens are all alike."""
    torch.set_num_threads(1)
    graph = load_graph(dataset)
    hops = 3 if IS_RELEASE and 2 * len(graph.train) >= 16 * graph.num_entities else 4  # each one's default
    model = IHTForLinkPrediction.from_text_encoder(encoder, graph, path_hops=hops, **GPU_MODEL)
    del graph
    edges, entities, rng = model.graph.edges, model.graph.trained_entities, np.random.default_rng(0)
    model.set_entity_tokens(np.full((edges.num_entities, 32), 5, dtype=np.int32))
    model.set_encodings(torch.zeros(1, model.table_width).expand(edges.num_entities, -1))
    collate = EncodeOnceCollator(model) if IS_RELEASE else EncodeOnceCollator(model, walks=False)
    sampler = ClusterSampler(edges, entities, BATCH_ENTITIES, 16, 0)
    seconds, queries = cpu_seconds_each(lambda: len(collate(sampler.draw())["labels"]), 4)
    result = {"encode-once seconds": seconds, "encode-once queries": queries}
    if IS_RELEASE:
        return result
    table = TableCollator(model, TABLE_NEGATIVES)
    result["table seconds"], result["table queries"] = cpu_seconds_each(
        lambda: len(table(edges[rng.integers(len(edges), size=TABLE_BATCH)])["labels"]), 3
    )
    # On a node, each rank draws all 8 ranks' entities, on one thread, and collates its eighth of the queries.
    sampler = ClusterSampler(edges, entities, 8 * BATCH_ENTITIES, 16, 0)
    collate.ranks, drawn = modeling_iht.ranks.Ranks(0, 8), sampler.draw()
    result["draw seconds of 8 ranks"], _ = cpu_seconds_each(lambda: len(sampler.draw()), 2)
    result["collate seconds of 8 ranks"], result["queries of 8 ranks"] = cpu_seconds_each(
        lambda: len(collate(drawn)["labels"]), 2
    )
    return result


def table(dataset, encoder):
    graph = load_graph(dataset)
    settings = {"text_encoder": encoder, "stages": "table", "table_epochs": 0, "min_steps": 100}
    if not IS_RELEASE:
        settings["graph_counts"] = False  # or the blend's queries would be counted too
    with tempfile.TemporaryDirectory() as folder:
        warm_up = modeling_iht.TrainingArguments(
            Path(folder, "warm-up"), settings=settings | {"min_steps": 1}
        )
        modeling_iht.train(graph, warm_up)
        record = modeling_iht.train(
            graph, modeling_iht.TrainingArguments(Path(folder, "run"), settings=settings)
        )
    return {"queries/s": record["queries"] / record["seconds_spent"]["table"]}


def questions(checkpoint):
    """5,000 by name. The command's start is taken to be a run with 40, in this same process."""
    model, rng = AutoModel.from_pretrained(checkpoint), np.random.default_rng(0)
    edges, names = (
        model.graph.edges[rng.integers(len(model.graph.edges), size=5000)],
        model.graph.entities.names,
    )
    queries = [
        {
            "tail" if relation % 2 else "head": names[source],
            "relation": model.graph.relations.names[relation // 2],
        }
        for source, relation in zip(edges.sources, edges.relations, strict=True)
    ]

    def seconds(ask, some):
        started = time.perf_counter()
        ask(some)
        return time.perf_counter() - started

    def one_by_one(some):
        return [model.predict(**query) for query in some]

    def command(some):
        with tempfile.TemporaryDirectory() as folder, redirect_stdout(io.StringIO()):
            asked = Path(folder, "queries.jsonl")
            asked.write_text("".join(json.dumps(query) + "\n" for query in some))
            assert not cli.run(
                ["predict", checkpoint, "--queries", str(asked), "--output_file", f"{folder}/out.csv"]
            )

    one_by_one(queries[:5])
    result = {"predict in a loop": 10 * seconds(one_by_one, queries[:500])}
    if IS_RELEASE:
        return result
    ways = {
        "predict_many": model.predict_many,
        "pipeline": pipeline("link-prediction", model=model, device="cpu"),
    }
    command(queries[:40])
    start = seconds(command, queries[:40])
    return (
        result
        | {name: seconds(ask, queries) for name, ask in ways.items()}
        | {"command": seconds(command, queries) - start}
    )


if __name__ == "__main__":
    print(json.dumps(globals()[sys.argv[1]](*sys.argv[2:])))
