"""Making batches, table steps and many questions, beside release 0.1.0 in the same run.

Usage: python benchmarks/versus_release.py RELEASE DATA_DIR PLANT_ONTOLOGY OUTPUT_DIR [PART ...]

RELEASE is a checkout of 0.1.0. It prepares the graphs and trains the checkpoint that both sides then read.
Finished measurements are kept. Run nothing else meanwhile.
"""

import argparse
import json
import subprocess
import sys
from functools import partial
from pathlib import Path

from random_encoder import save_random_encoder
from runs import remembered, timed
from synthetic_graph import write_wikidata5m

HERE = Path(__file__).resolve().parent
PARTS = ("host", "table", "questions")
# The default recipe on Wikidata5M, on a node of 8 H100s with 8 cores each, at 30% of their peak in bf16.
ENCODE_ONCE_QUERIES, TABLE_QUERIES, QUERIES_PER_TEXT, WORKERS = 80e6, 20e6, 4.5, 7
FLOP_PER_TEXT, FLOP_PER_SECOND, TABLE_ENCODINGS = 16e9, 300e12, 4.6e6 * 5e9


def probe(checkout, *arguments):
    command = [sys.executable, HERE / "release_probes.py", *arguments]
    return json.loads(subprocess.run(command, cwd=checkout, check=True, stdout=subprocess.PIPE).stdout)


def both(release, folder, name, *arguments):
    """What the release measures, and what this checkout does."""
    sides = {"release": release, "now": HERE.parent}
    return [
        remembered(folder, f"{name}-{side}", partial(probe, path, *arguments)) for side, path in sides.items()
    ]


def host(release, data_dir, folder):
    encoder, files, big = (
        save_random_encoder(folder / "narrow", 64, 1),
        folder / "files",
        folder / "wikidata5m-size",
    )
    remembered(folder, "files", lambda: bool(write_wikidata5m(files)))
    remembered(
        folder,
        "prepare",
        partial(timed, "prepare", files, "--output_dir", big, "--overwrite", checkout=release),
    )
    for dataset in (data_dir / "FB15k-237", big):
        old, new = both(release, folder, f"host-{dataset.name}", "host", dataset, encoder)
        before, now = (1e6 * side["encode-once seconds"] / side["encode-once queries"] for side in (old, new))
        table = 1e6 * new["table seconds"] / new["table queries"]
        print(
            f"{dataset.name}, CPU microseconds a query: encode-once {now:.1f} against {before:.0f}, "
            f"{before / now:.0f}x; table {table:.0f}"
        )
    print_estimate(new)


def print_estimate(costs):
    """A step takes as long as the slowest of the GPU, the one thread that draws, and the workers together."""
    steps = ENCODE_ONCE_QUERIES / QUERIES_PER_TEXT / 1024
    gpu, draw = 1024 * FLOP_PER_TEXT / FLOP_PER_SECOND, costs["draw seconds of 8 ranks"]
    workers = (draw + costs["collate seconds of 8 ranks"]) / WORKERS
    print(
        f"Seconds of an encode-once step on 8 ranks: GPU {gpu:.3f} (estimated), draw {draw:.3f}, "
        f"workers {workers:.3f}"
    )
    hours = {
        "encode-once": steps * max(gpu, draw, workers) / 3600,
        "table": TABLE_QUERIES * costs["table seconds"] / costs["table queries"] / WORKERS / 3600,
        "encoding": TABLE_ENCODINGS / FLOP_PER_SECOND / 3600,
    }
    print(
        f"Estimated H100-hours: {sum(hours.values()):.2f}",
        *(f"{part} {value:.2f}" for part, value in hours.items()),
        sep="; ",
    )


def table(release, data_dir, folder):
    encoder = save_random_encoder(folder / "shallow", 384, 1, inner_width=64)  # a table step reads no text
    for name in ("WN18RR", "FB15k-237"):
        old, new = (
            s["queries/s"] for s in both(release, folder, f"table-{name}", "table", data_dir / name, encoder)
        )
        print(f"{name}, table queries/s: {new:,.0f} against {old:,.0f}, {new / old:.2f}x")


def questions(release, ontology, folder):
    flags = "--dataset", ontology, "--output_dir", folder / "po", "--max_steps", 12, "--overwrite"
    remembered(folder, "po", partial(timed, "train", *flags, checkout=release))
    old, new = both(release, folder, "questions", "questions", folder / "po")
    loop = old["predict in a loop"]
    print(f"5,000 questions take {loop:.0f} s in the release's loop, going by 500 of them")
    for way, seconds in new.items():
        print(f"  {way}: {seconds:.2f} s, {loop / seconds:.1f}x")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("release", "data_dir", "ontology", "output_dir"):
        parser.add_argument(name, type=lambda text: Path(text).resolve())
    parser.add_argument("parts", nargs="*", default=PARTS, help=f"of {', '.join(PARTS)}")
    given = parser.parse_args()
    sources = {host: given.data_dir, table: given.data_dir, questions: given.ontology}
    for part, source in sources.items():
        if part.__name__ in given.parts:
            part(given.release, source, given.output_dir)


if __name__ == "__main__":
    main()
