"""Compiles Midframe's kernels with Mesa's compilers for AMD's and Intel's GPUs, and runs none.

It fails on any spill or scratch, and where a chip has matrices but a job in fp16 or int8 gets none.
"""

import argparse
import os
import subprocess
import sys
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from dataclasses import astuple, dataclass, fields
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]


@dataclass(frozen=True)
class Driver:
    manifest: str
    shim: str
    chip_variable: str
    # For each field of Usage, the driver's statistics that add up to it.
    statistics: tuple[tuple[str, ...], ...]


RADV = Driver(
    "radeon_icd.json",
    "libamdgpu_noop_drm_shim.so",
    "AMDGPU_GPU_ID",
    (
        ("Subgroup size",),
        ("VGPRs",),
        ("Spilled VGPRs", "Spilled SGPRs"),
        ("Scratch size",),
        ("Instructions",),
    ),
)
ANV = Driver(
    "intel_icd.json",
    "libintel_noop_drm_shim.so",
    "INTEL_STUB_GPU_PLATFORM",
    (
        ("Subgroup size",),
        ("Max live registers",),
        ("Spill Count",),
        ("Scratch Memory Size",),
        ("Instruction Count",),
    ),
)


@dataclass(frozen=True)
class Chip:
    driver: Driver
    mesa_name: str
    has_matrices: bool


CHIPS = {
    "rdna2": Chip(RADV, "navi21", has_matrices=False),
    "rdna3": Chip(RADV, "navi31", has_matrices=True),
    "arc": Chip(ANV, "dg2", has_matrices=True),
    "lunar-lake": Chip(ANV, "lnl", has_matrices=True),
}


@dataclass(frozen=True)
class Usage:
    lanes: int
    registers: int
    spills: int
    scratch: int
    instructions: int


@dataclass(frozen=True)
class Step:
    workload: str
    name: str
    kernel: str
    suits_matrices: bool
    has_matrices: bool
    usage: Usage


@dataclass(frozen=True)
class Compiled:
    device: str
    steps: list[Step]
    missing_models: set[str]


def environment(chip: Chip, mesa: Path) -> dict[str, str]:
    libraries = mesa / "usr/lib/x86_64-linux-gnu"
    # The loader finds the shim's device only if libdrm is loaded first too.
    preloaded = (chip.driver.shim, "libdrm.so.2", "libdrm_amdgpu.so.1")
    return os.environ | {
        "VK_DRIVER_FILES": str(mesa / "usr/share/vulkan/icd.d" / chip.driver.manifest),
        "VK_LOADER_LAYERS_DISABLE": "~implicit~",
        "LD_LIBRARY_PATH": str(libraries),
        "LD_PRELOAD": " ".join(str(libraries / name) for name in preloaded),
        # Mesa keeps the statistics with each binary, so only kernels that have changed are compiled again.
        "MESA_SHADER_CACHE_DIR": str(mesa / "compiled"),
        chip.driver.chip_variable: chip.mesa_name,
    }


def compile_for(name: str, mesa: Path, workloads: list[str]) -> Compiled:
    chip = CHIPS[name]
    data = os.environ.get("MIDFRAME_TEST_DATA", str(ROOT.parent / "shared/data"))
    command = [str(ROOT / "build/bin/midframe_driver_statistics"), data, *workloads]
    done = subprocess.run(command, env=environment(chip, mesa), capture_output=True, text=True, check=False)
    if done.returncode != 0:
        sys.exit(f"{done.stderr}drivers: FAILED: compiling for {name} ended with status {done.returncode}")
    device, *lines = done.stdout.splitlines()
    rows = [dict(field.split("=", 1) for field in line.split("\t")) for line in lines]
    steps = [
        Step(
            row["workload"],
            row["step"],
            row["kernel"],
            row["suits matrices"] == "1",
            row["has matrices"] == "1",
            Usage(*(sum(int(row[part]) for part in parts) for parts in chip.driver.statistics)),
        )
        for row in rows
        if "missing" not in row
    ]
    return Compiled(device, steps, {row["missing"] for row in rows if "missing" in row})


def print_table(steps: list[Step], by_step: bool) -> None:
    """A row has the largest figures of its steps."""
    rows: dict[str, list[Usage]] = defaultdict(list)
    for step in steps if by_step else sorted(steps, key=lambda step: step.kernel):
        rows[f"{step.workload} {step.name} {step.kernel}" if by_step else step.kernel].append(step.usage)
    width = max(map(len, rows), default=0)
    print(" " * width, *(f"{field.name:>12}" for field in fields(Usage)))
    for label, usages in rows.items():
        print(
            f"{label:{width}}", *(f"{max(column):12}" for column in zip(*map(astuple, usages), strict=True))
        )


def find_faults(chip: Chip, steps: list[Step]) -> list[str]:
    spilling: dict[str, list[Step]] = defaultdict(list)
    for step in steps:
        if step.usage.spills or step.usage.scratch:
            spilling[step.kernel].append(step)
    faults = [
        f"{kernel} has spills or scratch in {len(some)} steps, first in {some[0].workload} {some[0].name}"
        for kernel, some in spilling.items()
    ]
    without = {step.workload for step in steps if step.suits_matrices}
    without -= {step.workload for step in steps if step.has_matrices}
    if chip.has_matrices and without:
        faults.append(f"no matrix kernel serves {', '.join(sorted(without))}")
    return faults


def main() -> int:
    parser = argparse.ArgumentParser(prog="./dev drivers", description=__doc__)
    parser.add_argument(
        "filters",
        nargs="*",
        metavar="FILTER",
        help=f"a chip ({', '.join(CHIPS)}), or part of a workload's name, such as base-fp16 or upscaler",
    )
    parser.add_argument("--steps", action="store_true", help="print a row for each step, not for each kernel")
    options = parser.parse_args()
    chips = [name for name in CHIPS if name in options.filters] or list(CHIPS)
    workloads = [word for word in options.filters if word not in CHIPS]

    set_up = subprocess.run([ROOT / "tests/drivers/mesa.sh"], stdout=subprocess.PIPE, text=True, check=False)
    if set_up.returncode != 0:
        sys.exit("drivers: FAILED: Mesa could not be set up")
    mesa = Path(set_up.stdout.strip())
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        results = list(pool.map(lambda name: compile_for(name, mesa, workloads), chips))

    faults = []
    for name, compiled in zip(chips, results, strict=True):
        print(f"\n{name}: {compiled.device}")
        print_table(compiled.steps, options.steps)
        faults += [f"{name}: {fault}" for fault in find_faults(CHIPS[name], compiled.steps)]
    compiled_workloads = {step.workload for step in results[0].steps}
    faults += [
        f"{word} names no chip and no workload that was compiled"
        for word in workloads
        if not any(word in workload for workload in compiled_workloads)
    ]
    missing = [f"there is no {path}" for path in sorted(results[0].missing_models)]
    # As in the tests, only CI demands the shared models.
    if os.environ.get("CI"):
        faults += missing
    else:
        print(*(f"SKIPPED: {line}\n" for line in missing), sep="", end="")
    print("", *faults, sep="\n")
    verdict = (
        f"FAILED with {len(faults)} faults" if faults else "no spills, no scratch, and matrices where offered"
    )
    print(f"drivers: {len(compiled_workloads)} workloads on {', '.join(chips)}: {verdict}")
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main())
