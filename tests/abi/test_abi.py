"""A program that was built against an earlier release keeps working."""

import shutil

import abi
import pytest


@pytest.fixture(scope="module")
def interface():
    return abi.current()


def test_all_that_was_recorded_still_holds(interface):
    assert abi.breaches(abi.recorded(), interface) == []


def test_all_that_is_new_is_recorded(interface):
    assert interface - abi.recorded() == set(), "run ./dev build abi_record"


def test_the_library_exports_what_its_headers_declare_and_nothing_else(interface):
    symbols = {line.split()[2] for line in interface if line.startswith("symbol libmidframe")}
    assert symbols == {line.split()[1] for line in interface if line.startswith("function ")}


@pytest.mark.parametrize(
    ("old", "new", "culprit"),
    [
        ("} mf_image;", "int64_t layer; } mf_image;", None),
        ("} mf_alpha;", ", MF_ALPHA_NEW = 2 } mf_alpha;", None),
        ("MF_ERROR_BUSY = 7", "MF_ERROR_BUSY = 99", "MF_ERROR_BUSY"),
        ("int32_t channels;", "float channels;", "channels"),
        ("float jitter_x;\n  float jitter_y;", "float jitter_y;\n  float jitter_x;", "jitter_x"),
        ("} mf_upscale_job;", "int32_t in_padding; } mf_upscale_job;", "padding"),
        ("} mf_dimension;", "int64_t more; } mf_dimension;", "mf_dimension"),
        ("mf_count_devices(size_t*", "mf_count_devices(int32_t*", "mf_count_devices"),
        ("void* user, double fraction", "void* user, float fraction", "mf_progress_fn"),
    ],
)
def test_a_change_to_the_header_is_judged(interface, tmp_path, old, new, culprit):
    header = shutil.copytree(abi.INCLUDE, tmp_path / "include") / "midframe/midframe.h"
    header.write_text(header.read_text().replace(old, new))
    before = {line for line in interface if not line.startswith("symbol ")}
    after = abi.declared(tmp_path / "include")
    assert after != before
    problems = abi.breaches(before, after)
    assert any(culprit in problem for problem in problems) if culprit else problems == []
