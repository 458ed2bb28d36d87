#!/bin/sh
# Usage: simulated PROGRAM [ARGUMENT...]
#
# Runs a program on the simulated GPU. Compiled kernels are kept apart from a real GPU's.
simulator="$(dirname -- "$(realpath -- "$0")")/simulator"
if [ ! -e "$simulator/libcuda.so.1" ]; then
  echo "simulated: the simulator is not built; it needs the CUDA toolkit's headers" >&2
  exit 1
fi
export LD_LIBRARY_PATH="$simulator${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}"
export BELAY_DEVICE=cuda
kernels=${BELAY_CACHE:-$HOME/.cache/belay}/simulated-kernels
mkdir -p "$kernels"
export BELAY_CUDA_CACHE="${BELAY_CUDA_CACHE:-$kernels}"
exec "$@"
