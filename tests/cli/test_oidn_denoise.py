"""`midframe oidn-denoise`. MIDFRAME_TEST_OIDN_DENOISE may name the real program, to test that instead."""

import os
import subprocess
from pathlib import Path

import numpy as np
import pytest
from support import EXAMPLE, TOOL, WEIGHTS, denoise, noisy_ramp, read_pfm, to_srgb, write_pfm, write_png

PROGRAM = (
    [os.environ["MIDFRAME_TEST_OIDN_DENOISE"]]
    if "MIDFRAME_TEST_OIDN_DENOISE" in os.environ
    else [TOOL, "oidn-denoise"]
)
CLEAN, NOISY = noisy_ramp()
CLOSE = {"rtol": 1e-3, "atol": 1e-4}


@pytest.fixture(autouse=True)
def inputs(in_empty_folder):
    for name, pixels in {"c.pfm": NOISY, "a.pfm": CLEAN, "n.pfm": CLEAN * 2 - 1}.items():
        write_pfm(name, pixels)


def call(words, status=0):
    result = subprocess.run(
        [*PROGRAM, *words.split()],
        capture_output=True,
        text=True,
        check=False,
        env=os.environ | {"OIDN_DEFAULT_DEVICE": "cpu"},
    )
    assert result.returncode == status, result.stderr
    return result


def result_of(words):
    call(words + " -o out.pfm")
    return read_pfm("out.pfm")


@pytest.mark.parametrize(
    ("theirs", "ours"),
    [
        ("--hdr c.pfm", "c.pfm"),
        ("-ldr c.pfm ---albedo a.pfm -q F", "c.pfm --content ldr --albedo a.pfm --quality fast"),
        ("--ldr c.pfm --srgb --inplace -n 2 -d cpu --threads 1 --affinity 0", "c.pfm --content srgb"),
        (
            "--hdr c.pfm --alb a.pfm --nrm n.pfm --cleanAux -q b",
            "c.pfm --albedo a.pfm --normal n.pfm --clean-aux --quality balanced",
        ),
        ("--hdr c.pfm --is 9 --maxmem 0 --buffer device -d 0 -v 2", "c.pfm --input-scale 9"),
        (f"--hdr c.pfm -w {WEIGHTS}/rt_hdr_small.tza", "c.pfm --quality fast"),
        ("--alb c.pfm -q fast", "c.pfm --content albedo --quality fast"),
        ("--nrm n.pfm -q fast", "n.pfm --content normal --quality fast"),
        ("-f RTLightmap --hdr c.pfm", "c.pfm --content lightmap"),
        ("-f RTLightmap --dir n.pfm", "n.pfm --content lightmap-directional"),
        (f"--hdr {EXAMPLE} -t float", f"{EXAMPLE} --guides none"),
    ],
)
def test_flags_mean_what_our_own_do(theirs, ours):
    source, *flags = ours.split()
    denoise(source, "wanted.pfm", *flags)
    # Device 0 may be a GPU, which computes in fp16.
    np.testing.assert_allclose(
        result_of(theirs), read_pfm("wanted.pfm"), **({"rtol": 1e-2} if "-d 0" in theirs else CLOSE)
    )


@pytest.mark.parametrize(
    ("tag", "channels", "kind"), [("P=", 2, "<f4"), ("Ph", 1, "<f2"), ("P:", 2, "<f2"), ("PH", 3, "<f2")]
)
def test_the_variants_of_pfm(tag, channels, kind):
    extension = "pfm" if kind == "<f4" else "phm"
    pixels = NOISY[..., :channels].astype(kind)
    Path(f"in.{extension}").write_bytes(f"{tag}\n40 24\n-2.0\n".encode() + (pixels[::-1] / 2).tobytes())
    call(f"--hdr in.{extension} -o out.{extension}")
    *header, samples = Path(f"out.{extension}").read_bytes().split(b"\n", 3)
    assert header == [tag.encode(), b"40 24", b"-1.0"]
    write_pfm("wide.pfm", pixels[..., np.minimum([0, 1, 2], channels - 1)])
    wide = result_of("--hdr wide.pfm")
    wanted = wide.mean(2, keepdims=True) if channels == 1 else wide[..., :channels]
    np.testing.assert_allclose(np.frombuffer(samples, kind).reshape(pixels.shape)[::-1], wanted, rtol=2e-3)


