"""A file's bytes in blocks, decompressed if the file is gzipped."""

import gzip
import os
from collections.abc import Iterator
from contextlib import nullcontext
from pathlib import Path

from modescope.engine.core.progress import ProgressCallback, make_progress_reporter
from modescope.engine.files.errors import translate_parser_errors
from modescope.engine.files.limits import MAX_TEXT_BYTES

# Splitting and parsing a block takes twenty times its size in memory.
BLOCK_SIZE = 500_000
# Enough for any signature, and for the comments that may precede one.
HEADER_SIZE = 65_536
_GZIP_SIGNATURE = b"\x1f\x8b"


def read_blocks(path: Path, progress: ProgressCallback, block_size: int | None = None) -> Iterator[bytes]:
    with path.open("rb") as file:
        file_size, total_size = os.fstat(file.fileno()).st_size, 0
        is_compressed = file.peek(2).startswith(_GZIP_SIGNATURE)
        stream = gzip.GzipFile(fileobj=file) if is_compressed else file
        while True:
            progress(file.tell() / file_size if file_size else 0.0)
            with translate_parser_errors("a gzip file") if is_compressed else nullcontext():
                block = stream.read(block_size or BLOCK_SIZE)
            if not block:
                return
            total_size += len(block)
            if total_size > MAX_TEXT_BYTES:
                raise ValueError(f"It holds more than {MAX_TEXT_BYTES / 1e9:g} GB of data, which is the limit.")
            yield block


def read_header(path: Path) -> bytes:
    return next(read_blocks(path, make_progress_reporter(None), HEADER_SIZE), b"")


def is_gzipped(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(2) == _GZIP_SIGNATURE


def copy_decompressed(source: Path, destination: Path) -> Path:
    with destination.open("wb") as file:
        file.writelines(read_blocks(source, make_progress_reporter(None)))
    return destination
