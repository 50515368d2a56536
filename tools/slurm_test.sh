#!/usr/bin/env bash
# GPUS is the number of processes. For a partition without GPUs, set GPUS_PER_NODE=0.
set -euo pipefail
: "${4:?Usage: $0 PARTITION JOB_NAME CONFIG CHECKPOINT [options of test.py]}"

placement=()
if [ "${GPUS_PER_NODE:=8}" -gt 0 ]; then placement=(--gres="gpu:$GPUS_PER_NODE" --ntasks-per-node="$GPUS_PER_NODE"); fi
exec srun --partition="$1" --job-name="$2" --ntasks="${GPUS:-8}" --cpus-per-task="${CPUS_PER_TASK:-5}" \
    ${placement[@]+"${placement[@]}"} --kill-on-bad-exit=1 ${SRUN_ARGS:-} \
    "${PYTHON:-python}" -u "$(dirname "$0")/test.py" "$3" "$4" "${@:5}" --launcher slurm
