"""Compresses a wheel again, more tightly than Python's zlib does. It stays an ordinary zip."""

import functools
import subprocess
import zipfile
import zlib
from pathlib import Path


@functools.cache  # A platform's wheels have nearly all their files in common.
def deflate_tightly(content: bytes) -> bytes:
    gzip_header, gzip_trailer = 10, 8
    gzipped = subprocess.run(["libdeflate-gzip", "-10"], input=content, stdout=subprocess.PIPE, check=True)
    return gzipped.stdout[gzip_header:-gzip_trailer]


def deflate_weights(content: bytes) -> bytes:
    """What repeats in them does so by chance, and costs more as a match than as literals."""
    compressor = zlib.compressobj(wbits=-zlib.MAX_WBITS, memLevel=9, strategy=zlib.Z_HUFFMAN_ONLY)
    return compressor.compress(content) + compressor.flush()


def repack(wheel: Path) -> None:
    part = wheel.with_suffix(".part")
    with zipfile.ZipFile(wheel) as loose, part.open("wb") as file, zipfile.ZipFile(file, "w") as tight:
        for entry in loose.infolist():
            deflate = deflate_weights if entry.filename.endswith(".tza") else deflate_tightly
            deflated = deflate(loose.read(entry))
            entry.compress_type, entry.compress_size = zipfile.ZIP_DEFLATED, len(deflated)
            # zipfile has no call for bytes that are compressed already, but writes the directory.
            entry.header_offset = file.tell()
            file.write(entry.FileHeader() + deflated)
            tight.filelist.append(entry)
        tight.start_dir = file.tell()
    part.replace(wheel)
