"""Test figures, wall time and peak memory of the default recipes under time budgets.

Usage: python benchmarks/accuracy.py DATA_DIR OUTPUT_DIR [RUN ...] [--minutes M] [--seeds S ...]

DATA_DIR holds the benchmark folders. A run whose result is in OUTPUT_DIR is not made again, so the
command can be stopped and repeated. Run nothing else meanwhile: a run learns less on a busy machine.
"""

import argparse
from functools import partial
from pathlib import Path
from typing import NamedTuple

from runs import evaluate, remembered, timed, trained, verdict


class Run(NamedTuple):
    folder: str
    model: str
    minutes: float
    least_mrr: float | None = None
    most_mr: float | None = None
    least_accuracy: float | None = None
    inductive: bool = False


GROUPS = {
    "iht": {
        "umls-1": Run("umls", "iht", 1, 0.80),
        "wn18rr-10": Run("WN18RR", "iht", 10, 0.63),
        "fb15k-237-10": Run("FB15k-237", "iht", 10, 0.34),
        "inductive-10": Run("WN18RR", "iht", 10, 0.35, inductive=True),
        "fb15k-237-inductive": Run("FB15k-237", "iht", 2, inductive=True),
    },
    "iht-long": {
        "wn18rr-60": Run("WN18RR", "iht", 60, 0.72),
        "fb15k-237-60": Run("FB15k-237", "iht", 60, 0.38),
        "inductive-60": Run("WN18RR", "iht", 60, 0.45, inductive=True),
    },
    # These targets allow 20 minutes. A mean rank's is the paper's "+Definition" figure in its Table 2.
    "pretrain-kge": {
        "transe": Run("WN18RR", "transe", 4, 0.21, 1228),
        "distmult": Run("WN18RR", "distmult", 4, 0.42, 3515),
        "complex": Run("WN18RR", "complex", 4, 0.46, 4448),
        "rotate": Run("WN18RR", "rotate", 4, 0.46, 1917),
        "protate": Run("WN18RR", "protate", 4, 0.44, 3016),
        "quate": Run("WN18RR", "quate", 4, 0.46, 2106),
        "fb15k-237": Run("FB15k-237", "complex", 5, 0.34),
        "wn18": Run("WN18", "complex", 5, 0.94),
        "codex-s": Run("codex-s", "complex", 1, least_accuracy=0.83),
    },
}
RUNS = {name: run for group in GROUPS.values() for name, run in group.items()}


def report(run, data_dir, output_dir, seed):
    dataset = data_dir / run.folder
    if run.inductive:
        source, dataset = dataset, output_dir / f"{run.folder}-inductive"
        timed("prepare", source, "--split", "inductive", "--output_dir", dataset)
    checkpoint, result = trained(dataset, output_dir, run.model, run.minutes, seed=seed)
    test = result["test"]
    mrr, mr = f"test MRR {test['mrr']:.3f}", f"MR {test['mr']:.1f}"
    parts = [
        f"{mrr} ({verdict(test['mrr'] >= run.least_mrr)} {run.least_mrr})" if run.least_mrr else mrr,
        f"{mr} ({verdict(test['mr'] < run.most_mr)} {run.most_mr})" if run.most_mr else mr,
        *(f"Hits@{k} {test[f'hits_at_{k}']:.3f}" for k in (1, 3, 10)),
    ]
    if run.least_accuracy:
        classify = partial(evaluate, checkpoint, dataset, "--task", "classification")
        accuracy = remembered(output_dir, f"{checkpoint.name}-classification", classify)["accuracy"]
        parts.append(
            f"accuracy {accuracy:.3f} ({verdict(accuracy >= run.least_accuracy)} {run.least_accuracy})"
        )
    peak, most_gb = result["peak_gb"], 4 if run.model == "iht" else 3
    parts += [f"{result['minutes']:.2f} minutes", f"{peak:.2f} GB ({verdict(peak < most_gb)} {most_gb})"]
    parts.append(f"{result['entity_layers'] or 'all'} encoder layers")
    parts += [f"{name} {metrics['mrr']:.3f}" for name, metrics in test.get("baselines", {}).items()]
    print(f"{run.model} on {dataset.name}, seed {seed}: {', '.join(parts)}", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data_dir", type=Path)
    parser.add_argument("output_dir", type=Path)
    parser.add_argument("runs", nargs="*", default=list(GROUPS), help=f"of {', '.join([*GROUPS, *RUNS])}")
    parser.add_argument("--minutes", type=float, help="in place of each run's own budget")
    parser.add_argument("--seeds", type=int, nargs="+", default=[0])
    arguments = parser.parse_args()
    for chosen in arguments.runs:
        for name in GROUPS.get(chosen, [chosen]):
            run = RUNS[name]._replace(minutes=arguments.minutes or RUNS[name].minutes)
            for seed in arguments.seeds:
                report(run, arguments.data_dir, arguments.output_dir, seed)


if __name__ == "__main__":
    main()
