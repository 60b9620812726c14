"""A text file's characters, in chunks of whole lines, so that a large file is never in memory at once."""

import codecs
import io
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

import numpy as np

from modescope.engine.core.progress import ProgressCallback, make_progress_reporter
from modescope.engine.files import stream
from modescope.engine.files.limits import MAX_LINE_LENGTH, check_table_size
from modescope.engine.files.text.encoding import (
    LEGACY_ENCODINGS,
    detect_encoding,
    format_encoding,
    has_many_control_characters,
)

# The cells of a block are estimated from this many bytes, so that the scan takes no longer than decompression.
_CELL_COUNT_SAMPLE_BYTES = 16_384
# Limits the blocks kept for `detect_encoding`. ASCII blocks are skipped, unless null bytes suggest UTF-16 or UTF-32.
_ENCODING_SAMPLE_SIZE = 1_000_000
_ENCODING_HINT = "Set the encoding in which the file was saved, or save it again as UTF-8."


@dataclass(frozen=True)
class TextProperties:
    encoding: str
    """The canonical name of a Python codec."""
    has_byte_order_mark: bool
    """Whether the file starts with the byte order mark of UTF-8."""


def scan_text(path: Path, encoding: str | None) -> TextProperties:
    """Check a text file's size in one pass over its bytes, and detect its encoding if `encoding` is None."""
    header, encoding_sample = stream.read_header(path), b""
    cell_count = line_length = 0
    for block in stream.read_blocks(path, make_progress_reporter(None)):
        line_end = b"\n" if b"\n" in block else b"\r"
        first_end = block.find(line_end)
        line_length += len(block) if first_end < 0 else first_end
        if line_length > MAX_LINE_LENGTH:
            raise ValueError(f"It has a line of more than {MAX_LINE_LENGTH / 1e6:g} MB, which is the limit.")
        if first_end >= 0:
            line_length = len(block) - block.rfind(line_end) - 1
        sample = block[:_CELL_COUNT_SAMPLE_BYTES]
        cell_count += _estimate_cell_count(sample, line_end) * len(block) // len(sample)
        check_table_size(cell_count, 1)
        if len(encoding_sample) < _ENCODING_SAMPLE_SIZE and (not block.isascii() or b"\0" in header):
            encoding_sample += block
    has_byte_order_mark = header.startswith(codecs.BOM_UTF8)
    if encoding is None:
        encoding = detect_encoding(encoding_sample)
        if encoding is None:
            raise ValueError(f"Its character encoding was not recognised. {_ENCODING_HINT}")
        if has_byte_order_mark and encoding in LEGACY_ENCODINGS:
            raise ValueError(f"It has a UTF-8 byte order mark, but is not valid UTF-8. {_ENCODING_HINT}")
    _check_decodes_to_text(header, encoding)
    return TextProperties(codecs.lookup(encoding).name, has_byte_order_mark)


def _estimate_cell_count(block: bytes, line_end: bytes) -> int:
    """Count the cells under the rarest separator that most lines could have, so that the estimate errs low."""
    codes = np.frombuffer(block, np.uint8)
    line_count, *separator_counts = (int(np.count_nonzero(codes == code)) for code in line_end + b",;|\t")
    is_blank = codes <= ord(" ")
    # The null bytes of UTF-16 would separate every character from the next.
    if b"\0" not in block:
        separator_counts.append(int(np.count_nonzero(is_blank[:-1] > is_blank[1:])) - line_count)
    return line_count + min((count for count in separator_counts if 2 * count > line_count), default=0)


def _check_decodes_to_text(header: bytes, encoding: str) -> None:
    """Reject a codec with the wrong code unit size or byte order, which can decode a file without an error."""
    text = header.decode(encoding, errors="replace")
    has_lost_line_ends = b"\n" in header and "\n" not in text
    if has_lost_line_ends or has_many_control_characters(text):
        raise ValueError(f"It is not text in the encoding {format_encoding(encoding)}. {_ENCODING_HINT}")


def read_text_chunks(path: Path, encoding: str | None, progress: ProgressCallback) -> Iterator[str]:
    """Yield the text of a file, which may be gzipped, in chunks of whole lines. Every line end becomes a newline."""
    encoding = encoding or scan_text(path, None).encoding
    decoder = io.IncrementalNewlineDecoder(codecs.getincrementaldecoder(encoding)(), translate=True)
    partial_line, line_count = "", 0
    for index, block in enumerate(chain(stream.read_blocks(path, progress), [b""])):
        try:
            text = partial_line + decoder.decode(block if index else block.removeprefix(codecs.BOM_UTF8), not block)
        except UnicodeDecodeError as error:
            if not block:
                raise ValueError(
                    f"It ends inside a character, so it is cut off or is not in {format_encoding(encoding)}."
                ) from error
            line = (
                line_count
                + _normalise_line_ends(error.object[: error.start].decode(encoding, "replace")).count("\n")
                + 1
            )
            raise ValueError(
                f"Line {line:,} is not valid in the encoding {format_encoding(encoding)}. {_ENCODING_HINT}"
            ) from error
        # Data loggers pad a file with null bytes, and DOS programs end it with Ctrl+Z.
        end = text.rfind("\n") + 1 if block else len(text.rstrip("\0\x1a"))
        partial_line = text[end:]
        line_count += text.count("\n")
        if end:
            yield _normalise_line_ends(text[:end])


def load_text(path: Path, encoding: str | None) -> str:
    """Return the whole text of a file. Readers pass `ReadOptions.encoding`."""
    return "".join(read_text_chunks(path, encoding, make_progress_reporter(None)))


def iter_text_chunks(text: str, progress: ProgressCallback, start: int = 0) -> Iterator[str]:
    """Yield a text in chunks of whole lines. Every line end becomes a newline."""
    while start < len(text):
        progress(start / len(text))
        stop = text.find("\n", start + stream.BLOCK_SIZE) + 1 or len(text)
        yield _normalise_line_ends(text[start:stop])
        start = stop


def _normalise_line_ends(lines: str) -> str:
    """Convert line ends to newlines, and remove byte order marks, of which concatenated files have several."""
    if "\r" in lines:
        lines = lines.replace("\r\n", "\n").replace("\r", "\n")
    return lines.removeprefix("\ufeff").replace("\n\ufeff", "\n")


def find_line_offset(text: str, line: int) -> int:
    """Return the index at which a line, counted from 1, starts."""
    start = 0
    for _ in range(min(line - 1, len(text))):
        start = text.find("\n", start) + 1 or len(text)
    return start
