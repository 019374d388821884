"""Copies a file from a repository on the model hub, for models whose makers export them."""

import argparse
import shutil
from pathlib import Path

from huggingface_hub import hf_hub_download


def main() -> None:
    parser = argparse.ArgumentParser(prog="./dev export hub", description=__doc__)
    parser.add_argument("repository")
    parser.add_argument("file")
    parser.add_argument("output", type=Path)
    options = parser.parse_args()
    unfinished = options.output.with_suffix(".part")
    shutil.copyfile(hf_hub_download(options.repository, options.file), unfinished)
    unfinished.replace(options.output)


if __name__ == "__main__":
    main()
