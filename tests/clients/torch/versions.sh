#!/bin/bash
# Tests the oldest and the newest torch-npu for which conda-forge has a CPU build of PyTorch. Start
# it under `belay run`.
set -euo pipefail
cd "$(dirname -- "$0")/../../.."

status=0
for version in 2.10 2.13; do
  echo "== torch-npu $version"
  environment=${BELAY_CACHE:-$HOME/.cache/belay}/torch-env-$version
  belay setup pytorch "$environment" --version $version
  python=$environment/bin/python
  "$python" -m pip install --quiet --root-user-action=ignore -c tests/clients/torch/requirements.txt pytest
  "$python" -m pytest -q tests/clients/torch/test_{runtime,graphs,sharing,profiler,checker}.py ||
    status=1
  belay run --check -- "$python" examples/torch_demo.py || status=1
done
exit $status
