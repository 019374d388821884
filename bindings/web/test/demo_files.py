"""Makes the demo's input files from a fixture, and holds what the demo saved against the command's output."""

import contextlib
import io
import itertools
import os
import struct
import subprocess
import sys
import zlib
from pathlib import Path

import numpy as np
from oracle import ROOT, support
from PIL import ExifTags, Image, ImageCms

import image_files  # isort: skip (oracle puts its folder on the path)

TOOL = ROOT / "build/bin/midframe"
CHANNELS_OF_PNG_TYPES = {0: 1, 2: 3, 4: 2, 6: 4}


def call(*command):
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)


def convert(source, target, compression, part="all"):
    call("exrmetrics", "--convert", "-p", part, "-z", compression, source, "-o", target)


def write_deep_png(path, values):
    """RGBA of 16 bits, with a comment."""
    codes = np.rint(65535 * values.clip(0, 1)).astype(">u2")
    chunks = [
        (b"IHDR", struct.pack(">2I5B", *codes.shape[1::-1], 16, 6, 0, 0, 0)),
        (b"tEXt", b"Comment\0kept"),
        (b"IDAT", zlib.compress(b"".join(b"\0" + row.tobytes() for row in codes))),
        (b"IEND", b""),
    ]
    path.write_bytes(b"\x89PNG\r\n\x1a\n" + b"".join(support.png_chunk(*chunk) for chunk in chunks))


def make_exrs(colour, albedo, normal):
    guides = support.unstack(albedo, "ViewLayer.Denoising Albedo.")
    guides |= support.unstack(normal, "ViewLayer.Denoising Normal.", "XYZ")
    guides |= support.unstack(normal * 0, "ViewLayer.Normal.", "XYZ")
    layers = guides | support.unstack(colour, "ViewLayer.Combined.")
    halves = {name: values.astype("<f2") for name, values in layers.items()}
    ramp = np.arange(colour[..., 0].size).reshape(colour.shape[:2])
    mixed = halves | {"ViewLayer.Depth.Z": ramp.astype("<f4") / 7, "ViewLayer.Index.X": ramp.astype("<u4")}
    support.write_exr("layers.exr", layers)
    support.write_exr("nobeauty.exr", guides)
    support.write_exr("overscan.exr", mixed, (-4, -3), (29, 15), [("owner", "string", b"someone")])
    support.write_exr("border.exr", halves, (10, 8), (60, 40))
    support.write_exr("grey.exr", {"Y": halves["ViewLayer.Combined.G"]})
    support.write_exr("composite.exr", layers | support.unstack(colour / 2, "Composite.Combined."))
    support.write_exr("two.exr", layers | {k.replace("View", "Other"): v / 2 for k, v in layers.items()})
    for compression in ["rle", "zips", "piz", "pxr24", "b44", "b44a", "dwaa", "dwab", "htj2k32"]:
        convert("overscan.exr", f"{compression}.exr", compression)
    convert("border.exr", "half_piz.exr", "piz")
    call("exrmaketiled", "-t", "16", "16", "border.exr", "tiles.exr")
    fading = np.linspace(-0.5, 2, colour.shape[1]).clip(0, 1).astype("f4") * np.ones(ramp.shape, "f4")
    soft = support.unstack(np.dstack([colour * fading[..., None], fading]), "", "RGBA")
    support.write_exr("square.exr", soft | {"Z": mixed["ViewLayer.Depth.Z"]})
    call("exrstdattr", "-pixelAspectRatio", "2", "square.exr", "soft.exr")
    call("exrmaketiled", "-m", "-t", "16", "8", "soft.exr", "mip.exr")
    call("exrmaketiled", "-r", "-u", "-t", "16", "8", "soft.exr", "rip.exr")
    support.write_exr("bright.exr", support.unstack(np.full(colour.shape, 65504, "<f2"), ""))
    for name, pixels in [("rgb", colour), ("albedo", albedo), ("N", normal)]:
        support.write_exr(f"{name}.exr", support.unstack(pixels, ""))
    call("exrmultipart", "-combine", "-i", "rgb.exr", "albedo.exr", "N.exr", "-o", "joined.exr")
    convert("joined.exr", "parts.exr", "zip")


def make_pngs(colour, albedo, normal):
    opaque = np.ones_like(colour[..., :1])
    shown = support.to_srgb(colour.clip(0, 1))
    for name, codes in [("render", shown), ("albedo", support.to_srgb(albedo)), ("normal", normal / 2 + 0.5)]:
        write_deep_png(Path(f"{name}.png"), np.dstack([codes, opaque]))
    fading = opaque * np.linspace(-0.5, 2, colour.shape[1]).clip(0, 1)[:, None]
    write_deep_png(Path("cutout.png"), np.dstack([shown, fading]))
    small = Image.fromarray(np.rint(255 * shown).astype("u1"))
    small.save("keyed.png", transparency=small.getpixel((3, 3)))
    small.quantize(16).save("palette.png", transparency=0)
    small.convert("1").save("bits.png")
    small.save("render.tif")


