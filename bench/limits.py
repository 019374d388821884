"""Measures what a refusal costs, and how time and memory grow with ten times the work. See docs/limits.md."""

import argparse
import json
import os
import re
import struct
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnx
from onnx import helper, numpy_helper

TOOL = Path(__file__).resolve().parent.parent / "build/bin/midframe"
ON_ONE_CORE = ["--device", "cpu", "--threads", "1"]
MOST_NODES = 2**18
LONG = 8 << 30
# A child's peak memory starts at its parent's, so a bare interpreter stands between.
METER = """import os, sys
_, status, used = os.wait4(os.posix_spawn(sys.argv[1], sys.argv[1:], os.environ), 0)
print(used.ru_utime + used.ru_stime, used.ru_maxrss * 1024, os.waitstatus_to_exitcode(status))"""

Call = list[str]


@dataclass
class Cost:
    seconds: float
    megabytes: float
    status: int
    message: str


def measure(call: Call) -> Cost:
    command = [sys.executable, "-S", "-c", METER, str(TOOL), *call]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    seconds, size, status = result.stdout.splitlines()[-1].split()
    return Cost(float(seconds), int(size) / 1e6, int(status), result.stderr.strip())


def written(content: bytes, size: int = 0, name: str = "given") -> str:
    """Up to `size`, the rest of the file is a hole."""
    Path(name).write_bytes(content)
    os.truncate(name, max(size, len(content)))
    return name


def onnx_model(source: str, **weights: np.typing.ArrayLike) -> onnx.ModelProto:
    model = onnx.parser.parse_model(f'<ir_version: 10, opset_import: ["": 18, "local": 1]> {source}')
    model.graph.initializer.extend(
        numpy_helper.from_array(np.asarray(a), name) for name, a in weights.items()
    )
    return model


def field(number: int, content: bytes, length: int | None = None) -> bytes:
    """Of a protocol buffer."""
    length = len(content) if length is None else length
    digits = [length >> shift & 127 | 128 for shift in range(0, 35, 7)]
    return bytes([number << 3 | 2, *digits, 0]) + content


def run_call(model: str, data: str) -> Call:
    return ["run", model, "--input", f"x={data}", "--output-dir", "out", *ON_ONE_CORE]


def array(*shape: int) -> str:
    np.save("x.npy", np.full(shape, 0.5, "f4"))
    return "x.npy"


