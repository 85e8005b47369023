"""MRR against minutes, from the iHT runs that `accuracy.py` has made.

Usage: python benchmarks/accuracy_plot.py OUTPUT_DIR PICTURE
"""

import json
import sys
from collections import defaultdict
from pathlib import Path

import matplotlib.pyplot as plt


def main(output_dir, picture):
    runs = defaultdict(list)
    for result in sorted(Path(output_dir).glob("*-iht-*.json")):
        record = json.loads((result.with_suffix("") / "training_run.json").read_text())
        if record["max_minutes"] > 1:
            runs[record["dataset"]["name"]].append((record["history"], json.loads(result.read_text())))
    figure, axes = plt.subplots(figsize=(8, 4.5), layout="constrained")
    for index, (name, results) in enumerate(runs.items()):
        for history, result in results:
            minutes, mrr = zip(*((entry["seconds"] / 60, entry["mrr"]) for entry in history), strict=True)
            (line,) = axes.plot(minutes, mrr, ".-", color=f"C{index}", alpha=0.6, linewidth=1)
            axes.plot(result["minutes"], result["test"]["mrr"], "*", color=f"C{index}", markersize=11)
        line.set_label(name)
    axes.set(
        xlabel="Minutes on two cores",
        ylabel="MRR",
        xlim=0,
        title="Validation during each run; ★ is its test MRR",
    )
    axes.grid(alpha=0.3)
    axes.legend()
    figure.savefig(picture, dpi=110)


if __name__ == "__main__":
    main(*sys.argv[1:])
