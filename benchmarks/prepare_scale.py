"""`iht prepare` on a CSV of ten million edges, and on one of a tenth as many.

Usage: python benchmarks/prepare_scale.py OUTPUT_DIR [--rows N]

The graph is made up, with an entity for every ten rows and a skew towards hubs. It needs 1 GB of disk.
Finished parts are kept. Run nothing else meanwhile.
"""

import argparse
import subprocess
import time
from functools import partial
from pathlib import Path

import numpy as np
from runs import IHT, remembered, timed, verdict

MOST_GB, MOST_RATIO = 4, 12
RELATIONS, ROWS_AN_ENTITY, BLOCK_ROWS = 200, 10, 100_000


def write_edges(path, rows):
    random, entities = np.random.default_rng(0), rows // ROWS_AN_ENTITY
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("w") as file:
        file.write("subject,predicate,object\n")
        for start in range(0, rows, BLOCK_ROWS):
            draws = random.random((min(BLOCK_ROWS, rows - start), 3)) ** (1, 3, 3)
            block = (draws * (entities, RELATIONS, entities)).astype(int).tolist()
            file.writelines(f"EX:{h:07},ex:relation_{r},EX:{t:07}\n" for h, r, t in block)
    return rows


def prepare(folder, rows):
    edges = folder / "edges.csv"
    remembered(folder, "edges", partial(write_edges, edges, rows))
    run = partial(timed, "prepare", edges, "--output_dir", folder / "prepared", "--overwrite")
    return remembered(folder, "prepare", run)


def start_seconds():
    started = time.perf_counter()
    subprocess.run([*IHT, "--help"], check=True, capture_output=True)
    return time.perf_counter() - started


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("output_dir", type=Path)
    parser.add_argument("--rows", type=int, default=10_000_000)
    arguments = parser.parse_args()
    start = min(start_seconds(), start_seconds())  # The first may wait for the disk.
    small, big = (
        prepare(arguments.output_dir / f"{rows}-rows", rows)
        for rows in (arguments.rows // 10, arguments.rows)
    )
    for run in (small, big):
        counts = run["output"]
        size = f"{counts['rows'][0]['rows']:,} rows, {counts['entities']:,} entities"
        print(f"{size}: {run['seconds']:.1f} s, {run['peak_gb']:.2f} GB")
    print(f"memory {verdict(big['peak_gb'] < MOST_GB)} {MOST_GB} GB")
    for name, spent in (
        ("the whole command", 0),
        (f"without the {start:.1f} s that it takes to start", start),
    ):
        ratio = (big["seconds"] - spent) / (small["seconds"] - spent)
        print(f"{name}: {ratio:.1f}x ({verdict(ratio <= MOST_RATIO)} {MOST_RATIO}x)")


if __name__ == "__main__":
    main()
