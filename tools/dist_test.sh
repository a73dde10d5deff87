#!/usr/bin/env bash
set -euo pipefail
usage="usage: [NNODES=1 NODE_RANK=0 MASTER_ADDR=127.0.0.1 PORT=29500] $0 CONFIG [CHECKPOINT] GPUS [OPTION...]"

# A config that names pretrained weights needs no checkpoint.
if [[ "${2:?$usage}" =~ ^[0-9]+$ ]]; then
    exec bash "$(dirname "$0")/torchrun.sh" test.py "$2" "$1" "${@:3}"
fi
exec bash "$(dirname "$0")/torchrun.sh" test.py "${3:?$usage}" "$1" "$2" "${@:4}"
