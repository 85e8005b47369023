"""A rehearsal of Wikidata5M: a synthetic graph of its size, and of a tenth, through every command.

Usage: python benchmarks/scale.py OUTPUT_DIR

The encoder is tiny and random, so this measures all that is around it, and no accuracy. It needs 15 GB of
disk. Finished parts are kept. Run nothing else meanwhile.
"""

import argparse
import json
import subprocess
import time
from functools import partial
from pathlib import Path

import pyarrow.parquet as pq
from random_encoder import save_random_encoder
from runs import IHT, remembered, timed, verdict
from synthetic_graph import write_wikidata5m
from transformers import AutoModel

from datasets_scripts import load_graph
from modeling_iht import evaluate_model

STEPS, TRIPLES, WIDTH = 40, 250, 64
MOST_GB, MOST_PREPARE_MINUTES, MOST_STEP_RATIO, MOST_RATIO = 12, 15, 1.3, 12


def ranking_seconds(model, prepared):
    """In this process, so as not to count its start."""
    model, graph = AutoModel.from_pretrained(model), load_graph(prepared)
    started = time.perf_counter()
    evaluate_model(model, graph, baselines=False, max_triples=TRIPLES)
    return time.perf_counter() - started


def rehearse(folder, scale, encoder, start_seconds):
    files, prepared, model = (folder / name for name in ("files", "prepared", "model"))
    remembered(folder, "files", lambda: bool(write_wikidata5m(files, scale)))
    commands = {
        "prepare": [files, "--output_dir", prepared, "--overwrite"],
        "train": ["--dataset", prepared, "--output_dir", model, "--text_encoder", encoder, "--overwrite"],
        "evaluate": [model, "--dataset", prepared, "--max_triples", TRIPLES],
    }
    commands["train"] += ["--max_steps", STEPS]
    runs = {name: remembered(folder, name, partial(timed, name, *flags)) for name, flags in commands.items()}
    head, relation = (
        next(pq.ParquetFile(prepared / f"{table}.parquet").iter_batches(1))["id"][0]
        for table in ("entities", "relations")
    )
    predict = partial(timed, "predict", model, "--head", head, "--relation", relation)
    runs["predict"] = remembered(folder, "predict", predict)
    record = json.loads((model / "training_run.json").read_text())
    ends = {entry["stage"]: entry["step"] for entry in record["history"] if entry["step"]}
    starts = [0, *ends.values()]
    seconds = {"prepare": runs["prepare"]["seconds"] - start_seconds}
    for (stage, end), start in zip(ends.items(), starts, strict=False):
        seconds[f"a step of {stage}"] = record["seconds_spent"][stage] / (end - start)
    return runs, seconds, partial(remembered, folder, "ranking", partial(ranking_seconds, model, prepared))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("output_dir", type=Path)
    folder = parser.parse_args().output_dir
    save_random_encoder(folder / "tiny-encoder", WIDTH, 1, inner_width=WIDTH)
    started = time.perf_counter()
    subprocess.run([*IHT, "--help"], check=True, capture_output=True)
    start = time.perf_counter() - started  # left out of the ratios, which it would flatter
    (runs, big, rank_big), (_, small, rank_small) = (
        rehearse(folder / name, scale, folder / "tiny-encoder", start)
        for name, scale in (("whole", 1), ("tenth", 0.1))
    )
    small["ranking"], big["ranking"] = rank_small(), rank_big()

    counts, test = runs["prepare"]["output"], runs["evaluate"]["output"]
    print(f"{counts['entities']:,} entities, {counts['triples']:,} triples")
    print(f"{test['queries']} test queries, ranked among {test['candidates']:,}")
    print(f"the table takes {4 * WIDTH * counts['entities'] / 1e9:.2f} GB")
    for name, run in runs.items():
        peak = run["peak_gb"]
        print(f"iht {name}: {run['seconds']:.0f} s, {peak:.2f} GB ({verdict(peak < MOST_GB)} {MOST_GB})")
    print(f"prepare {verdict(big['prepare'] < 60 * MOST_PREPARE_MINUTES)} {MOST_PREPARE_MINUTES} minutes")
    for name, seconds in big.items():
        ratio, most = seconds / small[name], MOST_STEP_RATIO if "step" in name else MOST_RATIO
        times = f"{seconds:.3f} s against {small[name]:.3f} s"
        print(f"{name}: {times}, {ratio:.2f}x ({verdict(ratio <= most)} {most}x)")


if __name__ == "__main__":
    main()
