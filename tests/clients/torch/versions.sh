#!/bin/bash
# Tests the oldest and the newest torch-npu for which conda-forge has a CPU build of PyTorch. Start
# it under `belay run`.
set -euo pipefail
cd "$(dirname -- "$0")/../../.."

status=0
for pair in "2.10.0 2.10.0.post7" "2.13.0 2.13.0"; do
  read -r torch wheel <<<"$pair"
  echo "== torch-npu $wheel"
  tests/clients/torch/setup.sh "$torch" "$wheel"
  python=${BELAY_CACHE:-$HOME/.cache/belay}/torch-env-$torch/bin/python
  "$python" -m pytest -q tests/clients/torch/test_{runtime,graphs,sharing,profiler,checker}.py ||
    status=1
  belay run --check -- "$python" examples/torch_demo.py || status=1
done
exit $status
