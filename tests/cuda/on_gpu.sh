#!/bin/sh
# Usage: on_gpu PROGRAM [ARGUMENT...]
#
# Runs a test on the CUDA device, under the command in BELAY_TEST_WRAPPER if that is set. With no
# GPU, it says why and reports the test as skipped.
export BELAY_DEVICE=cuda
"$(dirname -- "$0")/../../bin/belay" info >/dev/null || exit 77
# shellcheck disable=SC2086 # the wrapper has arguments
exec ${BELAY_TEST_WRAPPER:-} "$@"
