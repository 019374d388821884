"""Runs clang-tidy on every compiled source of the project, skipping those that passed as they are now."""

import hashlib
import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
PREFIX = Path(os.environ["CONDA_PREFIX"])
PASSED = PREFIX / ".tidy-passed"


def dependencies(build: Path) -> dict[Path, list[Path]]:
    """Each object file's sources and headers, as the last build recorded them."""
    listing = subprocess.run(["ninja", "-C", build, "-t", "deps"], check=True, capture_output=True, text=True)
    found: dict[Path, list[Path]] = {}
    current: list[Path] = []
    for line in listing.stdout.splitlines():
        if line.startswith(" "):
            current.append(Path(os.path.normpath(build / line.strip())))
        elif line:
            current = found.setdefault(build / line.partition(": #deps")[0], [])
    return found


def fingerprint(command: str, inputs: list[Path]) -> str:
    """The environment is pinned, so only the project's own files can change the outcome."""
    digest = hashlib.sha256(command.replace(str(ROOT), "").encode())
    for path in [ROOT / ".clang-tidy", *sorted(inputs)]:
        if path.is_relative_to(ROOT):
            digest.update(path.read_bytes())
    return digest.hexdigest()


def passes(build: Path, source: Path, stamp: Path) -> bool:
    if stamp.exists():
        return True
    # The environment's gcc searches this folder unasked, so the compile commands leave it out.
    command = [
        "clang-tidy",
        "--quiet",
        "-p",
        str(build),
        f"--extra-arg=-idirafter{PREFIX}/include",
        "--extra-arg=-Wno-ignored-optimization-argument",
        "--extra-arg=-Wno-unknown-warning-option",
        str(source),
    ]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    if result.returncode != 0:
        print(result.stdout + result.stderr, flush=True)
        return False
    stamp.touch()
    return True


def main() -> int:
    build = Path(sys.argv[1]).resolve()
    inputs = dependencies(build)
    PASSED.mkdir(exist_ok=True)
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        checks = []
        for entry in json.loads((build / "compile_commands.json").read_text()):
            source = Path(entry["file"])
            # A unity source stands for the sources that it includes. The other generated ones are data.
            if source.parent.name == "Unity" or not source.is_relative_to(build):
                stamp = PASSED / fingerprint(entry["command"], inputs[build / entry["output"]])
                checks.append(pool.submit(passes, build, source, stamp))
        failures = sum(not check.result() for check in checks)
    print(f"clang-tidy: {len(checks)} files, {failures} with findings")
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
