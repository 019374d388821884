"""denoise_with_dask.py SCHEDULER FIRST LAST INPUT -o OUTPUT [FLAGS]: `midframe denoise` on a cluster."""

import subprocess
import sys

from distributed import Client, as_completed

# Enough for a process to overlap its files and to pay for its start, and few enough to share out evenly.
CHUNK_SIZE = 8
# With --temporal window a task also works on six frames around its own, which a longer chunk pays for.
WINDOW_CHUNK_SIZE = 24


def denoise(frames: str, arguments: list[str]) -> tuple[int, str]:
    # Dask runs a dead worker's task again, which then goes on from the frames that are missing.
    command = ["midframe", "denoise", *arguments, f"--frames={frames}", "--skip-existing", "--quiet"]
    result = subprocess.run(command, stderr=subprocess.PIPE, text=True, check=False)
    if result.returncode < 0:
        raise RuntimeError(f"frames {frames}: midframe was killed by signal {-result.returncode}")
    return result.returncode, result.stderr


def main() -> int:
    scheduler, first, last, *arguments = sys.argv[1:]
    size = WINDOW_CHUNK_SIZE if {"window", "--temporal=window"} & set(arguments) else CHUNK_SIZE
    starts = range(int(first), int(last) + 1, size)
    chunks = [f"{start}-{min(start + size - 1, int(last))}" for start in starts]
    worst = 0
    with Client(scheduler) as client:
        tasks = client.map(denoise, chunks, arguments=arguments, retries=2, pure=False)
        for _, (status, messages) in as_completed(tasks, with_results=True):
            sys.stderr.write(messages)
            worst = max(worst, status)
    return worst


if __name__ == "__main__":
    sys.exit(main())
