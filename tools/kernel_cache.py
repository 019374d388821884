"""A launcher for slangc and spirv-opt that does for kernels what ccache does for C++."""

import hashlib
import os
import re
import shlex
import subprocess
import sys
from collections.abc import Iterable
from itertools import pairwise
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
CACHE = Path(os.environ["CONDA_PREFIX"]) / ".kernels"
INCLUDE = re.compile(rb'#include "(.+)"|\bimport ([\w.]+);')


def values_of(command: list[str], *flags: str) -> list[Path]:
    return [Path(value) for flag, value in pairwise(command) if flag in flags]


def with_includes(files: Iterable[Path], folders: list[Path], found: dict[Path, bytes]) -> dict[Path, bytes]:
    for file in files:
        if file not in found and file.is_file():
            found[file] = file.read_bytes()
            names = [
                path or module.replace(b".", b"/") + b".slang"
                for path, module in INCLUDE.findall(found[file])
            ]
            included = (
                (folder / name.decode()).resolve() for name in names for folder in [file.parent, *folders]
            )
            with_includes(included, folders, found)
    return found


def main(command: list[str]) -> int:
    outputs = values_of(command, "-o", "-depfile")
    # Checkouts and build folders share the cache, so their paths are left out of keys and entries.
    places = {b"<output>": bytes(outputs[0].parent), b"<root>": bytes(ROOT)}

    def relocatable(text: bytes) -> bytes:
        for name, place in places.items():
            text = text.replace(place, name)
        return text

    operands = (word for flag, word in pairwise(command) if flag not in ("-o", "-depfile"))
    inputs = (Path(word.rpartition("=")[2]).resolve() for word in operands)
    key = hashlib.sha256(relocatable("\0".join(command).encode()))
    sources = with_includes(inputs, values_of(command, "-I"), {})
    for contents in sources.values():
        key.update(contents)
    entries = {output: CACHE / f"{key.hexdigest()}{output.suffix}" for output in outputs}

    if all(entry.exists() for entry in entries.values()):
        for output, entry in entries.items():
            contents = entry.read_bytes()
            for name, place in places.items():
                contents = contents.replace(name, place)
            output.write_bytes(contents)
        return 0
    if status := subprocess.run(command, check=False).returncode:
        return status
    for depfile in values_of(command, "-depfile"):
        if missed := {Path(name).resolve() for name in shlex.split(depfile.read_text())[1:]} - sources.keys():
            sys.exit(f"the kernel cache overlooked {missed}, and would go stale")
    CACHE.mkdir(exist_ok=True)
    for output, entry in entries.items():
        partial = entry.with_suffix(f".{os.getpid()}")
        partial.write_bytes(relocatable(output.read_bytes()))
        partial.replace(entry)
    return 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
