"""Makes the archives and the wheels from the files of a finished build. Run through ./dev package."""

import argparse
import os
import re
import shutil
import sys
import tarfile
import tempfile
import zipfile
from pathlib import Path

from bundle import ENVIRONMENT, ROOT, Platform, bundle_libraries, cross_platform, native_platform, run
from repack import repack

# Weights are most of the bytes, and higher levels gain 1% on them.
COMPRESSION_LEVEL = 3


def install(platform: Platform, prefix: Path) -> None:
    shutil.rmtree(prefix, ignore_errors=True)
    for component in ["runtime", "development", "tool", "drop_in"]:
        run("cmake", "--install", platform.build, "--strip", "--prefix", prefix, "--component", component)
    bundle_libraries(platform, prefix)


def write_import_library(platform: Platform, prefix: Path) -> None:
    """In Visual Studio's own format, since its linker drops parts of the one that MinGW writes."""
    headers = run(f"{platform.tools}objdump", "-p", prefix / "bin/midframe.dll")
    with tempfile.NamedTemporaryFile("w", suffix=".def") as exports:
        names = re.findall(r" (mf_\w+)$", headers, re.MULTILINE)
        print("LIBRARY midframe.dll", "EXPORTS", *names, sep="\n", file=exports, flush=True)
        dlltool = Path(os.environ["MIDFRAME_LLVM"], "bin/llvm-dlltool")
        run(dlltool, "-m", "i386:x86-64", "-d", exports.name, "-l", prefix / "lib/midframe.lib")


def make_archive(platform: Platform, prefix: Path, name: str, files: list[Path]) -> Path:
    def without_owner(entry: tarfile.TarInfo) -> tarfile.TarInfo:
        return entry.replace(uid=0, gid=0, uname="", gname="", deep=False)

    if platform.is_windows:
        path = prefix.parent / f"{name}.zip"
        with zipfile.ZipFile(
            path, "w", zipfile.ZIP_DEFLATED, compresslevel=COMPRESSION_LEVEL, strict_timestamps=False
        ) as zipped:
            for file in files:
                zipped.write(file, file.relative_to(prefix.parent))
        return path
    path = prefix.parent / f"{name}.tar.gz"
    with tarfile.open(path, "w:gz", compresslevel=COMPRESSION_LEVEL) as archive:
        for file in files:
            archive.add(file, file.relative_to(prefix.parent), filter=without_owner)
    return path


def make_archives(platform: Platform, prefix: Path) -> list[Path]:
    """The drop-in holds a second copy of the weights, so it is a download of its own, for the same folder."""
    files = sorted(path for path in prefix.rglob("*") if not path.is_dir())
    drop_in = [file for file in files if "OpenImageDenoise" in file.name]
    notices = [file for file in files if "/share/doc/" in str(file) and "examples" not in file.parts[-3:]]
    return [
        make_archive(platform, prefix, prefix.name, [file for file in files if file not in drop_in]),
        make_archive(platform, prefix, prefix.name.replace("midframe", "oidn-drop-in"), drop_in + notices),
    ]


def windows_wheel_settings(platform: Platform, tag: str) -> dict[str, str | Path]:
    version = tag.split("-")[0].removeprefix("cp")
    python = Path(os.environ[f"MIDFRAME_TARGET_CP{version}"])
    return {
        "cmake.define.CMAKE_CXX_COMPILER": f"{platform.tools}g++",
        "cmake.define.CMAKE_TOOLCHAIN_FILE": f"{platform.sysroot}/toolchain.cmake",
        "cmake.define.Python_INCLUDE_DIR": python / "include",
        "cmake.define.Python_LIBRARY": python / f"libs/python{version}.lib",
        "cmake.define.Python_SABI_LIBRARY": python / "libs/python3.lib",
        "wheel.tags": f"{tag}-win_amd64",
    }


def make_wheel(platform: Platform, prefix: Path, python: str | Path, tag: str) -> Path:
    output = prefix.parent
    settings: dict[str, str | Path] = {
        "build-dir": output / f"wheel-{tag}",
        "cmake.define.CMAKE_CXX_COMPILER": ENVIRONMENT / "bin/g++",
        "cmake.define.CMAKE_CXX_COMPILER_LAUNCHER": "ccache",
        "cmake.define.MIDFRAME_PREFIX": prefix,
        "wheel.tags": f"{tag}-manylinux_2_28_x86_64",
    }
    if platform.is_windows:
        settings |= windows_wheel_settings(platform, tag)
    flags = [f"-C{name}={value}" for name, value in settings.items()]
    run(python, "-m", "pip", "wheel", "--no-build-isolation", "--no-deps", "-w", output, *flags, ROOT)
    wheel = next(output.glob(f"*-{tag}-*.whl"))
    repack(wheel)
    return wheel


def make_wheels(platform: Platform, prefix: Path) -> list[Path]:
    """Python 3.11's stable ABI lacks what nanobind needs, so that version has a wheel of its own."""
    if platform.name == "linux-aarch64":
        return []
    pythons = {"cp311-cp311": sys.executable, "cp312-abi3": f"{os.environ['MIDFRAME_STABLE_ABI']}/bin/python"}
    return [make_wheel(platform, prefix, python, tag) for tag, python in pythons.items()]


def main() -> None:
    parser = argparse.ArgumentParser(prog="./dev package", description=__doc__)
    parser.add_argument("--target", help="another platform; it must come first")
    parser.add_argument("--prefix", type=Path, help="only put the archives' files in this new folder")
    arguments = parser.parse_args()
    platform = cross_platform(arguments.target) if arguments.target else native_platform()
    output = ROOT / "build/package" / (arguments.target or "")
    version = re.findall(r"project\(midframe VERSION (\S+)", (ROOT / "CMakeLists.txt").read_text())[0]
    prefix: Path = (arguments.prefix or output / f"midframe-{version}-{platform.name}").resolve()
    if arguments.prefix is not None and prefix.exists() and any(prefix.iterdir()):
        parser.error(f"{arguments.prefix} is not empty")
    install(platform, prefix)
    if platform.is_windows and "MIDFRAME_LLVM" in os.environ:  # The short test does without.
        write_import_library(platform, prefix)
    if arguments.prefix is not None:
        return
    for old in [*output.glob("*.whl"), *output.glob("*.tar.gz"), *output.glob("*.zip")]:
        old.unlink()
    for package in [*make_archives(platform, prefix), *make_wheels(platform, prefix)]:
        print(f"{package.relative_to(ROOT)}: {package.stat().st_size / 1e6:.1f} MB")


if __name__ == "__main__":
    main()
