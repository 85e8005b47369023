#!/usr/bin/env bash
# Every benchmark of the embedding models, in under two hours on two cores. Repeat it to go on after a stop.
# Usage: benchmarks/pretrain_kge.sh DATA_DIR OUTPUT_DIR, with the `benchmark` extra installed.
set -euo pipefail
here=$(dirname "$0") data=${1:?DATA_DIR} output=${2:?OUTPUT_DIR}
python "$here/accuracy.py" "$data" "$output" pretrain-kge
python "$here/kge_analyses.py" "$data/WN18RR" "$output"
python "$here/versus_pykeen.py" "$data" "$output"
