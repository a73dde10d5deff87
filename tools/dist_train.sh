#!/usr/bin/env bash
set -euo pipefail
usage="usage: [NNODES=1 NODE_RANK=0 MASTER_ADDR=127.0.0.1 PORT=29500] $0 CONFIG GPUS [OPTION...]"

exec bash "$(dirname "$0")/torchrun.sh" train.py "${2:?$usage}" "$1" "${@:3}"
