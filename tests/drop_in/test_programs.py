"""Programs that were linked against the original. They carry an RPATH, so the drop-in is preloaded."""

import os
import re
import subprocess

from oidn import BUILD, PREFIX

# These denoise large frames many times over. Two of them also time themselves.
SLOW_CASES = "~[multi_filter]~[inplace_filter]~[async_filter]~[progress]~[filter_update]"


def run_preloaded(library, *command):
    """Also checks, from the loader's own log, that the original was never loaded."""
    preloaded = f"{os.environ.get('LD_PRELOAD', '')} {library}"  # After the sanitizers' runtime, if any.
    environment = os.environ | {"LD_PRELOAD": preloaded, "LD_DEBUG": "libs"}
    result = subprocess.run(command, env=environment, capture_output=True, text=True, check=False)
    assert result.returncode == 0, result.stdout
    assert re.findall(r"calling init: (.*OpenImageDenoise.*)", result.stderr) == [library]
    return result.stdout


def test_the_original_test_program_passes(alone):
    is_full = "MIDFRAME_TEST_FULL" in os.environ
    output = run_preloaded(
        alone, PREFIX / "bin/oidnTest", "--device", "cpu", *([] if is_full else [SLOW_CASES])
    )
    assert re.search(rf"All tests passed \(\d+ assertions in {20 if is_full else 15} test cases\)", output)


def test_an_exception_from_the_error_function_reaches_the_host(alone):
    output = run_preloaded(alone, BUILD / "helpers/throwing_host")
    assert output == "caught: the filter type 'Blur' is neither RT nor RTLightmap\n" * 2
