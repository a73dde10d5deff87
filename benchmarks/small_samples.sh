#!/usr/bin/env bash
# The paper's recipes, shortened to ViT-B at 256×256 on samples of the data sets.
set -euo pipefail
usage="usage: $0 kvasir|camo|sbu DATA_ROOT [KEY=VALUE...]"

case "${1:?$usage}" in
    kvasir) recipe=120e_kvasir epochs=2 train=kvasir/train test=kvasir/val ;;
    camo) recipe=20e_camouflage epochs=2 train=CAMO test=CAMO ;;
    sbu) recipe=90e_sbu epochs=4 train=SBU-shadow test=SBU-shadow ;;
    *) echo "$usage" >&2 && exit 2 ;;
esac

exec sam-isa train "sam-adapter_vit-b_4xb2-$recipe-1024x1024" --cfg-options \
    data_root="${2:?$usage}" input_size=256 train_cfg.max_epochs=$epochs \
    train_dataloader.dataset.sets=$train train_dataloader.dataset.holdout=None \
    val_dataloader.dataset.sets=$test val_dataloader.dataset.holdout=None \
    "${@:3}"
