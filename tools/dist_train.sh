#!/usr/bin/env bash
# One process per GPU, or any number on CPUs. For several machines, set NNODES, NODE_RANK and MASTER_ADDR.
set -euo pipefail
: "${2:?Usage: $0 CONFIG PROCESSES [options of train.py]}"

exec "${PYTHON:-python}" -m torch.distributed.run \
    --nnodes="${NNODES:-1}" --node_rank="${NODE_RANK:-0}" --nproc_per_node="$2" \
    --master_addr="${MASTER_ADDR:-127.0.0.1}" --master_port="${PORT:-29500}" \
    "$(dirname "$0")/train.py" "$1" "${@:3}" --launcher pytorch
