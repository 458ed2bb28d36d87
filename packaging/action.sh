#!/bin/bash
# The work of action.yml. It installs belay from the action's own folder, unless a `belay` is there.
set -euo pipefail

if ! command -v belay >/dev/null; then
  python3 -m venv "$RUNNER_TEMP/belay"
  "$RUNNER_TEMP/belay/bin/pip" install "$GITHUB_ACTION_PATH"
  "$RUNNER_TEMP/belay/bin/belay" env | grep '^export PATH=' >"$RUNNER_TEMP/belay/path.sh"
  # shellcheck disable=SC1091
  source "$RUNNER_TEMP/belay/path.sh"
fi

if [ -n "${INPUT_CLIENT:-}" ]; then
  environment=$RUNNER_TEMP/belay-$INPUT_CLIENT
  belay setup "$INPUT_CLIENT" "$environment" ${INPUT_VERSION:+--version "$INPUT_VERSION"} \
    ${INPUT_REQUIREMENTS:+--requirements "$INPUT_REQUIREMENTS"}
  # shellcheck disable=SC1091
  source "$environment/bin/activate"
fi

read -ra options <<<"${INPUT_OPTIONS:-}"
belay run --sarif "$RUNNER_TEMP/belay.sarif" "${options[@]}" -- bash -eo pipefail -c "$INPUT_RUN"
