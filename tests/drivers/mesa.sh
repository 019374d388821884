#!/usr/bin/env bash
# Prints a folder that holds Debian's builds of RADV and ANV, and Mesa's no-op stand-ins for the kernel's
# drivers. The first call makes it in the cache. Nothing is installed, so it needs no root.
set -euo pipefail
root=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)
# shellcheck source=tools/environment.sh
source "$root/tools/environment.sh"

version=25.0.7
suite=bookworm
mesa=$cache/mesa-$version
libraries=$mesa/usr/lib/x86_64-linux-gnu

# An apt with lists of its own, which takes nothing for installed.
private_apt() {
  apt-get -qq -o "Dir::Etc::SourceList=$work/sources.list" -o Dir::Etc::SourceParts=/dev/null \
    -o "Dir::State::Lists=$work/lists" -o Dir::State::Status=/dev/null -o "Dir::Cache=$work" \
    -o "APT::Sandbox::User=$(id -un)" -o Debug::NoLocking=1 --target-release "$suite-backports" "$@"
}

list_packages() {
  local mirror
  # shellcheck disable=SC2016  # The field is apt's.
  mirror=$(apt-get indextargets --no-release-info --format '$(REPO_URI)' | grep -m1 '/debian/$') || {
    echo "dev: the drivers come from Debian, and this system's apt has no Debian mirror" >&2
    return 1
  }
  printf '%s\n' "deb $mirror $suite main" {deb,deb-src}" $mirror $suite-backports main" >"$work/sources.list"
  mkdir -p "$work"/{lists,archives}/partial
  private_apt update
}

unpack_drivers() {
  local package
  private_apt install --yes --download-only --no-install-recommends \
    {mesa-vulkan-drivers,mesa-drm-shim}"=$version*" libdrm-dev
  for package in "$work"/archives/*.deb; do
    # The program brings its own runtime libraries and Vulkan loader.
    case ${package##*/} in
      libc6_* | libgcc-s1_* | libstdc++6_* | libvulkan1_*) ;;
      lib* | mesa-* | zlib*) dpkg-deb --extract "$package" "$mesa" ;;
    esac
  done
  cp -a "$mesa"/lib/x86_64-linux-gnu/. "$libraries"
}

build_intel_shim() {
  local address file hash shim=src/intel/tools/libintel_noop_drm_shim.so
  read -r address file _ hash < <(private_apt source --print-uris mesa | grep "mesa_$version.orig.tar.xz ")
  /usr/lib/apt/apt-helper -qq -o "APT::Sandbox::User=$(id -un)" download-file "${address//\'/}" "$work/$file" "$hash"
  tar -C "$work" -xf "$work/$file"
  sed -i "s#^prefix=.*#root=$mesa/usr#; s#{prefix}#{root}#" "$libraries/pkgconfig/libdrm.pc"
  local -x PATH=$prefix/bin:$PATH PKG_CONFIG_LIBDIR=$libraries/pkgconfig:$prefix/lib/pkgconfig CC=gcc CXX=g++
  meson setup "$work/shim" "$work/mesa-$version" --wrap-mode=nodownload --auto-features=disabled -Dbuildtype=plain \
    -Dtools=drm-shim,intel -D{gallium-drivers,vulkan-drivers,platforms}= -Dglx=disabled -Dopengl=false \
    -D{expat,zlib}=enabled
  ninja -C "$work/shim" "$shim"
  cp "$work/shim/$shim" "$libraries"
}

if [[ ! -e $mesa/.complete ]]; then
  provide_environment "$root/tests/drivers/environment.yml"
  exec 9>"$mesa.lock"
  flock 9
fi
if [[ ! -e $mesa/.complete ]]; then
  echo "dev: setting up Mesa $version in $mesa (first use only)" >&2
  work=$mesa/work
  rm -rf "$mesa"
  mkdir -p "$work"
  trap 'tail -n 20 "$work/log" >&2' EXIT
  {
    list_packages
    unpack_drivers
    build_intel_shim
  } >"$work/log"
  trap - EXIT
  rm -rf "$work"
  touch "$mesa/.complete"
fi
echo "$mesa"
