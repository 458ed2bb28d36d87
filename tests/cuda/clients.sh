#!/bin/bash
# Runs llama.cpp and PyTorch models on the CUDA device. They must give the CPU's results, with no
# operator staged. Start it under `belay run`.
set -euo pipefail
cd "$(dirname -- "$0")/../.."
export BELAY_DEVICE=cuda

PYTHONPATH=. python3 tests/clients/llama/check_gpu.py

profile=$(mktemp)
trap 'rm -f "$profile"' EXIT
python=${BELAY_CACHE:-$HOME/.cache/belay}/torch-env/bin/python
if ! BELAY_PROFILE=1 "$python" tests/clients/torch/gpu_models.py 2>"$profile" ||
  ! grep -q '^total ' "$profile" || grep -q ' staged$' "$profile"; then
  cat "$profile"
  exit 1
fi
