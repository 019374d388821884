"""Writes the table of compressed kernels that backends/gpu/embedded_kernels.cpp includes.

python embed_kernels.py TABLE KERNEL...
"""

import struct
import sys
import zlib
from pathlib import Path

RECENT_IDS = 64


def pack_spirv(code: bytes) -> bytearray:
    """Inlined code repeats with other ids, which hides it from deflate, so recent ids become distances.

    spirv-opt numbers ids in the order of their first use. A word mistaken for one is restored too.
    """
    packed = bytearray()
    next_id = 1
    for (word,) in struct.iter_unpack("<I", code):
        distance = next_id - word
        number = 2 * distance + 1 if 0 <= distance < RECENT_IDS else 2 * word
        next_id += distance == 0
        while number >= 0x80:
            packed.append(number & 0x7F | 0x80)
            number >>= 7
        packed.append(number)
    return packed


def main() -> None:
    table, *kernels = map(Path, sys.argv[1:])
    arrays, entries = "", ""
    for kernel in kernels:
        code = kernel.read_bytes()
        stored = pack_spirv(code) if kernel.suffix == ".spv" else code
        # Boost reads no header. The checksum stays, because it looks beyond the last code.
        deflated = zlib.compress(stored, 9)[2:]
        array = kernel.name.replace(".", "_")
        arrays += f"constexpr uint8_t {array}[] = {{{','.join(map(str, deflated))}}};\n"
        entries += f'{{"{kernel.name}", {len(stored)}, {array}}},\n'
    part = table.with_suffix(".part")
    part.write_text(f"{arrays}constexpr EmbeddedFile kEmbeddedFiles[] = {{\n{entries}}};\n")
    part.replace(table)


if __name__ == "__main__":
    main()
