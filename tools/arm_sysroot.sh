#!/bin/bash
# Usage: arm_sysroot.sh FOLDER
#
# Unpacks the arm64 libraries that belay and its tests need into FOLDER, for the cross compiler and
# for qemu. apt runs with lists of its own: installing them as a second architecture would change
# the system, and some displace the host's.
set -euo pipefail

root=$(realpath -m -- "${1:?the folder is missing}")
packages=(libsleef-dev libxxhash-dev libjansson-dev libcmocka-dev libdw1 liblapack3 libblas3)

# shellcheck source=/dev/null
. /etc/os-release
contents="${PRETTY_NAME:-}: ${packages[*]}"
[ "$(cat "$root/contents" 2>/dev/null)" != "$contents" ] || exit 0

if ! command -v apt-get >/dev/null; then
  echo "arm_sysroot.sh needs apt-get. Without it, run the tests on an aarch64 machine, or give" \
    "CMake a root that has ${packages[*]} for arm64: see cmake/aarch64.cmake" >&2
  exit 1
fi

if [ ! -e "$root/contents" ] && [ -n "$(ls -A "$root" 2>/dev/null)" ]; then
  echo "arm_sysroot.sh: $root has other files, but must be new or made by this script" >&2
  exit 1
fi
rm -rf "${root:?}/lib" "${root:?}/usr"
mkdir -p "$root/lib"
: >"$root/contents"

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
mkdir -p "$work/lists/partial" "$work/archives/partial" "$work/none"
touch "$work/status"
apt=(apt-get -qq -o APT::Architecture=arm64 -o APT::Architectures=arm64
  -o Acquire::Languages=none -o "APT::Sandbox::User=$(id -un)" -o "Dir::Cache=$work"
  -o "Dir::State::Lists=$work/lists" -o "Dir::State::status=$work/status")
# Ubuntu keeps arm64 in an archive of its own.
if [ -n "${UBUNTU_CODENAME:-}" ]; then
  echo "deb [signed-by=/usr/share/keyrings/ubuntu-archive-keyring.gpg]" \
    "http://ports.ubuntu.com/ubuntu-ports $UBUNTU_CODENAME main universe" >"$work/sources.list"
  apt+=(-o "Dir::Etc::SourceList=$work/sources.list" -o "Dir::Etc::SourceParts=$work/none")
fi

echo "Unpacking ${packages[*]} for arm64 into $root"
# An unrelated source may fail; the download says whether one that matters did.
"${apt[@]}" update || true
"${apt[@]}" install -y --download-only --no-install-recommends "${packages[@]}"
# The loader and the C and C++ libraries are the cross compiler's own.
for package in "$work"/archives/*.deb; do
  [[ $package == */@(libc6|libgcc-s1)_* ]] || dpkg-deb --extract "$package" "$root"
done
ln -s /usr/aarch64-linux-gnu/lib/*.so.* "$root/lib/"
# Installing would have made these links, as alternatives.
for name in blas lapack; do
  ln -s "$name/lib$name.so.3" "$root/usr/lib/aarch64-linux-gnu/"
done
echo "$contents" >"$root/contents"
