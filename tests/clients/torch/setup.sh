#!/bin/bash
# Makes, or brings up to date, the pinned PyTorch environment $BELAY_CACHE/torch-env.
#
# torch-npu refuses a CUDA build of PyTorch, which is what PyPI serves, so PyTorch comes from
# conda-forge. The torch-npu wheel is the one on PyPI, unchanged.
set -euo pipefail

here=$(dirname -- "$0")
environment=${BELAY_CACHE:-$HOME/.cache/belay}/torch-env
pins=$(cat "$0" "$here/requirements.txt" | sha256sum)
[ "$pins" != "$(cat "$environment/.pins" 2>/dev/null)" ] || exit 0

if ! compgen -G "$environment/conda-meta/pytorch-2.12.1-cpu_*" >/dev/null; then
  if ! command -v micromamba >/dev/null; then
    echo "The PyTorch environment is made with micromamba, which is not on PATH." >&2
    echo "It is one program: follow \"Micromamba Installation\" in the Mamba manual, or run" >&2
    echo "\`conda install -c conda-forge micromamba\`. Then try again." >&2
    exit 1
  fi
  blas=generic
  [ "$(uname -m)" != x86_64 ] || blas=mkl
  micromamba create --yes --quiet --prefix "$environment" --override-channels -c conda-forge \
    python=3.11 "pytorch=2.12.1=cpu_$blas*" numpy=2.4 pyyaml=6 pip
fi

install=("$environment/bin/python" -m pip install --quiet --root-user-action=ignore)
"${install[@]}" -r "$here/requirements.txt"
# Its declared dependency would replace PyTorch with PyPI's build.
"${install[@]}" --no-deps torch-npu==2.12.0
echo "$pins" >"$environment/.pins"
