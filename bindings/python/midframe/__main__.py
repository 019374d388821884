"""Hands over to the `midframe` program that the package carries."""

import os
import signal
import sys
from pathlib import Path


def main() -> None:
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # Python ignores it, which the program would inherit.
    program = Path(__file__).parent / "_native/bin/midframe"
    os.execv(program, ["midframe", *sys.argv[1:]])


if __name__ == "__main__":
    main()
