"""What both scenes do: SCENE.py WIDTH HEIGHT RESULT.npz"""

import re
import sys
import time
from pathlib import Path

import numpy as np

WIDTH, HEIGHT = map(int, sys.argv[1:3])
RUNS = 3


def measure(render):
    results = {}
    for name, denoises in [("noisy", False), ("denoised", True)] * RUNS:
        start = time.perf_counter()
        results[name] = render(denoises)
        seconds = time.perf_counter() - start
        results[name + "_seconds"] = min(seconds, results.get(name + "_seconds", seconds))
    loaded = set(re.findall(r"/\S*libOpenImageDenoise\S*", Path("/proc/self/maps").read_text()))
    np.savez(sys.argv[3], loaded=sorted(loaded), **results)
