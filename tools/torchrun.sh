#!/usr/bin/env bash
# torchrun.sh SCRIPT PROCESSES [ARGUMENT...]: what dist_train.sh and dist_test.sh share.
set -euo pipefail
tools=$(cd "$(dirname "$0")" && pwd)
export PYTHONPATH="$tools/..${PYTHONPATH:+:$PYTHONPATH}"

# The active environment's Python or, where none is active, the one that `make install` made.
python=python
if [[ -z "${VIRTUAL_ENV:-}${CONDA_PREFIX:-}" && -x "$tools/../.venv/bin/python" ]]; then
    python="$tools/../.venv/bin/python"
fi

exec "${PYTHON:-$python}" -m torch.distributed.run \
    --nnodes="${NNODES:-1}" \
    --node_rank="${NODE_RANK:-0}" \
    --master_addr="${MASTER_ADDR:-127.0.0.1}" \
    --master_port="${PORT:-29500}" \
    --nproc_per_node="$2" \
    "$tools/$1" --launcher pytorch "${@:3}"
