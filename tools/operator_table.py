"""Writes the table in docs/operators.md from what a built library says it has.

./dev exec python tools/operator_table.py build/lib/libmidframe.so
"""

import argparse
import ctypes
from pathlib import Path

PAGE = Path(__file__).resolve().parents[1] / "docs/operators.md"
MARK = "<!-- Everything below is written by tools/operator_table.py. -->\n"


class OperatorInfo(ctypes.Structure):
    _fields_ = (
        ("struct_size", ctypes.c_size_t),
        ("name", ctypes.c_char_p),
        ("node_count", ctypes.c_size_t),
        ("is_supported", ctypes.c_int32),
        ("note", ctypes.c_char_p),
    )


def table(library_path: Path) -> str:
    library = ctypes.CDLL(str(library_path.resolve()))
    rows = ["| operator | notes |", "|---|---|"]
    for index in range(library.mf_count_operators()):
        info = OperatorInfo(ctypes.sizeof(OperatorInfo))
        if library.mf_describe_operator(ctypes.c_size_t(index), ctypes.byref(info)) != 0:
            raise SystemExit(f"the library cannot describe operator {index}")
        rows.append(f"| `{info.name.decode()}` | {info.note.decode()} |".replace("|  |", "| |"))
    return "\n" + "\n".join(rows) + "\n"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("library", type=Path)
    parser.add_argument(
        "--check", action="store_true", help="fail if the page is out of date, and write nothing"
    )
    arguments = parser.parse_args()
    page = PAGE.read_text(encoding="utf-8")
    current = page[: page.index(MARK)] + MARK + table(arguments.library)
    if not arguments.check:
        PAGE.write_text(current, encoding="utf-8")
    elif current != page:
        raise SystemExit(f"{PAGE} is out of date; run this script without --check")


if __name__ == "__main__":
    main()
