# What builds Mesa's stand-in for Intel's kernel driver, which Debian does not package.
name: midframe-drivers
channels:
  - conda-forge
  - nodefaults
dependencies:
  - gcc=15.3
  - gxx=15.3
  - sysroot_linux-64=2.34  # The stand-in replaces stat(), which older versions of glibc name otherwise.
  - python=3.11
  - meson
  - pkg-config
  - mako
  - pyyaml
  - packaging
  - bison
  - flex
  - expat
  - zlib
