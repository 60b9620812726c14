"""Translation of the exceptions raised while reading a file into user-facing error messages."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from modescope.engine.core.parallel import Cancelled
from modescope.engine.files.unsupported_formats import UnsupportedFormatError


@contextmanager
def translate_parser_errors(kind: str) -> Iterator[None]:
    """Wrap a library's parsing of a file that should be `kind`, such as "a workbook"."""
    try:
        yield
    except Cancelled, KeyboardInterrupt, SystemExit, MemoryError, PermissionError:
        raise
    # Parsers raise errors of every type on bad bytes, and a panic in one written in Rust is not even an Exception.
    except BaseException as error:
        raise ValueError(f"It is damaged or cut off, or it is not {kind}.") from error


@contextmanager
def translate_read_errors(path: Path) -> Iterator[None]:
    """Check that `path` is a non-empty file, and prefix the message of any read error with it."""
    try:
        if path.is_dir():
            raise ValueError("It is a folder.")
        if path.stat().st_size == 0 and path.is_file():
            raise ValueError("The file is empty.")
        yield
    except OSError as error:
        raise OSError(f"Cannot read {path}: {error.strerror or error}.") from error
    except ValueError as error:
        error_type = UnsupportedFormatError if isinstance(error, UnsupportedFormatError) else ValueError
        raise error_type(f"Cannot read {path}: {error}") from error
    except MemoryError as error:
        raise ValueError(f"Cannot read {path}: It does not fit in memory.") from error
