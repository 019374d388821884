"""Writes the fuzzers' first inputs into FOLDER/KIND: seeds.py FOLDER VGF_WRITER KIND...."""

import io
import json
import struct
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import tifffile
from onnx import numpy_helper
from PIL import Image, ImageCms

sys.path.append(str(Path(__file__).resolve().parents[1] / "conformance"))

import length_cases
import node_cases

LARGEST = 8192  # Mutations of a larger file mostly land in its weights.
SMALL_UNET = (
    "enc_conv0 enc_conv1 enc_conv2 enc_conv3 enc_conv4 enc_conv5a enc_conv5b dec_conv4a dec_conv4b "
    "dec_conv3a dec_conv3b dec_conv2a dec_conv2b dec_conv1a dec_conv1b dec_conv0"
)
LARGE_UNET = " ".join(
    [f"enc_conv{level}a enc_conv{level}b" for level in "12345"]
    + [f"dec_conv{level}a dec_conv{level}b" for level in "4321"]
    + ["dec_conv1c"]
)
# What the planner's passes look for: a U-Net, attention with a norm, and a mobile block.
# Each input but the first becomes a weight.
NETWORKS = [
    """(float[1, 3, h, w] x, float[2, 3, 3, 3] a, float[2, 2, 3, 3] b, float[3, 5, 3, 3] c) => (float[] y)
    <float[4] twice = {1, 1, 2, 2}> {
        p = Conv <pads = [1, 1, 1, 1]> (x, a) q = Relu (p)
        r = MaxPool <kernel_shape = [2, 2], strides = [2, 2]> (q)
        s = Conv <pads = [1, 1, 1, 1]> (r, b) t = Resize (s, "", twice) u = Concat <axis = 1> (t, x)
        y = Conv <pads = [1, 1, 1, 1]> (u, c) }""",
    """(float[1, 5, 4] x, float[4, 4] a, float[4] b, float[1] c) => (float[] y)
    <int64[1] last = {-1}, int64[4] heads = {1, 5, 2, 2}, float two = {2}> {
        m = ReduceMean (x, last) d = Sub (x, m) e = Pow (d, two) v = ReduceMean (e, last) f = Add (v, c)
        g = Sqrt (f) n = Div (d, g) p = MatMul (n, a) o = Add (p, b) r = Reshape (o, heads)
        q = Transpose <perm = [0, 2, 1, 3]> (r) k = Transpose <perm = [0, 2, 3, 1]> (r)
        s = MatMul (q, k) t = Div (s, two) u = Softmax <axis = -1> (t) y = MatMul (u, q) }""",
    """(float[1, 2, 7, 6] x, float[2, 1, 3, 3] a, float[2] b, float[2, 2, 1, 1] c) => (float[] y)
    <int64[8] edge = {0, 0, 1, 1, 0, 0, 1, 1}> {
        p = Pad (x, edge) q = Conv <group = 2, strides = [1, 1], dilations = [1, 1]> (p, a, b)
        r = BatchNormalization (q, b, b, b, b) s = Sigmoid (r) t = Mul (r, s) u = Conv (t, c)
        v = Conv (t, c, b) w = Add (u, x) z = Concat <axis = 1> (w, v) y = GlobalAveragePool (z) }""",
    # The options that ONNX's node tests of recurrent layers and sampling leave out.
    """(float[3, 2, 2] x, float[2, 8, 2] w, float[2, 16] b, float[2, 2, 2] s, float[2, 6] p, float[2, 6, 2] v)
    => (float[] y, float[] z) <int32[2] n = {3, 1}> {
        y, h = LSTM <direction = "bidirectional", clip = 2.0, input_forget = 1, activation_alpha = [0.5, 2.0],
            activations = ["HardSigmoid", "Elu", "Tanh", "Sigmoid", "Softsign", "Relu"]>
            (x, w, w, b, n, s, s, p)
        z = GRU <direction = "bidirectional", linear_before_reset = 1> (x, v, v, "", n, h) }""",
    """(float[2, 4, 5, 4] x, float[2, 2, 2, 1] w, float[2, 1, 3, 4] m) => (float[] y, float[] z)
    <int64[2] rows = {-1, 4}, int64[4] four = {1, 4, 1, 1}, int64[4] two = {1, 2, 1, 1}, int64 one = {1}> {
        r = Reshape (x, rows) c = ArgMin <axis = 1, keepdims = 0> (r) i = BitwiseAnd (c, one)
        y = RoiAlign <output_height = 2, output_width = 3, sampling_ratio = 0, spatial_scale = 0.5> (x, r, i)
        p = MaxPool <kernel_shape = [3, 1]> (x) o = Tile (p, two) k = Tile (m, four)
        z = DeformConv <group = 2, offset_group = 2, dilations = [2, 1], strides = [1, 1],
            pads = [0, 0, 0, 0]> (x, w, o, "", k) }""",
]


