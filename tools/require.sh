#!/bin/bash
# Usage: require.sh arm|bench|build|fuzz|lint|llama|package|perfetto|test|torch
#
# Installs the Debian or Ubuntu packages that a job needs and the machine lacks. It looks for the
# programs and headers themselves, so a copy from anywhere else is accepted.
set -euo pipefail

# Each entry is PROGRAM:PACKAGE, HEADER.h:PACKAGE, MODULE.py:PACKAGE, LIBRARY.so.N:PACKAGE or
# libclang_rt.NAME:PACKAGE.
case "${1:-}" in
  arm) needs=(aarch64-linux-gnu-g++:g++-aarch64-linux-gnu qemu-aarch64:qemu-user) ;;
  bench) needs=(libopenblas.so.0:libopenblas0-pthread libucp.so.0:libucx0) ;;
  build)
    needs=(cc:gcc c++:g++ stdio.h:libc6-dev readelf:binutils cmake:cmake ninja:ninja-build
      python3:python3 sleef.h:libsleef-dev xxhash.h:libxxhash-dev jansson.h:libjansson-dev
      cmocka.h:libcmocka-dev) ;;
  fuzz) needs=(clang:clang libclang_rt.fuzzer:libclang-rt-dev) ;;
  lint)
    needs=(git:git clang-format:clang-format run-clang-tidy:clang-tidy shellcheck:shellcheck
      ensurepip.py:python3-venv) ;;
  llama) needs=(pip.py:python3-pip) ;;
  package)
    needs=(ensurepip.py:python3-venv dpkg-shlibdeps:dpkg-dev file:file git:git ccache:ccache) ;;
  perfetto) needs=(pip.py:python3-pip node:nodejs) ;;
  test)
    needs=(gdb:gdb dot:graphviz pkg-config:pkg-config mandoc:mandoc libdw.so.1:libdw1
      ucp/api/ucp.h:libucx-dev ip:iproute2 liblapack.so.3:liblapack3) ;;
  torch) needs=(liblapack.so.3:liblapack3 libucp.so.0:libucx0) ;;
  *)
    echo "require.sh: the job is \"${1:-}\", but must be arm, bench, build, fuzz, lint, llama," \
      "package, perfetto, test or torch" >&2
    exit 2 ;;
esac

is_present() {
  case "$1" in
    *.h) cc -E -include "$1" -x c /dev/null ;;
    libclang_rt.*) compgen -G "$(clang -print-runtime-dir)/$1*" ;;
    *.so.*) python3 -c "import ctypes; ctypes.CDLL('$1')" ;;
    *.py) python3 -c "import ${1%.py}" ;;
    *) command -v "$1" ;;
  esac &>/dev/null
}

missing=()
for need in "${needs[@]}"; do
  is_present "${need%:*}" || missing+=("${need#*:}")
done
[ ${#missing[@]} -gt 0 ] || exit 0

as_root=()
[ "$(id -u)" -eq 0 ] || as_root=(sudo)
if ! is_present apt-get || ! is_present "${as_root[0]:-true}"; then
  echo "Install these packages, or your system's equivalents, and try again: ${missing[*]}" >&2
  exit 1
fi
echo "Installing ${missing[*]}"
"${as_root[@]}" apt-get update -qq
"${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
  apt-get install -qq -y --no-install-recommends "${missing[@]}"
