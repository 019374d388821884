"""Times whole graphs beside their peers, taking turns so that all meet the same machine."""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np
import onnxruntime
from compare import HERE, Json, run_json
from graph_models import DATA, MODELS, Array, provide
from nss_peer import nss_model

TOLERANCES = {"auto": 1e-4, "fp32": 1e-4, "fp16": 2e-2, "fp16-weights": 2e-2}
# Short turns keep a drift of the machine's speed from favouring either side.
WARM_UP_SECONDS = 0.3
TIMED_SECONDS = 1
LEAST_RUNS = 3


@dataclass
class Result:
    name: str
    peer: str
    midframe_ms: list[float]
    peer_ms: list[float]

    @property
    def speed(self) -> float:
        return statistics.median(self.peer_ms) / statistics.median(self.midframe_ms)


class Bench:
    def __init__(self, options: argparse.Namespace, scratch: Path) -> None:
        self.options, self.scratch = options, scratch
        self.tool = options.build / "bin/midframe"
        self.outputs: list[Array] = []

    def midframe(self, *arguments: object) -> float:
        """Keeps the last timed run's outputs, where they were asked for."""
        flags = ["--device", self.options.device, "--threads", self.options.threads]
        if self.options.device == "cpu":
            flags += ["--warm-up", WARM_UP_SECONDS]
        (result,) = run_json(self.tool, "bench", "--json", *flags, *arguments)["results"]
        self.outputs = [np.load(each["file"]) for each in result.get("outputs", []) if each["file"]]
        return float(result["median_ms"])

    def onnx_runtime(self, model: Path | bytes, *tensors: Array) -> float:
        """Its idle threads spin, which helps it and would hinder Midframe, so a session lasts one turn."""
        settings = onnxruntime.SessionOptions()
        settings.intra_op_num_threads = self.options.threads
        settings.log_severity_level = 3
        session = onnxruntime.InferenceSession(model, settings, ["CPUExecutionProvider"])
        inputs = dict(zip([each.name for each in session.get_inputs()], tensors, strict=True))
        binding = session.io_binding()
        for name, tensor in inputs.items():
            binding.bind_cpu_input(name, tensor)
        outputs = [np.zeros_like(output) for output in session.run(None, inputs)]
        for described, output in zip(session.get_outputs(), outputs, strict=True):
            binding.bind_ortvalue_output(described.name, onnxruntime.OrtValue.ortvalue_from_numpy(output))

        def run_for(seconds: float, least_runs: int) -> list[float]:
            times: list[float] = []
            while sum(times) < seconds or len(times) < least_runs:
                start = time.perf_counter()
                session.run_with_iobinding(binding)
                times.append(time.perf_counter() - start)
            return times

        run_for(WARM_UP_SECONDS, 1)
        return statistics.median(run_for(TIMED_SECONDS, LEAST_RUNS)) * 1e3

    def take_turns(
        self, name: str, ours: Callable[[], float], peer: str, theirs: Callable[[], float]
    ) -> Result:
        result = Result(name, peer, [], [])
        for _ in range(self.options.rounds):
            result.midframe_ms.append(ours())
            result.peer_ms.append(theirs())
        times = [
            f"{statistics.median(rounds):9.3f} ms " + f"({min(rounds):.3f} to {max(rounds):.3f})".ljust(23)
            for rounds in (result.midframe_ms, result.peer_ms)
        ]
        print(f"  {name:20}{times[0]}{peer:>13}{times[1]}{result.speed:.2f}x", flush=True)
        return result

    def trained(self, name: str) -> Result | None:
        model = provide(name, self.options.exports)
        if not model.exists():
            print(f"  {name:20}SKIPPED: there is no {model}")
            return None
        # With AVX2 and no VNNI its int8 sums saturate. It is timed so, but must be exact to be the judge.
        settings = onnxruntime.SessionOptions()
        settings.log_severity_level = 3
        settings.add_session_config_entry("session.x64quantprecision", "1")
        judge = onnxruntime.InferenceSession(model, settings, ["CPUExecutionProvider"])
        inputs = dict(zip([each.name for each in judge.get_inputs()], MODELS[name].inputs(), strict=True))
        expected = judge.run(None, inputs)
        del judge

        flags: list[object] = ["--output-dir", self.scratch / "outputs"]
        for index, (input_name, tensor) in enumerate(inputs.items()):
            np.save(self.scratch / f"{index}.npy", tensor)
            flags += ["--input", f"{input_name}={self.scratch / f'{index}.npy'}"]
        result = self.take_turns(
            name,
            lambda: self.midframe("--model", model, "--precision", self.options.precision, *flags),
            "ONNX Runtime",
            lambda: self.onnx_runtime(model, *inputs.values()),
        )
        for ours, theirs in zip(self.outputs, expected, strict=True):
            error = np.linalg.norm(ours - theirs) / np.linalg.norm(theirs)
            # Two right int8 kernels may round a tie differently, and the network magnifies that.
            agrees = (
                theirs.flat[ours.argmax()] == theirs.max()
                if "int8" in name
                else error <= TOLERANCES[self.options.precision]
            )
            if not agrees:
                sys.exit(f"{name}: the outputs differ from ONNX Runtime's by {error:.2g}")
        return result

    def unet(self) -> Result:
        """The .tza side is the whole denoiser, image stages included; the ONNX side has 8 more rows."""
        weights = self.options.build / "share/midframe/weights/rt_hdr_alb_nrm.tza"
        model = self.scratch / "unet.onnx"
        subprocess.run([sys.executable, HERE.parent / "tools/export/unet.py", weights, model], check=True)
        flags = ["--precision", "fp32" if self.options.device == "cpu" else "fp16"]
        return self.take_turns(
            "unet as ONNX, 1080p",
            lambda: self.midframe("--model", model, "--size", "1920x1088", *flags),
            "as .tza",
            lambda: self.midframe("--network", "base", "--size", "1920x1080", *flags),
        )

    def nss(self) -> Result | None:
        model, vectors = DATA / "nss/nss_v0_1_1_int8.vgf", DATA / "nss/golden_v0_1_1"
        if not model.exists():
            print(f"  {'nss':20}SKIPPED: there is no {model}")
            return None
        self.midframe(
            "--model",
            model,
            "--input",
            vectors / "net_scene_input.npy",
            "--output-dir",
            self.scratch,
            "--runs",
            1,
        )
        if not np.array_equal(np.concatenate(self.outputs), np.load(vectors / "net_scene_outputs.npy")):
            sys.exit("nss: the outputs differ from the test vectors")
        peer = nss_model(544, 960).SerializeToString()
        tensor = np.random.default_rng(0).integers(0, 256, (1, 544, 960, 12), np.uint8)
        return self.take_turns(
            "nss network, 540p",
            lambda: self.midframe("--model", model, "--size", "960x544"),
            "ONNX Runtime",
            lambda: self.onnx_runtime(peer, tensor),
        )


