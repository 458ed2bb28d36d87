#!/bin/sh
# Usage: on_gpu PROGRAM [ARGUMENT...]
#
# Runs a test on the CUDA device, under the command in BELAY_TEST_WRAPPER if that is set. With no
# driver or no GPU, it says so and reports the test as skipped. Any other failure to start fails.
export BELAY_DEVICE=cuda
if ! said=$("$(dirname -- "$0")/../../bin/belay" info 2>&1); then
  echo "$said" >&2
  case "$said" in
    *"needs the NVIDIA driver"* | *"needs an NVIDIA GPU"*) exit 77 ;;
    *) exit 1 ;;
  esac
fi
# shellcheck disable=SC2086 # the wrapper has arguments
exec ${BELAY_TEST_WRAPPER:-} "$@"
