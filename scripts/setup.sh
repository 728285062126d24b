# shellcheck shell=bash
# Sourced by tests/run, apps/demo and .ci/run: installs packages and builds, on Debian or Ubuntu.

root=$(dirname "$(dirname "$(readlink -f "${BASH_SOURCE[0]}")")")
# shellcheck disable=SC2034
build=$root/build

library_packages=(g++ meson ninja-build pkg-config libopenmpi-dev openmpi-bin libboost-dev nlohmann-json3-dev
  libtomlplusplus-dev)
build_packages=("${library_packages[@]}" libcli11-dev libhwloc-dev libxxhash-dev libibverbs-dev librdmacm-dev libucx-dev)
# shellcheck disable=SC2034 # The scripts that source this one use it.
test_packages=("${build_packages[@]}" libgtest-dev libgmock-dev librapidcheck-dev gfortran libmpich-dev mpich
  python3-pytest python3-pytest-xdist python3-mpi4py iproute2 util-linux mount
  qemu-system-x86 busybox-static cpio kmod xz-utils libelf1 make ndctl ibverbs-providers lammps cmake environment-modules)

say() { echo "${0##*/}: $*" >&2; }

# install_packages PACKAGE...: installs those that are missing.
install_packages() {
  local package missing=() as_root=()
  if ! command -v dpkg-query >/dev/null; then
    say "this is not Debian or Ubuntu, so going on as if the equivalents of these were installed: $*"
    return
  fi
  for package; do
    dpkg-query -W -f '${Status}\n' "$package" 2>/dev/null | grep -q 'ok installed' || missing+=("$package")
  done
  [ ${#missing[@]} -gt 0 ] || return 0
  if [ "$(id -u)" != 0 ]; then
    command -v sudo >/dev/null || { say "there is no sudo; as root, run: apt-get install ${missing[*]}" && exit 1; }
    as_root=(sudo)
  fi
  say "installing ${missing[*]}"
  "${as_root[@]}" apt-get -qq update || say "could not refresh every package list; trying with those at hand"
  "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get -qq -y --no-install-recommends install "${missing[@]}" \
    >/dev/null
}

# Open MPI by its own name, as plain mpicc and mpirun may be MPICH's where both are installed.
open_mpi_tool() { command -v "$1.openmpi" || echo "$1"; }

# configure FOLDER [MESON-OPTION...]: sets the folder up, unless it already has these options.
configure() {
  local folder=$1 output again=()
  shift
  if [ -f "$folder/build.ninja" ]; then
    local option stale=
    for option; do
      option=${option#-D}
      grep -qxF "${option/=/ = }" "$folder/meson-private/cmd_line.txt" || stale=1
    done
    [ -n "$stale" ] || return 0
    again=(--reconfigure)
  else
    set -- "-Dmpicc=$(open_mpi_tool mpicc)" "$@"
  fi
  output=$(meson setup "${again[@]}" "$@" "$folder" "$root" 2>&1) || { echo "$output" >&2 && return 1; }
}

# compile FOLDER [MESON-OPTION...]: builds what is out of date.
compile() {
  configure "$@"
  ninja -C "$1" -j "$(nproc)" >&2
}
