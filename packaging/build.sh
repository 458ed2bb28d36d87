#!/bin/bash
# Usage: build.sh BUILD_DIR OUTPUT_DIR
#
# Compiles once, as pip would, and packs the same toolkit as a wheel, a tarball and a .deb.
set -euo pipefail
umask 022

mkdir -p -- "$1" "$2"
build=$(realpath -- "$1")
output=$(realpath -- "$2")
cd "$(dirname -- "$0")/.."

python_tools=${BELAY_CACHE:-$HOME/.cache/belay}/package-env
[ -x "$python_tools/bin/pip" ] || python3 -m venv "$python_tools"
"$python_tools/bin/pip" install --quiet build==1.6.1 auditwheel==6.8.2 patchelf==0.19.3.0

drafts=$(mktemp -d)
trap 'rm -rf "$drafts"' EXIT
"$python_tools/bin/pyproject-build" --wheel -Cbuild-dir="$build" --outdir "$drafts/untagged" .
# This tags the wheel with the oldest C library that it runs on, so that pip refuses an older one.
PATH=$python_tools/bin:$PATH auditwheel repair --wheel-dir "$drafts" "$drafts"/untagged/*.whl
cpack --config "$build/CPackConfig.cmake" -B "$drafts"

rm -f "$output"/belay{_toolkit-*.whl,-*.tar.gz,_*.deb}
mv "$drafts"/*.{whl,tar.gz,deb} "$output"
ls -sh1 "$output"
