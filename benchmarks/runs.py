"""Measurements that are made once and kept, so that a benchmark can be stopped and repeated.

Nothing notes which code made a result, so take a new folder after a change.
"""

import json
import os
import subprocess
import sys
import time

IHT = [sys.executable, "-m", "modeling_iht.cli"]


def remembered(folder, name, measure):
    saved = folder / f"{name}.json"
    if not saved.exists():
        folder.mkdir(parents=True, exist_ok=True)
        unfinished = saved.with_suffix(".part")
        unfinished.write_text(json.dumps(measure()))
        unfinished.replace(saved)
    return json.loads(saved.read_text())


def verdict(holds):
    return "meets" if holds else "MISSES"


def timed(*arguments, checkout=None):
    """An `iht` command's wall time, peak memory and output. The memory includes mapped files' pages."""
    started = time.perf_counter()
    process = subprocess.Popen([*IHT, *map(str, arguments), "--json"], stdout=subprocess.PIPE, cwd=checkout)
    output = process.stdout.read()
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"iht {arguments[0]} failed.")
    peak = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e9
    return {"seconds": time.perf_counter() - started, "peak_gb": peak, "output": json.loads(output)}


def evaluate(model, dataset, *flags):
    return timed("evaluate", model, "--dataset", dataset, *flags)["output"]


def trained(dataset, folder, model, minutes, **options):
    """The checkpoint of one `iht train`, and its wall time, peak memory and test figures."""
    name = "-".join([dataset.name.lower(), model, f"{minutes:g}", *map(str, options.values())])
    checkpoint = folder / name
    options |= {"dataset": dataset, "output_dir": checkpoint, "model": model, "max_minutes": minutes}

    def measure():
        run = timed("train", *(f"--{option}={value}" for option, value in options.items()), "--overwrite")
        record = run["output"]
        return {
            "steps": record["steps"],
            "entity_layers": record["settings"]["entity_layers"],
            "minutes": run["seconds"] / 60,
            "peak_gb": run["peak_gb"],
            "test": evaluate(checkpoint, dataset, *([] if model == "iht" else ["--no_baselines"])),
        }

    return checkpoint, remembered(folder, name, measure)
