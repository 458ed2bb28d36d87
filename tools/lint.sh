#!/bin/bash
# Usage: lint.sh BUILD_DIR
#
# Runs every linter, even after one has failed. BUILD_DIR holds a built toolkit.
set -euo pipefail

build=$(realpath -- "$1")
cd "$(dirname -- "$0")/.."
tools/require.sh lint

python_tools=${BELAY_CACHE:-$HOME/.cache/belay}/lint-env
[ -x "$python_tools/bin/pip" ] || python3 -m venv "$python_tools"
"$python_tools/bin/pip" install --quiet ruff==0.17.8 mypy==2.5.0 pytest==9.2.0

failed=()
check() {
  echo "== $1"
  "${@:2}" || failed+=("$1")
}

# Usage: on_files PROGRAM [OPTION...] -- PATTERN...
on_files() {
  local program=()
  while [ "$1" != -- ]; do
    program+=("$1")
    shift
  done
  git ls-files -z --cached --others --exclude-standard "$@" | xargs -0 "${program[@]}"
}

tidy() {
  # Generated sources are left out, except the one build through which each kernel is seen.
  tools/tidy.sh "$build" '^(?!.*/generated/)|/variants/.*\.(avx2|neon)\.c$'
}

check clang-format on_files clang-format --dry-run --Werror -- '*.c' '*.h' '*.inc' '*.cpp' '*.hpp'
check shellcheck on_files shellcheck -- '*.sh' .ci/run
check "ruff format" "$python_tools/bin/ruff" format --check --quiet
check "ruff check" "$python_tools/bin/ruff" check --quiet
check mypy "$python_tools/bin/mypy"
check "operator docs" python3 -B -m tools.opgen docs --check
check layers python3 -B -m tools.layers
check clang-tidy tidy

if [ ${#failed[@]} -gt 0 ]; then
  printf 'lint: %s found faults\n' "${failed[@]}" >&2
  exit 1
fi