def make_tagged(colour, albedo):
    """Each looks far from what its numbers would as upright sRGB."""
    vivid = colour * np.float32([1, 0.5, 0.2])
    codes = np.rint(255 * support.to_srgb(vivid.clip(0, 1))).astype("u1")
    picture = Image.fromarray(codes)
    p3 = image_files.gamma_profile(1.5, image_files.P3_COLORANTS)
    corners = np.reshape(list(itertools.product([0, 1], repeat=3)), (2, 2, 2, 3)) @ image_files.P3_COLORANTS
    turned = Image.Exif()
    turned[ExifTags.Base.Orientation] = 6
    picture.save("turned.png", icc_profile=p3, exif=turned)
    picture.save("turned.jpg", icc_profile=p3, exif=turned, quality=100, subsampling=0, dpi=(72, 144))
    Image.fromarray(np.rint(255 * support.to_srgb(albedo.clip(0, 1))).astype("u1")).save("stored_albedo.png")
    picture.save("dcf.jpg", exif=image_files.color_exif(0xFFFF, "R03"), quality=100, subsampling=0)
    picture.save("tables.png", icc_profile=image_files.table_profile(b"RGB ", corners))
    for name in ("grey.png", "grey.jpg"):
        picture.convert("L").save(name, icc_profile=image_files.gamma_profile(1.5))
    for name, kind, body in [
        ("linear.png", b"gAMA", struct.pack(">I", 100000)),
        ("pq.png", b"cICP", bytes([9, 16, 0, 1])),
    ]:
        picture.save(name)
        image_files.add_chunk(name, kind, body)
    ap1 = [0.713, 0.293, 0.165, 0.830, 0.128, 0.044, 0.32168, 0.33767]
    for name, tag in [
        ("aces.exr", image_files.chromaticities(ap1)),
        ("interop.exr", image_files.text_attribute("colorInteropID", "g22_rec2020_scene")),
        ("unreal.exr", image_files.text_attribute("unreal/colorSpace/destination", "ACEScg")),
    ]:
        support.write_exr(name, support.unstack(vivid, ""), more=[tag])
    header = f"#?RADIANCE\nPRIMARIES={' '.join(map(str, ap1))}\nPIXASPECT=0.5\nEXPOSURE=2\n\n"
    header += f"-Y {picture.height} +X {picture.width}\n"
    rgbe = np.dstack([codes | 4, np.full_like(codes[..., 0], 128)])
    Path("aces.hdr").write_bytes(header.encode() + rgbe.tobytes())


def make(width, height):
    images = [
        np.fromfile(f"{name}.f32", "f4").reshape(int(height), int(width), 3)
        for name in ("input", "albedo", "normal")
    ]
    make_exrs(*images)
    make_pngs(*images)
    make_tagged(*images[:2])
    for name, pixels in zip(("render", "albedo", "normal"), images, strict=True):
        support.write_pfm(f"{name}.pfm", pixels)


