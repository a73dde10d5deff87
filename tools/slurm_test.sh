#!/usr/bin/env bash
set -euo pipefail
: "${3:?usage: [GPUS=8 GPUS_PER_NODE=8 CPUS_PER_TASK=5 SRUN_ARGS=] $0 PARTITION JOB_NAME CONFIG [CHECKPOINT] [OPTION...]}"

exec bash "$(dirname "$0")/srun.sh" test.py "$@"