def model_refusals() -> Iterator[tuple[str, Call]]:
    def call(model: onnx.ModelProto | bytes, size: int = 0) -> Call:
        content = model if isinstance(model, bytes) else model.SerializeToString()
        return run_call(written(content, size), array(1))

    def with_graph(content: bytes, length: int | None = None) -> bytes:
        start: bytes = onnx.ModelProto(opset_import=[helper.make_opsetid("", 18)]).SerializeToString()
        return start + field(7, content, length)

    def calling(bodies: list[str]) -> onnx.ModelProto:
        head = '<domain: "local", opset_import: ["": 18, "local": 1]>'
        functions = "".join(f"{head} F{i} (x) => (y) {{ {body} }}" for i, body in enumerate(bodies))
        return onnx_model("net (float[1] x) => (float[] y) { y = local.F0 (x) }" + functions)

    def computing(node: str, **weights: np.typing.ArrayLike) -> onnx.ModelProto:
        return onnx_model(f"net (float[1] x) => (float[] y) {{ t = {node} y = Add (x, t) }}", **weights)

    def weight(dims: list[int]) -> bytes:
        return with_graph(field(5, onnx.TensorProto(name="w", dims=dims, data_type=1).SerializeToString()))

    doubling = [f"t = local.F{i + 1} (x) y = local.F{i + 1} (t)" for i in range(20)]
    ports = [helper.make_tensor_value_info(f"x{i}", 1, [1]).SerializeToString() for i in range(MOST_NODES)]
    shared = b"".join(struct.pack("<H6sBI2sQ", 6, b"%06d" % i, 1, 10**6, b"xf", 12) for i in range(10**5))
    yield "a model's file", call(b"\x08", 2**34 + 1)
    yield "nodes", call(with_graph(field(1, field(4, b"Neg")) * (MOST_NODES + 1), LONG), LONG + 100)
    yield "nodes from functions", call(calling([*doubling, "y = Neg (x)"]))
    yield "weights", call(with_graph(field(5, b"") * (MOST_NODES + 1), LONG), LONG + 100)
    yield "inputs", call(with_graph(b"".join(field(11, port) for port in ports) + field(12, ports[0])))
    yield "nesting", call(calling(["y = local.F0 (x)"]))
    yield "rank", call(with_graph(field(5, b"\x10\x01" + field(1, b"\x01" * 50_000_000))))
    yield "a weight's elements", call(weight([2**16, 2**16]))
    yield "a value's elements", call(onnx_model(
        "net (float[1] x) => (float[] y) { y = Expand (x, shape) }", shape=[2**16, 2**16]))  # fmt: skip
    yield "computed constants", call(computing("Range (a, b, a)", a=np.float32(1), b=np.float32(1e12)))
    parts = (
        "net (float[1] x) => (float[] y) { t = Expand (x, n) s = SplitToSequence (t) y = SequenceAt (s, i) }"
    )
    yield "parts of a sequence", call(onnx_model(parts, n=[2**30], i=0))
    yield "a name", call(with_graph(field(1, field(4, b"n" * 50_000_000))))
    yield "shared bytes", call(struct.pack("<HBBQ4000000xI", 0x41D7, 2, 0, 4_000_012, 10**5) + shared)
    huge = json.dumps({"w": {"dtype": "F32", "shape": [2**31], "data_offsets": [0, LONG]}}).encode()
    for name, header in [("elements", huge), ("nesting", b'{"w":{"a":' + b"[" * 16_000_000)]:
        yield f"safetensors: {name}", call(struct.pack("<Q", len(header)) + header, LONG + 100)
    yield "safetensors: header", call(struct.pack("<Q", 2**31) + b"{", LONG)


def file_refusals() -> Iterator[tuple[str, Call]]:
    def denoise(content: bytes, size: int = LONG) -> Call:
        return ["denoise", written(content, size), "-o", "out.exr", *ON_ONE_CORE]

    def npy(shape: str, length: int = 0, size: int = LONG) -> Call:
        header = f"{{'descr': '<f4', 'fortran_order': False, 'shape': ({shape})}}".encode()
        start = b"\x93NUMPY\2\0" + struct.pack("<I", length or len(header)) + header
        return run_call("negate.onnx", written(start, size))

    def jitter(content: bytes, size: int = 0) -> Call:
        for frame in "12":
            written(b"?", name=f"{frame}.exr")
        camera = ["--near", "1", "--far", "9", "--fov", "50", "--model", "negate.onnx"]
        return [
            "upscale",
            "#.exr",
            "-o",
            "out.#.exr",
            "--frames",
            "1-2",
            "--jitter",
            written(content, size),
            *camera,
        ]

    onnx.save(onnx_model("net (float[n] x) => (float[] y) { y = Neg (x) }"), "negate.onnx")
    yield "an image's side", denoise(b"PF\n65537 1\n-1\n")
    yield "an image's pixels", denoise(b"#?RADIANCE\n\n-Y 40000 +X 40000\n")
    yield "an image's file", denoise(b"PF\n1 1\n-1\n", 65 << 30)
    yield "a Radiance line", denoise(b"#?RADIANCE\n")
    yield "an array's bytes", npy("40000, 40000, 40000")
    yield "an array's rank", npy("1," * 9)
    yield "a .npy header", npy("1,", length=2**32 - 1)
    yield "a jitter table", jitter(b"1,0,0\n", LONG)
    yield "a jitter table's line", jitter(b"," * 16_000_000)


def report_refusals() -> bool:
    print("| beyond the limit of | CPU seconds | MB | message |\n|---|---|---|---|")
    costs = []
    for cases in (model_refusals, file_refusals):
        for name, call in cases():
            costs.append(cost := measure(call))
            print(
                f"| {name} | {cost.seconds:.2f} | {cost.megabytes:.0f} | {cost.message[:110]} |", flush=True
            )
    named = all(re.search("limit|far larger|may ask|needs more than", cost.message) for cost in costs)
    return named and all(cost.status == 1 and cost.seconds < 1 and cost.megabytes < 200 for cost in costs)