def read_png(path):
    """Pillow has no 16-bit colour, so this undoes the filters itself."""
    rest, chunks = Path(path).read_bytes()[8:], {}
    while rest:
        size = int.from_bytes(rest[:4])
        chunks[rest[4:8]] = chunks.get(rest[4:8], b"") + rest[8 : 8 + size]
        rest = rest[12 + size :]
    width, height, depth, kind = struct.unpack_from(">2I2B", chunks[b"IHDR"])
    step = CHANNELS_OF_PNG_TYPES[kind] * depth // 8
    stored = np.frombuffer(zlib.decompress(chunks[b"IDAT"]), "u1").reshape(height, -1).tolist()
    rows = [[0] * (step + width * step)]
    for method, *deltas in stored:
        row, above = [0] * step, rows[-1]
        for i, delta in enumerate(deltas):
            a, b, c = row[i], above[i + step], above[i]
            nearest = min((a, b, c), key=lambda guess, plane=a + b - c: abs(plane - guess))
            row.append((delta + [0, a, b, (a + b) // 2, nearest][method]) % 256)
        rows.append(row)
    codes = np.array(rows, "u1")[1:, step:].copy().view(f">u{depth // 8}")
    tags = {name: chunks.get(name) for name in (b"tEXt", b"eXIf", b"gAMA", b"cICP", b"pHYs")}
    with Image.open(path) as image:
        return codes.reshape(height, width, -1), tags | {b"iCCP": image.info.get("icc_profile")}


def compare_pngs(saved, wanted, makes_profile):
    (actual, tags), (expected, kept) = read_png(saved), read_png(wanted)
    if makes_profile:
        # Each side makes a profile of its own, so only their effects can agree.
        picture, srgb = Image.fromarray(expected), ImageCms.createProfile("sRGB")
        ours, theirs = (
            np.asarray(ImageCms.profileToProfile(picture, io.BytesIO(each.pop(b"iCCP")), srgb), int)
            for each in (tags, kept)
        )
        assert np.abs(ours - theirs).max() <= 1
    assert (actual.dtype, actual.shape, tags) == (expected.dtype, expected.shape, kept)
    worst = np.abs(actual.astype(int) - expected).max()
    # One code of 8 bits; and of 16, a tenth of that.
    assert worst <= (1 if actual.itemsize == 1 else 25), f"off by {worst} codes"


def read_levels(path):
    """Gives the floats of all tiles of one part with ZIP, and the description of its tiles."""
    convert(path, "plain.exr", "none")  # OpenEXR itself must accept every level.
    rest, attributes = Path(path).read_bytes()[8:], {}
    while rest[0] != 0:
        name, _, rest = rest.split(b"\0", 2)
        end = 4 + int.from_bytes(rest[:4], "little")
        attributes[name.decode()], rest = rest[4:end], rest[end:]
    file = Path(path).read_bytes()
    (position,) = struct.unpack_from("<Q", rest, 1)
    samples = []
    while position < len(file):
        *_, size = struct.unpack_from("<5i", file, position)
        block = file[position + 20 : position + 20 + size]
        with contextlib.suppress(zlib.error):  # A tile that would not shrink is stored as it is.
            block = support.unzip_exr_block(block)
        samples.append(np.frombuffer(block, "<f4"))
        position += 20 + size
    return np.concatenate(samples), attributes["tiles"]


def compare_levels(saved, wanted):
    (actual, tiles), (expected, kept) = read_levels(saved), read_levels(wanted)
    assert tiles == kept
    np.testing.assert_allclose(actual, expected, rtol=0.002, atol=1e-4)


def read_parts(path):
    for part in range(Path(path).read_bytes().count(b"dataWindow\0box2i")):
        convert(path, "plain.exr", "none", str(part))
        yield support.read_exr("plain.exr")


def compare_exrs(saved, wanted, is_lossy):
    parts, expected_parts = read_parts(saved), read_parts(wanted)
    for (channels, attributes), (expected, kept) in zip(parts, expected_parts, strict=True):
        assert list(channels) == list(expected)
        for name in (
            "channels",
            "dataWindow",
            "displayWindow",
            "owner",
            "chromaticities",
            "pixelAspectRatio",
            "whiteLuminance",
        ):
            assert attributes.get(name) == kept.get(name), name
        for name, values in channels.items():
            a, b = values.astype("f8"), expected[name].astype("f8")
            error = np.mean(np.abs(a - b) / (np.abs(a) + np.abs(b) + 0.01))
            is_denoised = name[-1] in "RGBY" and ("." not in name or "Layer.Combined" in name)
            assert error <= (0.0001 if is_denoised or is_lossy else 0), f"{name} is off by {error}"


def show(*arguments):
    """Prints the command's result as an upright picture of sRGB codes."""
    call(TOOL, "denoise", *arguments, "-o", "shown.pfm", "--device", "cpu", "--quality", "fast", "--quiet")
    light = np.atleast_3d(support.read_pfm("shown.pfm")).clip(0, 1) * np.ones(3)
    print(np.rint(255 * support.to_srgb(light)).astype(int).tolist())


def compare(*jobs):
    """Each job is the saved file and the command's arguments, with commas between. Prints what differs."""
    for job in jobs:
        saved, *arguments = job.split(",")
        wanted = "wanted" + Path(saved).suffix
        call(TOOL, "denoise", *arguments, "-o", wanted, "--device", "cpu", "--quality", "fast", "--quiet")
        try:
            if saved.endswith(".png"):
                compare_pngs(saved, wanted, makes_profile=arguments[0] == "dcf.jpg")
            elif arguments[0] in ("mip.exr", "rip.exr"):
                compare_levels(saved, wanted)
            else:
                compare_exrs(saved, wanted, is_lossy="dwa" in arguments[0])
        except AssertionError as error:
            print(f"{job}: {error!r}")


os.chdir(sys.argv[2])
{"make": make, "show": show, "compare": compare}[sys.argv[1]](*sys.argv[3:])
