#!/usr/bin/env bash
# Draws camouflaged moths, fine-tunes a model on them, finds moths in new pictures and scores the result.
set -euo pipefail
demo=work_dirs/demo-$(date +%Y%m%d-%H%M%S)

set -x
python "$(dirname "$0")/draw_moths.py" "$demo/moths"
sam-isa finetune "$demo/moths/train" --work-dir "$demo/run" --task camouflage --size 224 --epochs 4
sam-isa predict "$demo/run/adapter.safetensors" "$demo/moths/new/images" --out "$demo/found"
sam-isa score "$demo/found" "$demo/moths/new/masks"
set +x

echo "Open $demo/run/report.html, and look at $demo/found/overlays"