def onnx_node_tests():
    """Each node test with its first input left open and the rest as weights, and as it is."""
    for case in node_cases.load():
        model = onnx.load_from_string(case.model)
        yield model.SerializeToString()
        for index, port in enumerate(model.graph.input):
            if index > 0 and port.type.HasField("tensor_type"):
                model.graph.initializer.append(numpy_helper.from_array(case.inputs[port.name], port.name))
        del model.graph.input[1:]
        for port in model.graph.output:
            port.ClearField("type")
        yield model.SerializeToString()


def onnx_seeds():
    yield from (seed for seed in onnx_node_tests() if len(seed) <= LARGEST)
    yield onnx.parser.parse_model("""<ir_version: 10, opset_import: ["": 18, "local": 1]>
    net (float[1, 1, h, w] x) => (int8[] y) <float s = {0.1}, int8[2, 1, 1, 1] k = {3, 4}, int8 z = {1}> {
        q = QuantizeLinear (x, s, z) d = DequantizeLinear (q, s, z) f = DequantizeLinear (k, s)
        c = Conv (d, f) r = local.Floor <by = 2.0> (c) y = QuantizeLinear (r, s, z)
    }
    <domain: "local", opset_import: ["": 18]>
    Floor <by> (x) => (y) { m = Constant <value_float: float = @by> () y = Clip (x, m) }
    """).SerializeToString()
    for body in [*length_cases.CASES.values(), *map(length_cases.random_chain, range(20))]:
        yield length_cases.model_of(body).SerializeToString()
    for network in NETWORKS:
        model = onnx.parser.parse_model(f'<ir_version: 10, opset_import: ["": 18]> net {network}')
        for port in model.graph.input[1:]:
            shape = [axis.dim_value for axis in port.type.tensor_type.shape.dim]
            model.graph.initializer.append(onnx.numpy_helper.from_array(np.ones(shape, "f4"), port.name))
        for length in range(4):  # The length of a file chooses the device and the settings.
            model.producer_name = "x" * length
            yield model.SerializeToString()


def tza_seeds():
    """Both U-Nets, from three channels to three, in both types. All tensors share their elements."""
    for layers in [SMALL_UNET.split(), LARGE_UNET.split()]:
        for width, code in [(1, "h"), (2, "f")]:
            data = np.ones(9 * width * (width + 3), {"h": "f2", "f": "f4"}[code]).tobytes()
            directory = struct.pack("<I", 2 * len(layers))
            for layer in layers:
                skip = 3 if layer == "dec_conv1a" else width if layer[:3] + layer[-1] == "deca" else 0
                inputs = 3 if layer == layers[0] else width + skip
                outputs = 3 if layer == layers[-1] else width
                for part, layout, shape in [
                    ("weight", "oihw", [outputs, inputs, 3, 3]),
                    ("bias", "x", [outputs]),
                ]:
                    name = f"{layer}.{part}".encode()
                    directory += struct.pack(
                        f"<H{len(name)}sB{len(shape)}I", len(name), name, len(shape), *shape
                    )
                    directory += (layout + code).encode() + struct.pack("<Q", 12)
            yield struct.pack("<HBBQ", 0x41D7, 2, 0, 12 + len(data)) + data + directory


def vgf_seeds():
    for version in "34":
        for model in ["upscaler", "operators"]:
            yield subprocess.run([sys.argv[2], version, model], check=True, capture_output=True).stdout


def safetensors_seeds():
    for dtype, size in {"F64": 8, "F32": 4, "F16": 2, "BF16": 2, "I64": 8, "U16": 2, "BOOL": 1}.items():
        entry = {"dtype": dtype, "shape": [2, 3], "data_offsets": [0, 6 * size]}
        header = json.dumps({"__metadata__": {"format": "pt"}, "w": entry}).encode()
        yield struct.pack("<Q", len(header)) + header + bytes(range(6 * size))


