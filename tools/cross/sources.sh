# shellcheck shell=bash
# Builds into $sysroot the libraries that conda-forge lacks for a target. Each function works in the current folder.

# Debian's stable sources do not change under us. This apt has lists of its own, so it needs no root.
fetch_from_debian() { # PACKAGE...
  local mirror archive
  # shellcheck disable=SC2016  # The field is apt's.
  mirror=$(apt-get indextargets --no-release-info --format '$(REPO_URI)' | grep -m1 '/debian/$') || {
    echo "dev: some sources come from Debian, and this system's apt has no Debian mirror" >&2
    return 1
  }
  mkdir -p apt/{lists,archives}/partial
  echo "deb-src $mirror trixie main" >apt/sources.list
  local apt=(apt-get -qq -o "Dir::Etc::SourceList=$PWD/apt/sources.list" -o Dir::Etc::SourceParts=/dev/null
    -o "Dir::State::Lists=$PWD/apt/lists" -o Dir::State::Status=/dev/null -o "Dir::Cache=$PWD/apt"
    -o "APT::Sandbox::User=$(id -un)" -o Debug::NoLocking=1)
  "${apt[@]}" update
  "${apt[@]}" source --download-only --tar-only "$@"
  for archive in *.orig.tar.?z; do unpack "$archive" "${archive%%_*}"; done
}

unpack() { # ARCHIVE FOLDER
  mkdir "$2"
  tar -xf "$1" -C "$2" --strip-components=1
}

keep_licence() { # NAME FILE
  install -Dm644 -t "${sysroot:?}/licences/$1" "$2"
}

install_with_cmake() { # FOLDER OPTION...
  cmake -S "$1" -B "$1/out" -G Ninja --toolchain "$sysroot/toolchain.cmake" --install-prefix "$sysroot" \
    -DCMAKE_BUILD_TYPE=Release -DCMAKE_{C,CXX}_FLAGS_RELEASE="-O2 -DNDEBUG ${library_flags:-}" \
    -DCMAKE_INSTALL_LIBDIR=lib -DBUILD_SHARED_LIBS=OFF -DBUILD_TESTING=OFF "${@:2}"
  cmake --build "$1/out" --target install
}

# The makers' source package for Python holds the whole library, with libdeflate and OpenJPH. Debian's is too old.
build_openexr() {
  echo "openexr==3.4.15 --hash=sha256:6c9a28a4f4089379c9c4fd301edaa4dba0ed315862c029f453690a8191370a47" >pin.txt
  SKBUILD_WHEEL_CMAKE=false python -m pip download --quiet --no-deps --no-binary openexr --requirement pin.txt
  unpack openexr-*.tar.gz openexr
  # Nothing here uses OpenEXRUtil, and most of the other sources take longer over these headers than over themselves.
  sed -i /OpenEXRUtil/d openexr/src/lib/CMakeLists.txt
  echo "target_precompile_headers(OpenEXR PRIVATE" \
    \<{algorithm,cmath,fstream,functional,half.h,iostream,map,memory,mutex,set,sstream,string,vector}\> ")" \
    >>openexr/src/lib/CMakeLists.txt
  install_with_cmake imath
  install_with_cmake openexr/external/OpenJPH -DOJPH_{BUILD_EXECUTABLES,ENABLE_TIFF_SUPPORT}=OFF
  install_with_cmake openexr -DOPENEXR_BUILD_{TOOLS,EXAMPLES}=OFF -DOPENEXR_FORCE_INTERNAL_DEFLATE=ON
  keep_licence imath imath/LICENSE.md
  keep_licence openexr openexr/LICENSE.md
  keep_licence openjph openexr/external/OpenJPH/LICENSE
}

# Its licence asks that users can replace it, so it is shared. Its own build would need Autotools and gettext.
build_libexif() { # FILE LINKER_FLAG
  echo '#include <stdint.h>' >libexif/libexif/_stdint.h
  touch libexif/config.h
  mkdir -p "$(dirname "$sysroot/$1")"
  "${cc:?}" -shared -fPIC -O1 -s -w -Ilibexif -DGETTEXT_PACKAGE='"libexif"' -DLOCALEDIR='""' \
    libexif/libexif/{,*/}*.c -lm -static-libgcc -o "$sysroot/$1" "$2"
  install -Dm644 -t "$sysroot/include/libexif" libexif/libexif/*.h
  keep_licence libexif libexif/COPYING
}
