#!/usr/bin/env bash
# Makes the weights that ship in the package: scripts/pretrain.sh DATA [OUTPUT_DIR [more flags of `iht train`]]
# modeling_iht/pretrained/README.md says what the folder DATA holds. Run it again to resume.
set -euo pipefail
data=$(realpath "$1") output=$(realpath --canonicalize-missing "${2:-runs/counts}")
shift "$(($# < 2 ? $# : 2))"
source "$(dirname "$0")/setup.sh"
install_iht

# Some ontologies import terms of the Plant Ontology and the HPO, on which the weights are tested.
accelerate launch train.py --graphs "$data"/pretraining/* "$data"/releases/*/new.* --leave_out_ids PO: HP: \
    --output_dir "$output" --resume "$@"
python - "$output" <<'PYTHON'
import sys

from safetensors.torch import save_file
from transformers import AutoModel

from modeling_iht.models.count_term import SHIPPED_WEIGHTS

save_file(AutoModel.from_pretrained(sys.argv[1]).counts.network.state_dict(), SHIPPED_WEIGHTS)
PYTHON
