"""Each of these builds the latest commit from nothing, so they run only with --full."""

import os
import subprocess
from pathlib import Path

import pytest
from support import ROOT

pytestmark = pytest.mark.skipif("MIDFRAME_TEST_FULL" not in os.environ, reason="needs --full")
COMMIT = subprocess.check_output(["git", "-C", ROOT, "rev-parse", "HEAD"], text=True).strip()


def test_pip_installs_from_git(newcomer, example):
    newcomer.run("python", "-m", "pip", "install", f"git+{ROOT.as_uri()}@{COMMIT}")
    example.check_python(newcomer)


def test_a_cmake_project_fetches_the_denoiser_with_the_system_compiler(newcomer, example):
    source = [f"-DREPOSITORY={ROOT.as_uri()}", f"-DTAG={COMMIT}"]
    options = ["-DMIDFRAME_GRAPHS=OFF"]
    newcomer.run("cmake", "-S", Path(__file__).parent / "consumer", "-B", "build", *source, *options)
    newcomer.run("cmake", "--build", "build", "--parallel", os.cpu_count())
    example.check_filter(newcomer, "build/consumer")
    newcomer.run("cmake", "--install", "build", "--strip", "--prefix", "installed")
    size = Path("installed/lib/libmidframe.so").stat().st_size
    print(f"the denoiser-only library has {size} bytes")
    assert size <= 4e6
