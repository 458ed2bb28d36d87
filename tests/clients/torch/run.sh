#!/bin/bash
# Runs the tests that need PyTorch. Start it under `belay run`, after `make torch-env`.
set -euo pipefail
cd "$(dirname -- "$0")/../../.."

python=${BELAY_CACHE:-$HOME/.cache/belay}/torch-env/bin/python
status=0

part() {
  local start=$SECONDS
  echo "== $1"
  "${@:2}" || status=1
  echo "== $1 took $((SECONDS - start)) s"
}

# A partial run leaves the portable kernels to `make test`, which has a case of every operator.
isas=(avx2 avx512 neon)
[ "${BELAY_TEST_FRACTION:-1}" != 1 ] || isas+=(scalar)
for isa in "${isas[@]}"; do
  if belay run --isa "$isa" -- belay info 2>/dev/null | grep -x "isa: *$isa" >/dev/null; then
    part "operators, $isa" belay run --isa "$isa" -- "$python" -m pytest -q tests/ops --every-operator
  else
    echo "== operators, $isa: skipped, since this machine lacks it"
  fi
done

part "runtime and models" "$python" -m pytest -q tests/clients/torch
part "the demo under the checker" belay run --check -- "$python" examples/torch_demo.py
part "operator database" "$python" -m tests.clients.torch.op_db
exit $status
