#!/usr/bin/env bash
# One process per GPU, or any number on CPUs. For several machines, set NNODES, NODE_RANK and MASTER_ADDR.
set -euo pipefail
: "${3:?Usage: $0 CONFIG CHECKPOINT PROCESSES [options of test.py]}"

exec "${PYTHON:-python}" -m torch.distributed.run \
    --nnodes="${NNODES:-1}" --node_rank="${NODE_RANK:-0}" --nproc_per_node="$3" \
    --master_addr="${MASTER_ADDR:-127.0.0.1}" --master_port="${PORT:-29500}" \
    "$(dirname "$0")/test.py" "$1" "$2" "${@:4}" --launcher pytorch