def npy_seeds():
    for dtype in ["<f2", "<f4", ">f8", "i1", ">i2", "<i4", "<i8", "u1", "<u2", ">u4", "<u8", "?", "i1,f4"]:
        for shape, order, version in [
            ((), "C", 1),
            ((0, 2), "C", 2),
            ((2, 3), "F", 3),
            ((1, 2, 1, 2), "C", 1),
        ]:
            np.lib.format.write_array(file := io.BytesIO(), np.ones(shape, dtype, order), (version, 0))
            yield file.getvalue()


def pfm_seeds():
    for tag, channels in [("PF", 3), ("Pf", 1)]:
        for end in ["\n", "\r\n", " \n"]:
            for scale, dtype in [("-1.0", "<f4"), ("+2", ">f4")]:
                header = end.join([tag, "# a note", "3 2", scale, ""])
                yield header.encode() + np.arange(6 * channels, dtype=dtype).tobytes()


def radiance_seeds():
    """Rows of eight pixels: flat, with old runs, and a component at a time."""
    pixel = bytes([128, 64, 32, 129])
    for row in [
        pixel * 8,
        pixel + bytes([1, 1, 1, 7]),
        bytes([2, 2, 0, 8]) + bytes([133, 9, 3, 1, 2, 3]) * 4,
    ]:
        for size in ["-Y 2 +X 8", "+Y 2 -X 8"]:
            yield f"#?RADIANCE\nFORMAT=32-bit_rle_rgbe\nEXPOSURE=2\n\n{size}\n".encode() + row * 2


def tiff_seeds() -> Iterator[bytes]:
    """Each type in strips, tiles and planes; each colour model and codec; then tags and levels."""
    ramp = np.arange(18 * 3 * 5).reshape(18, 3, 5) % 251
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    layouts: list[dict[str, Any]] = [
        {"rowsperstrip": 7, "iccprofile": profile, "resolution": (72, 96)},
        {"tile": (16, 16), "byteorder": ">", "compression": "zlib"},
        {"planarconfig": "separate", "bigtiff": True},
    ]
    for dtype in ["u1", "u2", "u4", "f2", "f4", "f8"]:
        for layout in layouts:
            samples = (ramp.transpose(2, 0, 1) if "planarconfig" in layout else ramp).astype(dtype)
            extras = ["unspecified", "assocalpha"]
            tifffile.imwrite(file := io.BytesIO(), samples, photometric="rgb", extrasamples=extras, **layout)
            yield file.getvalue()
    picture = Image.fromarray(ramp[..., :3].astype("u1"))
    codecs = {"1": "group4", "P": "packbits", "LA": "tiff_lzw", "CMYK": "raw", "YCbCr": "jpeg", "LAB": "raw"}
    for mode, codec in codecs.items():
        picture.convert(mode).save(file := io.BytesIO(), "tiff", compression=codec)
        yield file.getvalue()
    tags = {33550: (0.5, 0.25), 33304: 1.5, 65000: "ours", 34665: {34855: 200}, 34853: {1: "N"}}
    picture.save(file := io.BytesIO(), "tiff", tiffinfo=tags)
    yield file.getvalue()
    with tifffile.TiffWriter(file := io.BytesIO()) as pyramid:
        for step in (1, 2, 4):
            level = ramp[::step, ::step, :4].astype("u1")
            pyramid.write(
                level, photometric="rgb", subfiletype=int(step > 1), subifds=1 if step == 1 else None
            )
    yield file.getvalue()


def jitter_seeds():
    """The length of a table chooses the frames that are asked of it."""
    for table in [
        "frame,jitter_x,jitter_y\n1,0.25,-0.125\n2,0,0.5\n-1,0,0\n",
        'Shot 3\r\nFrame;note;Jitter X (px);dy\r\n1;"a\r\nb";0,25;\u22121e-1\r\n2;;"0,5";+0\r\n',
        "| no | jx | jy |\n|---|---|---|\n| 1 | '0.1 | 0 |\n",
        "0.1 \t 0.2\n0.3 0.4\n",
    ]:
        for encoding in ["utf-8", "utf-8-sig", "utf-16", "utf-16-be"]:
            yield from ((table + "\n" * padding).encode(encoding) for padding in range(4))


for kind in sys.argv[3:]:
    folder = Path(sys.argv[1]) / kind
    folder.mkdir(parents=True, exist_ok=True)
    for number, seed in enumerate(dict.fromkeys(globals()[f"{kind}_seeds"]())):
        (folder / f"seed-{number}").write_bytes(seed)
