"""Makes the archive and the wheel from the files of a finished build. Run through ./dev package."""

import argparse
import json
import os
import platform
import re
import shutil
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
BUILD = ROOT / "build"
OUTPUT = BUILD / "package"
ENVIRONMENT = Path(os.environ["CONDA_PREFIX"])
# Their code is inside our own binaries, so no file gives them away.
COMPILED_IN = [
    "cli11",
    "flatbuffers",
    "fmt",
    "libboost-headers",
    "libhwy",
    "libvulkan-headers",
    "nanobind",
    "nlohmann_json",
    "rapidjson",
    "spirv-headers",
    "vulkan-memory-allocator",
]
# Weights are most of the bytes, and higher levels gain 1% on them.
COMPRESSION_LEVEL = 3


def run(*command: str | Path) -> str:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def set_search_path(binary: Path, search_path: str) -> None:
    """The environment's compiler adds its own folder to every binary's."""
    with tempfile.NamedTemporaryFile("w") as script:
        action = (
            f'RPATH_SET FILE "{binary}" NEW_RPATH "{search_path}"'
            if search_path
            else f'RPATH_REMOVE FILE "{binary}"'
        )
        print(f"file({action})", file=script, flush=True)
        run("cmake", "-P", script.name)


def bundle_libraries(prefix: Path) -> list[Path]:
    """Copies what the tool needs beyond the system's C libraries, and returns the originals."""
    needed = [Path(path) for path in re.findall(r"=> (/.*) \(0x", run("ldd", BUILD / "bin/midframe"))]
    originals = [path for path in needed if path.resolve().is_relative_to(ENVIRONMENT)]
    folder = prefix / "lib/midframe"
    folder.mkdir()
    for original in originals:
        run("x86_64-conda-linux-gnu-strip", "--strip-unneeded", "-o", folder / original.name, original)
    set_search_path(prefix / "bin/midframe", "$ORIGIN/../lib:$ORIGIN/../lib/midframe")
    for library in [(prefix / "lib/libmidframe.so").resolve(), *prefix.glob("lib/oidn-compat/*")]:
        set_search_path(library, "")
    return originals


def copy_licences(prefix: Path, libraries: list[Path]) -> None:
    bundled = {str(path.resolve().relative_to(ENVIRONMENT)) for path in libraries}
    folder = prefix / "share/doc/midframe/licences"
    for record in (ENVIRONMENT / "conda-meta").glob("*.json"):
        package = json.loads(record.read_text())
        if package["name"] not in COMPILED_IN and bundled.isdisjoint(package["files"]):
            continue
        own = {
            ENVIRONMENT / Path(file).parent for file in package["files"] if file.startswith("share/licenses/")
        }
        found = [
            place for place in [Path(package["link"]["source"], "info/licenses"), *own] if place.is_dir()
        ]
        if found:
            shutil.copytree(found[0], folder / package["name"])
        else:
            print(f"package: the licence of {package['name']} ({package['license']}) is not on this machine")


def install(prefix: Path) -> None:
    shutil.rmtree(prefix, ignore_errors=True)
    for component in ["runtime", "development", "tool", "drop_in"]:
        run("cmake", "--install", BUILD, "--strip", "--prefix", prefix, "--component", component)
    copy_licences(prefix, bundle_libraries(prefix))


def make_archive(prefix: Path) -> Path:
    def without_owner(entry: tarfile.TarInfo) -> tarfile.TarInfo:
        return entry.replace(uid=0, gid=0, uname="", gname="", deep=False)

    path = OUTPUT / f"{prefix.name}.tar.gz"
    with tarfile.open(path, "w:gz", compresslevel=COMPRESSION_LEVEL) as archive:
        archive.add(prefix, prefix.name, filter=without_owner)
    return path


def make_wheel(prefix: Path) -> Path:
    python = f"cp{sys.version_info.major}{sys.version_info.minor}"
    settings = {
        "build-dir": OUTPUT / "wheel",
        "cmake.define.CMAKE_CXX_COMPILER": ENVIRONMENT / "bin/g++",
        "cmake.define.CMAKE_CXX_COMPILER_LAUNCHER": "ccache",
        "cmake.define.MIDFRAME_PREFIX": prefix,
        "wheel.tags": f"{python}-{python}-manylinux_2_28_{platform.machine()}",
    }
    flags = [f"-C{name}={value}" for name, value in settings.items()]
    run(sys.executable, "-m", "pip", "wheel", "--no-build-isolation", "--no-deps", "-w", OUTPUT, *flags, ROOT)
    return next(OUTPUT.glob("*.whl"))


def main() -> None:
    parser = argparse.ArgumentParser(prog="./dev package", description=__doc__)
    parser.add_argument("--prefix", type=Path, help="only put the archive's files in this new folder")
    wanted = parser.parse_args().prefix
    if wanted is not None:
        if wanted.exists() and any(wanted.iterdir()):
            parser.error(f"{wanted} is not empty")
        return install(wanted.resolve())
    for old in [*OUTPUT.glob("*.whl"), *OUTPUT.glob("*.tar.gz")]:
        old.unlink()
    version = run(BUILD / "bin/midframe", "--version").split()[-1]
    prefix = OUTPUT / f"midframe-{version}-linux-{platform.machine()}"
    install(prefix)
    for package in (make_archive(prefix), make_wheel(prefix)):
        print(f"{package.relative_to(ROOT)}: {package.stat().st_size / 1e6:.0f} MB")


if __name__ == "__main__":
    main()
