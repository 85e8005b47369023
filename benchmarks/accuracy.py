"""Test MRR, wall time and peak memory of the default recipe under time budgets.

Usage: python benchmarks/accuracy.py DATA_DIR OUTPUT_DIR [RUN ...]

DATA_DIR holds the benchmark folders. A run whose result is in OUTPUT_DIR is not made again, so the
command can be stopped and repeated. Run nothing else meanwhile: a run learns less on a busy machine.
"""

import argparse
import json
import os
import subprocess
import sys
import time
from pathlib import Path

# name: (folder, minutes, target test MRR)
RUNS = {"umls-5": ("umls", 5, 0.80), "wn18rr-10": ("WN18RR", 10, 0.55), "wn18rr-30": ("WN18RR", 30, 0.60)}
IHT = [sys.executable, "-m", "modeling_iht.cli"]


def measure(dataset, minutes, model):
    started = time.perf_counter()
    flags = ["--dataset", dataset, "--output_dir", model, "--max_minutes", str(minutes), "--overwrite"]
    _, status, usage = os.wait4(subprocess.Popen([*IHT, "train", *flags]).pid, 0)
    if status:
        sys.exit("Training failed.")
    seconds = time.perf_counter() - started
    test = json.loads(subprocess.check_output([*IHT, "evaluate", model, "--dataset", dataset, "--json"]))
    peak_bytes = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return {"minutes": seconds / 60, "peak_gb": peak_bytes / 1e9, "test": test}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data_dir", type=Path)
    parser.add_argument("output_dir", type=Path)
    parser.add_argument("runs", nargs="*", default=list(RUNS), help=f"of {', '.join(RUNS)}")
    arguments = parser.parse_args()
    for name in arguments.runs:
        folder, minutes, target = RUNS[name]
        saved = arguments.output_dir / f"{name}.json"
        if not saved.exists():
            saved.write_text(
                json.dumps(measure(arguments.data_dir / folder, minutes, arguments.output_dir / name))
            )
        result = json.loads(saved.read_text())
        test = result["test"]
        baselines = ", ".join(f"{label} {metrics['mrr']:.3f}" for label, metrics in test["baselines"].items())
        verdict = "meets" if test["mrr"] >= target else "MISSES"
        print(
            f"{name}: test MRR {test['mrr']:.3f} ({verdict} {target}), "
            f"{result['minutes']:.2f} minutes, {result['peak_gb']:.2f} GB; baselines: {baselines}",
            flush=True,
        )


if __name__ == "__main__":
    main()
