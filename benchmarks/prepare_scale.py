"""`iht prepare` on a CSV of ten million edges, on one of a tenth as many, and at Wikidata5M's size.

Usage: python benchmarks/prepare_scale.py OUTPUT_DIR [--rows N] [--scale S] [--against CHECKOUT]

The graphs are made up. The CSV has an entity for every ten rows and a skew towards hubs. They take 8 GB.
With `--against`, the code of another checkout, such as an earlier release, prepares the same files.
Finished parts are kept. Run nothing else meanwhile.
"""

import argparse
import subprocess
import sys
from functools import partial
from pathlib import Path

import numpy as np
from runs import remembered, timed, verdict

MOST_GB, MOST_GROWTH, MOST_AGAINST = 4, 12, 1.05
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


def write_wikidata5m(folder, scale):
    """In a process of its own, since a child's peak memory starts from its parent's."""
    script = Path(__file__).with_name("synthetic_graph.py")
    return subprocess.run([sys.executable, script, folder, f"--scale={scale}"], check=True).returncode


def prepare(source, name, checkout=None):
    output = source.parent / name
    run = partial(timed, "prepare", source, "--output_dir", output, "--overwrite", checkout=checkout)
    return remembered(source.parent, name, run)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("output_dir", type=Path)
    parser.add_argument("--rows", type=int, default=10_000_000)
    parser.add_argument("--scale", type=float, default=1, help="of Wikidata5M's size")
    parser.add_argument("--against", type=Path, metavar="CHECKOUT")
    arguments = parser.parse_args()
    folder = arguments.output_dir.resolve()
    # The smallest file shows what the command takes to start.
    writers = {
        folder / f"{rows}-rows" / "edges.csv": partial(write_edges, rows=rows)
        for rows in (1_000, arguments.rows // 10, arguments.rows)
    }
    writers[folder / f"wikidata5m-{arguments.scale:g}" / "files"] = partial(
        write_wikidata5m, scale=arguments.scale
    )
    runs = []
    for source, write in writers.items():
        remembered(source.parent, "written", partial(write, source))
        runs.append(run := prepare(source, "prepared"))
        print(f"{source.parent.name}: {run['seconds']:.1f} s, {run['peak_gb']:.2f} GB")
        if arguments.against:
            other = prepare(source, "against", arguments.against)
            worst = max(run[figure] / other[figure] for figure in ("seconds", "peak_gb"))
            figures = f"{other['seconds']:.1f} s, {other['peak_gb']:.2f} GB"
            print(f"  against {figures} ({worst:.2f}x {verdict(worst <= MOST_AGAINST)} {MOST_AGAINST}x)")
    start, small, big, _ = runs
    growth = (big["seconds"] - start["seconds"]) / (small["seconds"] - start["seconds"])
    print(f"The CSV's memory {verdict(big['peak_gb'] < MOST_GB)} {MOST_GB} GB")
    print(
        f"Ten times the rows, less the start: {growth:.1f}x ({verdict(growth <= MOST_GROWTH)} {MOST_GROWTH}x)"
    )


if __name__ == "__main__":
    main()
