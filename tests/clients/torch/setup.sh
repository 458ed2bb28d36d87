#!/bin/bash
# Makes, or brings up to date, the pinned PyTorch environment $BELAY_CACHE/torch-env. Given
# the versions of PyTorch and of torch-npu, it makes torch-env-VERSION for that pair instead.
#
# torch-npu refuses a CUDA build of PyTorch, which is what PyPI serves, so PyTorch comes from
# conda-forge. The torch-npu wheel is the one on PyPI, unchanged.
set -euo pipefail

here=$(dirname -- "$0")
torch=${1:-2.12.1}
wheel=${2:-2.12.0}
environment=${BELAY_CACHE:-$HOME/.cache/belay}/torch-env${1:+-$1}
pins=$(cat "$0" "$here/requirements.txt" - <<<"$wheel" | sha256sum)
[ "$pins" != "$(cat "$environment/.pins" 2>/dev/null)" ] || exit 0

if ! compgen -G "$environment/conda-meta/pytorch-$torch-cpu_*" >/dev/null; then
  if ! command -v micromamba >/dev/null; then
    echo "The PyTorch environment is made with micromamba, which is not on PATH." >&2
    echo "It is one program: follow \"Micromamba Installation\" in the Mamba manual, or run" >&2
    echo "\`conda install -c conda-forge micromamba\`. Then try again." >&2
    exit 1
  fi
  blas=generic
  [ "$(uname -m)" != x86_64 ] || blas=mkl
  micromamba create --yes --quiet --prefix "$environment" --override-channels -c conda-forge \
    python=3.11 "pytorch=$torch=cpu_$blas*" numpy=2.4 pyyaml=6 pip
fi

install=("$environment/bin/python" -m pip install --quiet --root-user-action=ignore)
if [ $# = 0 ]; then
  "${install[@]}" -r "$here/requirements.txt"
else
  "${install[@]}" -c "$here/requirements.txt" pytest
fi
# Its declared dependency would replace PyTorch with PyPI's build.
"${install[@]}" --no-deps "torch-npu==$wheel"
echo "$pins" >"$environment/.pins"