def write_render(name: str, width: int, height: int) -> str:
    pixels = np.random.default_rng(1).random((height, width, 3), "f4")
    return written(f"PF\n{width} {height}\n-1\n".encode() + pixels.tobytes(), name=name)


def pixels_call(scale: int) -> Call:
    render = write_render("in.pfm", round(1920 * scale**0.5), round(1080 * scale**0.5))
    return ["denoise", render, "-o", "out.pfm", *ON_ONE_CORE]


def frames_call(scale: int) -> Call:
    for frame in range(24 * scale):
        write_render(f"in.{frame}.pfm", 320, 180)
    return ["denoise", "in.#.pfm", "-o", "out.#.pfm", "--frames", f"0-{24 * scale - 1}", *ON_ONE_CORE]


def nodes_call(block: str, shape: list[int], weight_shape: list[int]) -> Callable[[int], Call]:
    """Repeats a block that takes `a` to `b`, with `#` for its number, until there are 2,000 nodes."""

    def call(scale: int) -> Call:
        count = 2000 * scale // block.count(" (")
        body = " ".join(block.format(a=f"v{i}", b=f"v{i + 1}").replace("#", str(i)) for i in range(count))
        source = f"net (float{shape} x) => (float[] v{count}) {{ v0 = Identity (x) {body} }}"
        random = np.random.default_rng(1)
        weights = {f"w{i}": random.normal(0, 0.05, weight_shape).astype("f4") for i in range(count)}
        onnx.save(onnx_model(source, **weights), "deep.onnx")
        return run_call("deep.onnx", array(*shape))

    return call


def branches_call(scale: int) -> Call:
    count = 3000 * scale
    products = " ".join(f"p{i} = MatMul (x, w{i})" for i in range(count))
    parts = ", ".join(f"p{i}" for i in range(count))
    source = f"net (float[2, 8] x) => (float[] y) {{ {products} y = Concat <axis = 0> ({parts}) }}"
    random = np.random.default_rng(1)
    weights = {f"w{i}": random.random((8, 8), "f4") for i in range(count)}
    onnx.save(onnx_model(source, **weights), "wide.onnx")
    return run_call("wide.onnx", array(2, 8))


def report_growth() -> bool:
    attention = (
        "q# = MatMul ({a}, w#) k# = Transpose <perm = [0, 2, 1]> (q#) s# = MatMul (q#, k#) p# = Softmax (s#) "
        "o# = MatMul (p#, q#) r# = Add ({a}, o#) {b} = Tanh (r#)"
    )
    convolution = "c# = Conv <pads = [1, 1, 1, 1]> ({a}, w#) {b} = Relu (c#)"
    cases = {
        "pixels: denoise 1920x1080": pixels_call,
        "frames: denoise 24 of 320x180": frames_call,
        "nodes: 2,000 of attention": nodes_call(attention, [1, 32, 32], [32, 32]),
        "nodes: 2,000 of 3x3 convolutions": nodes_call(convolution, [1, 16, 32, 32], [16, 16, 3, 3]),
        "branches: 3,000 products into one Concat": branches_call,
    }
    print("| work | CPU seconds | at ten times | MB | at ten times |\n|---|---|---|---|---|")
    costs = []
    for name, call in cases.items():
        usual, tenfold = measure(call(1)), measure(call(10))
        costs += [usual, tenfold]
        times = f"{usual.seconds:.2f} | {tenfold.seconds:.2f}"
        print(f"| {name} | {times} | {usual.megabytes:.0f} | {tenfold.megabytes:.0f} |", flush=True)
    for cost in costs:
        if cost.status != 0:
            print(cost.message, file=sys.stderr)
    return all(cost.status == 0 for cost in costs)


def main() -> int:
    reports = {"refusals": report_refusals, "growth": report_growth}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", nargs="?", choices=reports)
    part = parser.parse_args().part
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        outcomes = [report() for name, report in reports.items() if part in (None, name)]
    return 0 if all(outcomes) else 1


if __name__ == "__main__":
    sys.exit(main())
