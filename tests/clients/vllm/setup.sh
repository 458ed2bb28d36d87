#!/bin/bash
# Usage: setup.sh [DIR]
#
# Makes, or brings up to date, an environment with vLLM and vllm-ascend as pins/ lists them, in DIR
# or $BELAY_CACHE/vllm-env. vllm-ascend's sources, with its tests, are left in src/vllm-ascend there.
set -euo pipefail

pins=$(realpath -- "$(dirname -- "$0")/pins")
environment=$(realpath -m -- "${1:-${BELAY_CACHE:-$HOME/.cache/belay}/vllm-env}")
digest=$(cat "$0" "$pins"/*.txt | sha256sum)
[ "$digest" != "$(cat "$environment/.pins" 2>/dev/null)" ] || exit 0

if ! command -v micromamba >/dev/null; then
  echo "The vLLM environment is made with micromamba, which is not on PATH." >&2
  exit 1
fi
verb=create
[ ! -d "$environment/conda-meta" ] || verb=install
micromamba "$verb" --yes --quiet --prefix "$environment" --override-channels -c conda-forge \
  --file "$pins/conda.txt"

pip=("$environment/bin/python" -m pip --quiet)
install=("${pip[@]}" install --root-user-action=ignore --no-deps --no-compile)
"${install[@]}" -r "$pins/requirements.txt"

# csrc/ is left out: it needs the vendor's compiler, and most of it is under the vendor's licence.
export SOC_VERSION=ascend910b1 COMPILE_CUSTOM_KERNELS=0
source=$environment/src/vllm-ascend
rm -rf "$source"
mkdir -p "$source"
"${pip[@]}" download --no-deps --no-binary=:all: --no-build-isolation -d "$source" \
  -r "$pins/source.txt"
tar -xf "$source"/*.tar.gz -C "$source" --strip-components=1 --exclude=csrc
rm "$source"/*.tar.gz
{ grep -rlIZ 'CANN Open' "$source" || true; } | xargs -0 rm -f
"${install[@]}" --no-build-isolation "$source"
rm -rf "$source/build"
echo "$digest" >"$environment/.pins"
