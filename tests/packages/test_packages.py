"""The archive and the wheel."""

import functools
import os
import re
import shutil
import subprocess
import threading
from http.server import HTTPServer, SimpleHTTPRequestHandler
from pathlib import Path

import numpy as np
import pytest
from image_files import P3_COLORANTS, gamma_profile
from PIL import Image
from support import ROOT, denoise, noisy_ramp, read_pfm, write_pfm

CONSUMER = Path(__file__).parent / "consumer"
C_LIBRARIES = {"libc.so.6", "libm.so.6", "libdl.so.2", "libpthread.so.0", "librt.so.1", "libresolv.so.2"}
COMPILER = shutil.which("gcc")


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    folder = tmp_path_factory.mktemp("another place")
    for archive in ROOT.glob("build/package/*.tar.gz"):
        subprocess.run(["tar", "-xf", archive, "-C", folder], check=True)
    (prefix,) = folder.iterdir()
    return prefix


def check_self_contained(user, folder):
    binaries = [
        path.resolve()
        for path in folder.rglob("*")
        if path.is_file() and path.open("rb").read(4) == b"\x7fELF"
    ]
    assert len(binaries) > 3
    for binary in binaries:
        for name, place in re.findall(
            r"(\S+) => (.*?)(?: \(0x.*)?$", user.run("ldd", binary).decode(), re.MULTILINE
        ):
            assert name in C_LIBRARIES or place.startswith(str(folder)), (binary, name, place)
        header = subprocess.check_output(["x86_64-conda-linux-gnu-readelf", "-dV", binary], text=True)
        assert not re.search(r"PATH\).*[\[:]/", header), binary
        assert max(map(int, re.findall(r"GLIBC_2\.(\d+)", header)), default=0) <= 28, binary


def test_the_archive_denoises_the_example(user, example, prefix):
    example.check_command(user, prefix / "bin/midframe")
    check_self_contained(user, prefix)


def test_the_archive_converts_a_tiff_with_a_profile(user, prefix):
    codes = np.round(255 * noisy_ramp()[1]).astype("u1")
    Image.fromarray(codes).save("in.tif", compression="tiff_lzw", icc_profile=gamma_profile(2, P3_COLORANTS))
    user.run(prefix / "bin/midframe", "denoise", "in.tif", "-o", "found.pfm", "--device", "cpu")
    denoise("in.tif", "wanted.pfm")
    np.testing.assert_array_equal(read_pfm("found.pfm"), read_pfm("wanted.pfm"))


def test_the_archive_has_the_licences_of_its_image_libraries(prefix):
    for package in ["lcms2", "libexif", "libjpeg-turbo", "libpng", "libtiff", "openexr"]:
        assert any((prefix / "share/doc/midframe/licences" / package).iterdir()), package


def test_the_libraries_are_small_and_need_only_the_system(user, prefix):
    assert (prefix / "lib/libmidframe.so").stat().st_size <= 12e6
    for library in ["libmidframe.so", "oidn-compat/libOpenImageDenoise.so.2"]:
        assert set(re.findall(r"(\S+) =>", user.run("ldd", prefix / "lib" / library).decode())) <= C_LIBRARIES
    assert not list(prefix.glob("lib/*OpenImageDenoise*"))


@pytest.mark.parametrize(("pattern", "limit"), [("*.tar.gz", 75e6), ("*.whl", 60e6)])
def test_the_downloads_are_light(pattern, limit):
    assert max(path.stat().st_size for path in ROOT.glob(f"build/package/{pattern}")) <= limit


def test_oidn_denoise_stands_beside_the_drop_in(user, example, prefix):
    for name, pixels in zip("can", example.pixels, strict=True):
        write_pfm(f"{name}.pfm", pixels)
    flags = "--device cpu --hdr c.pfm --alb a.pfm --nrm n.pfm --output out.pfm"
    user.run(prefix / "lib/oidn-compat/oidnDenoise", *flags.split())
    np.testing.assert_allclose(read_pfm("out.pfm"), example.wanted, rtol=1e-3, atol=1e-4)


def test_the_archive_fetches_weights(user, prefix, tmp_path):
    handler = functools.partial(SimpleHTTPRequestHandler, directory=prefix / "share/midframe/weights")
    with HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.handle_request, daemon=True).start()
        fetch = ["models", "fetch", "rt_hdr_small", "--base-url", f"http://127.0.0.1:{server.server_port}"]
        user.run(prefix / "bin/midframe", *fetch, MIDFRAME_WEIGHTS_DIR=str(tmp_path))
    assert os.listdir() == ["rt_hdr_small.tza"]


def test_find_package(user, example, prefix):
    cmake = shutil.which("cmake")
    tools = [f"-DCMAKE_C_COMPILER={COMPILER}", "-GNinja", f"-DCMAKE_MAKE_PROGRAM={shutil.which('ninja')}"]
    user.run(cmake, "-S", CONSUMER, "-B", ".", f"-DCMAKE_PREFIX_PATH={prefix}", *tools)
    user.run(cmake, "--build", ".")
    example.check_filter(user, "./consumer")


def test_pkg_config(user, example, prefix):
    os.symlink(prefix, "prefix")
    flags = user.run("pkg-config", "--cflags", "--libs", "midframe", PKG_CONFIG_PATH="prefix/lib/pkgconfig")
    user.run(COMPILER, CONSUMER / "consumer.c", "-o", "consumer", *flags.decode().split())
    example.check_filter(user, "./consumer", LD_LIBRARY_PATH="prefix/lib")


def test_the_stable_wheel_serves_a_later_python(later_user, example):
    example.check_python(later_user)
    assert list(later_user.home.glob("lib/python3.14/site-packages/midframe/_core.abi3.so"))


def test_the_wheel_denoises_the_example(user, example):
    example.check_python(user)
    package = next(user.home.glob("lib/*/site-packages/midframe"))
    check_self_contained(user, package)
    assert {"py.typed", "_core.pyi"} <= set(os.listdir(package))