@pytest.mark.skipif("MIDFRAME_TEST_OIDN_DENOISE" in os.environ, reason="this goes beyond the original")
@pytest.mark.parametrize("header", ["PH\r\n40 24\r\n-1.0\r\n", "PH \n# a comment\n40 24 \n-1.0 \n"])
def test_a_variants_header_as_people_write_it(header):
    for name, start in [("plain.phm", "PH\n40 24\n-1.0\n"), ("in.phm", header)]:
        Path(name).write_bytes(start.encode() + NOISY.astype("<f2").tobytes())
    assert np.array_equal(result_of("--hdr in.phm"), result_of("--hdr plain.phm"))


def test_integer_files_are_srgb_except_for_normals():
    codes = np.round(to_srgb(NOISY) * 255).astype("u1")
    write_png("codes.png", codes)
    plain = codes / 255
    write_pfm("plain.pfm", plain)
    write_pfm("linear.pfm", np.where(plain <= 0.04045, plain / 12.92, ((plain + 0.055) / 1.055) ** 2.4))
    wanted = result_of("--ldr linear.pfm --alb linear.pfm --nrm plain.pfm")
    np.testing.assert_allclose(result_of("--ldr codes.png --alb codes.png --nrm codes.png"), wanted, **CLOSE)
    np.testing.assert_allclose(
        result_of("--ldr codes.png --srgb"), result_of("--ldr plain.pfm --srgb"), **CLOSE
    )
    call("--ldr linear.pfm --alb linear.pfm --nrm plain.pfm -o out.ppm")
    tag, *_, samples = Path("out.ppm").read_bytes().split(b"\n", 3)
    assert tag == b"P6"
    np.testing.assert_allclose(
        np.frombuffer(samples, "u1").reshape(codes.shape), to_srgb(wanted) * 255, atol=1.01
    )


def test_a_comparison_that_fails_leaves_three_files():
    result = result_of("--hdr c.pfm")
    write_pfm("near.pfm", result * 1.002)
    call("--hdr c.pfm -r out.pfm --maxerror 0")
    call("--hdr c.pfm -r near.pfm")
    assert not list(Path().glob("denoise_*"))
    call("--hdr c.pfm -r near.pfm --maxerror 0.0001", status=1)
    for name, pixels in {"in": NOISY, "out": result, "ref": read_pfm("near.pfm")}.items():
        np.testing.assert_array_equal(read_pfm(f"denoise_{name}.pfm"), pixels)
    write_pfm("spot.pfm", result + (np.arange(result.size) == 99).reshape(result.shape))
    call("--hdr c.pfm -r spot.pfm", status=1)


@pytest.mark.parametrize(
    "words",
    [
        "--hdr absent.pfm",
        "--hdr cut.phm",
        "--hdr",
        "c.pfm",
        "--colour c.pfm",
        "-o out.pfm",
        "--hdr c.pfm --is -1",
        "--hdr c.pfm --srgb",
        "--hdr c.pfm --nrm n.pfm",
        "--hdr c.pfm -q best",
        "--hdr c.pfm -f Blur",
        "--hdr c.pfm -d metal",
        "--hdr c.pfm -w c.pfm",
        "--hdr c.pfm -o out.xyz",
    ],
)
def test_errors(words):
    Path("cut.phm").write_bytes(b"PH\n40 24\n-1.0\n" + bytes(100))
    assert call(words, status=1).stderr.startswith("Error: ")


def test_help_and_the_list_of_devices():
    assert "--clean_aux" in call("", status=1).stdout == call("-h", status=1).stdout
    assert call("--ld").stdout.startswith("Device 0\n  Name: ")
