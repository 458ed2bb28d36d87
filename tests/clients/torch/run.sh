#!/bin/bash
# Runs the tests that need PyTorch. Start it under `belay run`, after setup.sh.
set -euo pipefail
cd "$(dirname -- "$0")/../../.."

pytest=("${BELAY_CACHE:-$HOME/.cache/belay}/torch-env/bin/python" -m pytest -q)
status=0

# These call the operators' C entry points, and use PyTorch only as the reference.
for isa in scalar avx2 avx512; do
  if belay run --isa $isa -- belay info 2>/dev/null | grep -x "isa: *$isa" >/dev/null; then
    echo "== operators, $isa"
    TORCH_DEVICE_BACKEND_AUTOLOAD=0 BELAY_ISA=$isa "${pytest[@]}" tests/ops || status=1
  else
    echo "== operators, $isa: skipped, since this machine lacks it"
  fi
done

echo "== torch-npu"
"${pytest[@]}" tests/clients/torch || status=1
exit $status
