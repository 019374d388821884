"""Times Midframe beside the peers that are installed, taking turns so that all meet the same machine."""

import argparse
import json
import os
import re
import statistics
import subprocess
import sys
from collections.abc import Callable
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

HERE = Path(__file__).resolve().parent
WEIGHTS = {
    "small": "rt_hdr_alb_nrm_small.tza",
    "base": "rt_hdr_alb_nrm.tza",
    "large": "rt_hdr_calb_cnrm_large.tza",
}
# A run on the CPU takes seconds, so rounds of few runs are what keeps the turns short.
CPU_RUNS = "3"
GPU_RUNS = "200"

Json = dict[str, Any]


@dataclass
class Row:
    device: str
    network: str
    program: str
    rounds_ms: list[float] = field(default_factory=list)
    memory_bytes: int = 0

    @property
    def median_ms(self) -> float:
        return statistics.median(self.rounds_ms)


def run_json(*command: object) -> Json:
    result = subprocess.run([str(word) for word in command], stdout=subprocess.PIPE, check=True)
    document: Json = json.loads(result.stdout)
    return document


def run_cuda_oidn(libraries: Path, *command: object) -> Json:
    """Its filter's memory is known only from what it prints."""
    settings = {"LD_PRELOAD": str(libraries.resolve() / "libOpenImageDenoise.so.2"), "OIDN_VERBOSE": "2"}
    printed = subprocess.check_output([str(word) for word in command], env=os.environ | settings, text=True)
    result: Json = json.loads(re.findall(r"\{.*\}", printed)[-1])
    return result | {"peak_resident_bytes": int(re.findall(r"Memory usage: (\d+)", printed)[-1])}


def has_cuda_torch(python: str) -> bool:
    probe = [python, "-c", "import sys, torch; sys.exit(not torch.cuda.is_available())"]
    return subprocess.run(probe, capture_output=True, check=False).returncode == 0


def contenders(options: argparse.Namespace, device: Json, network: str) -> dict[str, Callable[[], Json]]:
    """Midframe first, then each peer that can run on this device."""
    programs = options.build / "bin"
    width, height = options.size.split("x")
    is_cpu = device["kind"] == "cpu"

    def midframe() -> Json:
        command = [programs / "midframe", "bench", "--json", "--network", network, "--size", options.size]
        command += (
            ["--device", device["id"], "--threads", device["threads"], "--runs", CPU_RUNS]
            if is_cpu
            else ["--device", device["id"]]
        )
        result: Json = run_json(*command)["results"][0]
        return result | {"peak_resident_bytes": result["peak_resident_bytes" if is_cpu else "memory_bytes"]}

    found = {"Midframe": midframe}
    oidn = programs / "oidn_peer"
    if is_cpu and oidn.exists():
        found["Open Image Denoise"] = lambda: run_json(
            oidn, network, width, height, device["threads"], CPU_RUNS
        )
    is_nvidia = not is_cpu and "NVIDIA" in device["name"]
    if is_nvidia and oidn.exists() and options.cuda_oidn:
        found["Open Image Denoise"] = lambda: run_cuda_oidn(
            options.cuda_oidn, oidn, network, width, height, "cuda", GPU_RUNS
        )
    if is_nvidia and has_cuda_torch(options.torch_python):
        weights = options.build / "share/midframe/weights" / WEIGHTS[network]
        torch = [options.torch_python, HERE / "torch_peer.py", weights, width, height]
        found["PyTorch"] = lambda: run_json(*torch)
        if options.torch_compile:
            found["torch.compile"] = lambda: run_json(*torch, "--compile")
    return found


def compare(options: argparse.Namespace, device: Json, network: str) -> list[Row]:
    programs = contenders(options, device, network)
    rows = [Row(device["id"], network, name) for name in programs]
    for _ in range(options.rounds):
        for row in rows:
            result = programs[row.program]()
            row.rounds_ms.append(result["median_ms"])
            row.memory_bytes = max(row.memory_bytes, result.get("peak_resident_bytes", 0))
    for row in rows:
        spread = f"({min(row.rounds_ms):.2f} to {max(row.rounds_ms):.2f})"
        memory = f"{row.memory_bytes / 1e6:.0f} MB" if row.memory_bytes else ""
        verdict = (
            f"Midframe is {row.median_ms / rows[0].median_ms:.2f}x as fast" if row is not rows[0] else ""
        )
        print(
            f"  {network:6} {row.program:19} {row.median_ms:9.2f} ms {spread:22} {memory:>8}  {verdict}",
            flush=True,
        )
    return rows


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="./dev bench", description=__doc__)
    parser.add_argument("--network", nargs="+", choices=list(WEIGHTS), default=list(WEIGHTS))
    parser.add_argument(
        "--device", nargs="+", help="ids from 'midframe devices'; default: the CPU and real GPUs"
    )
    parser.add_argument("--size", default="1920x1080")
    parser.add_argument("--threads", type=int, help="for the CPU; default: all")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument(
        "--cuda-oidn",
        type=Path,
        default=os.environ.get("MIDFRAME_CUDA_OIDN"),
        help="the lib folder of an Open Image Denoise that has its CUDA device; ./dev fetches one",
    )
    parser.add_argument("--torch-python", default=sys.executable, help="a Python that has PyTorch with CUDA")
    parser.add_argument(
        "--torch-compile", action="store_true", help="also time PyTorch through torch.compile"
    )
    parser.add_argument("--build", type=Path, default=HERE.parent / "build", help="where bin/ and share/ are")
    parser.add_argument("--json", type=Path, help="also write the figures to this file")
    return parser.parse_args()


def main() -> None:
    options = parse_options()
    devices = {
        each["id"]: each for each in run_json(options.build / "bin/midframe", "devices", "--json")["devices"]
    }
    devices["cpu"]["threads"] = options.threads or devices["cpu"]["threads"]
    rows = []
    for name in options.device or [key for key, each in devices.items() if "software" not in each["kind"]]:
        if name not in devices:
            sys.exit(f"there is no device '{name}'; there are {', '.join(devices)}")
        device = devices[name]
        threads = f", {device['threads']} threads" if name == "cpu" else ""
        print(f"{name}: {device['name']} ({device['driver']}{threads}) at {options.size}", flush=True)
        for network in options.network:
            rows += compare(options, device, network)
    print("Memory is the process's peak resident size on the CPU, and planned device memory on a GPU.")
    if options.json:
        options.json.write_text(json.dumps([asdict(row) for row in rows], indent=2) + "\n")


if __name__ == "__main__":
    try:
        main()
    except subprocess.CalledProcessError as error:
        sys.exit(f"{error.cmd[0]} failed with status {error.returncode}")