def parse_options() -> argparse.Namespace:
    names = [*MODELS, "unet", "nss"]
    parser = argparse.ArgumentParser(prog="./dev bench graphs", description=__doc__)
    parser.add_argument("--model", nargs="+", choices=names, default=names)
    parser.add_argument("--device", default="cpu", help="Midframe's; ONNX Runtime is always on the CPU")
    parser.add_argument("--precision", choices=list(TOLERANCES), default="auto", help="of the trained models")
    parser.add_argument("--threads", type=int, help="default: all")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument(
        "--exports",
        type=Path,
        default=os.environ.get("MIDFRAME_EXPORTS", "."),
        help="where exported and downloaded models are kept",
    )
    parser.add_argument("--build", type=Path, default=HERE.parent / "build", help="where bin/ and share/ are")
    parser.add_argument("--json", type=Path, help="also write the figures to this file")
    return parser.parse_args()


def main() -> None:
    options = parse_options()
    cpu: Json = run_json(options.build / "bin/midframe", "devices", "--json")["devices"][0]
    options.threads = options.threads or cpu["threads"]
    peer = f"ONNX Runtime {onnxruntime.__version__} on {cpu['name']}"
    print(f"Midframe on {options.device}; {peer}; {options.threads} threads")
    with tempfile.TemporaryDirectory() as scratch:
        bench = Bench(options, Path(scratch))
        results = [bench.trained(name) for name in MODELS if name in options.model]
        if speeds := [result.speed for result in results if result]:
            mean = statistics.geometric_mean(speeds)
            print(
                f"  geometric mean of {len(speeds)}: {mean:.2f}x the peer's speed; lowest {min(speeds):.2f}x"
            )
        results += [case() for case in (bench.unet, bench.nss) if case.__name__ in options.model]
    if options.json:
        options.json.write_text(json.dumps([asdict(result) for result in results if result], indent=2) + "\n")


if __name__ == "__main__":
    try:
        main()
    except subprocess.CalledProcessError as error:
        sys.exit(f"{error.cmd[0]} failed with status {error.returncode}")
