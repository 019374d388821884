"""Writes the fuzzers' first inputs into FOLDER/onnx, FOLDER/tza and FOLDER/safetensors."""

import json
import struct
import sys
from pathlib import Path

import onnx

LARGEST = 8192  # Mutations of a larger file mostly land in its weights.
LAYERS = (
    "enc_conv0 enc_conv1 enc_conv2 enc_conv3 enc_conv4 enc_conv5a enc_conv5b dec_conv4a dec_conv4b "
    "dec_conv3a dec_conv3b dec_conv2a dec_conv2b dec_conv1a dec_conv1b dec_conv0"
)


def onnx_seeds():
    """Each node test with its first input left open and the rest as weights, and as it is."""
    for case in sorted((Path(onnx.__file__).parent / "backend/test/data/node").iterdir()):
        model = onnx.load(case / "model.onnx")
        yield model.SerializeToString()
        for index, port in enumerate(model.graph.input):
            if index > 0 and port.type.HasField("tensor_type"):
                model.graph.initializer.append(onnx.load_tensor(case / f"test_data_set_0/input_{index}.pb"))
                model.graph.initializer[-1].name = port.name
        yield model.SerializeToString()
    yield onnx.parser.parse_model("""<ir_version: 10, opset_import: ["": 18, "local": 1]>
    net (float[1, 1, h, w] x) => (int8[] y) <float s = {0.1}, int8[2, 1, 1, 1] k = {3, 4}, int8 z = {1}> {
        q = QuantizeLinear (x, s, z) d = DequantizeLinear (q, s, z) f = DequantizeLinear (k, s)
        c = Conv (d, f) r = local.Floor <by = 2.0> (c) y = QuantizeLinear (r, s, z)
    }
    <domain: "local", opset_import: ["": 18]>
    Floor <by> (x) => (y) { m = Constant <value_float: float = @by> () y = Clip (x, m) }
    """).SerializeToString()


def tza_seeds():
    """A U-Net with one channel throughout."""
    data = b"\0\x3c" * 18
    directory = struct.pack("<I", 2 * len(LAYERS.split()))
    for layer in LAYERS.split():
        joins = layer.startswith("dec") and layer.endswith("a")
        for part, layout, shape in [("weight", b"oihw", [1, 2 if joins else 1, 3, 3]), ("bias", b"x", [1])]:
            name = f"{layer}.{part}".encode()
            directory += struct.pack(f"<H{len(name)}sB{len(shape)}I", len(name), name, len(shape), *shape)
            directory += layout + b"h" + struct.pack("<Q", 12)
    yield struct.pack("<HBBQ", 0x41D7, 2, 0, 12 + len(data)) + data + directory


def safetensors_seeds():
    for dtype, size in {"F64": 8, "F32": 4, "F16": 2, "BF16": 2, "I64": 8, "U16": 2, "BOOL": 1}.items():
        entry = {"dtype": dtype, "shape": [2, 3], "data_offsets": [0, 6 * size]}
        header = json.dumps({"__metadata__": {"format": "pt"}, "w": entry}).encode()
        yield struct.pack("<Q", len(header)) + header + bytes(range(6 * size))


for kind, seeds in {"onnx": onnx_seeds, "tza": tza_seeds, "safetensors": safetensors_seeds}.items():
    folder = Path(sys.argv[1]) / kind
    folder.mkdir(parents=True, exist_ok=True)
    for number, seed in enumerate(dict.fromkeys(seeds())):
        if len(seed) <= LARGEST:
            (folder / f"seed-{number}").write_bytes(seed)
