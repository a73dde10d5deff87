#!/usr/bin/env bash
set -euo pipefail
: "${3:?usage: [GPUS=8 GPUS_PER_NODE=8 CPUS_PER_TASK=5 SRUN_ARGS=] $0 PARTITION JOB_NAME CONFIG [WORK_DIR] [OPTION...]}"

# mmdet's and mmpretrain's scripts take the work directory as a fourth word; mmseg's doesn't.
if [[ $# -ge 4 && "$4" != -* ]]; then
    set -- "${@:1:3}" --work-dir "${@:4}"
fi
exec bash "$(dirname "$0")/srun.sh" train.py "$@"
