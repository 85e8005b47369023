#!/usr/bin/env bash
# Sets everything up and runs the tests. Arguments go to pytest.
set -euo pipefail
source "$(dirname "$0")/setup.sh"
install_iht test
OMP_NUM_THREADS=1 pytest --quiet --numprocesses auto --maxprocesses 4 --dist worksteal "$@"
