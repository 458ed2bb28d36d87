#!/bin/bash
# Usage: tidy.sh BUILD_DIR PATTERN...
#
# Runs clang-tidy on the sources of a build whose paths match, and prints only its findings.
set -euo pipefail

# The build may have used options that only GCC has.
run-clang-tidy -p "$1" -quiet -j "$(nproc)" -extra-arg=-Wno-ignored-optimization-argument \
  "${@:2}" 2>&1 | sed -E '/clang-tidy.* -p=|warnings? generated\.$/d'
