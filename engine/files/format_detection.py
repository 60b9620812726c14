"""Identification of a file's format: by its content where that is conclusive, and otherwise by its suffix."""

import codecs
import re
import zipfile
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import chardet

from modescope.engine.files.stream import read_header
from modescope.engine.files.text.encoding import DETECTED_ENCODINGS, has_many_control_characters
from modescope.engine.files.unsupported_formats import (
    NUMPY_ARCHIVE,
    UNSUPPORTED_FORMATS,
    ZIP_ARCHIVE,
    UnsupportedFormat,
    UnsupportedFormatError,
)


@dataclass(frozen=True)
class FileFormat:
    title: str
    suffixes: tuple[str, ...]
    reader_module: str
    """A module of `files.readers`. It is imported lazily, because its dependencies are slow to load."""
    mime_types: tuple[str, ...] = ()
    """What chardet reports for the binary files of this format."""
    text_signature: bytes | None = None
    """A regular expression that matches at the start of the text files of this format."""
    weak_signature: bytes | None = None
    """A regular expression that is searched for in a text file's header, and counts only if the suffix matches too."""


DELIMITED = FileFormat("Delimited text", (".csv", ".tsv", ".txt", ".dat", ".data", ".xyz", ".gz"), "delimited")
WORKBOOK = FileFormat(
    "Workbook",
    (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"),
    "workbook",
    (
        "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet",
        "application/vnd.oasis.opendocument.spreadsheet",
        "application/x-ole-storage",
    ),
)
FILE_FORMATS = (
    DELIMITED,
    WORKBOOK,
    FileFormat(
        "ARFF", (".arff",), "arff", (), rb"(?i)(?:\s*+%.*+)*+\s*+@(?:relation|attribute)\s", rb"(?m)^[ \t]*[@%]"
    ),
    FileFormat("Orange", (".tab",), "delimited"),
    FileFormat("MLDemos", (".ml",), "mldemos", weak_signature=rb"\A\s*\d+[ \t]+\d+[ \t]*\n"),
    FileFormat("NumPy", (".npy",), "npy", ("application/x-numpy-data",)),
    FileFormat(
        "MATLAB",
        (".mat",),
        "matlab",
        ("application/x-matlab-data",),
        rb"(?:[#%] Created by .*\s+)?[#%] name: \w+\s+[#%] type: ",
        # The output of `save -ascii` has no signature.
        weak_signature=rb"",
    ),
    FileFormat("Parquet", (".parquet", ".pq"), "parquet", ("application/vnd.apache.parquet",)),
)
"""Every format that can be read. A new one is added here."""

# Many formats are built on these, and only the suffix distinguishes them.
_CONTAINER_TYPES = (
    "application/zip",
    "application/vnd.hdfgroup.hdf5",
    "application/x-sqlite3",
    "application/x-ole-storage",
    "application/x-bzip2",
    "application/x-xz",
)


@dataclass(frozen=True)
class DetectedFormat:
    format: FileFormat
    is_text: bool


def detect_format(path: Path, suffix: str, encoding: str | None) -> DetectedFormat:
    """Return how to read a file, or raise UnsupportedFormatError. With `encoding`, unknown content counts as text."""
    header, mime_type, is_text = _inspect_header(path)
    by_suffix = next((entry for entry in FILE_FORMATS if suffix in entry.suffixes), DELIMITED)
    unsupported = _find_unsupported_by_content(header, mime_type, suffix)
    if unsupported is ZIP_ARCHIVE:
        members = _list_zip_members(path)
        if any(name.startswith("xl/") for name in members) or by_suffix is WORKBOOK:
            return DetectedFormat(WORKBOOK, False)
        if members and all(name.endswith(".npy") for name in members):
            unsupported = NUMPY_ARCHIVE
    by_mime_type = next((entry for entry in FILE_FORMATS if mime_type in entry.mime_types), None)
    if mime_type in _CONTAINER_TYPES or (not is_text and not unsupported and not by_mime_type):
        unsupported = find_unsupported_by_suffix(suffix) or unsupported
    if unsupported is not None:
        raise UnsupportedFormatError(unsupported.message)
    if by_mime_type is not None:
        return DetectedFormat(by_mime_type, False)
    if not is_text and by_suffix.mime_types:
        return DetectedFormat(by_suffix, False)
    if not is_text and encoding is None:
        raise ValueError("It is a binary file of an unknown format. Export the table as CSV or Parquet.")
    by_signature = (entry for entry in FILE_FORMATS if entry.text_signature and re.match(entry.text_signature, header))
    return DetectedFormat(next(by_signature, by_suffix if _has_weak_signature(by_suffix, header) else DELIMITED), True)


def find_unsupported_by_suffix(suffix: str) -> UnsupportedFormat | None:
    return next((entry for entry in UNSUPPORTED_FORMATS if suffix in entry.suffixes.split()), None)


def _find_unsupported_by_content(header: bytes, mime_type: str, suffix: str) -> UnsupportedFormat | None:
    for entry in UNSUPPORTED_FORMATS:
        if mime_type.startswith(tuple(entry.mime_types.split())):
            return entry
        if entry.signature is not None and re.match(entry.signature, header):
            return entry
    by_suffix = find_unsupported_by_suffix(suffix)
    return by_suffix if by_suffix is not None and _has_weak_signature(by_suffix, header) else None


def _has_weak_signature(entry: FileFormat | UnsupportedFormat, header: bytes) -> bool:
    return entry.weak_signature is not None and re.search(entry.weak_signature, header) is not None


def _inspect_header(path: Path) -> tuple[bytes, str, bool]:
    """Return the start of a file (text as UTF-8 or 8-bit, with newlines), its MIME type, and whether it is text."""
    header = read_header(path)
    result = chardet.detect(header, compat_names=False, include_encodings=DETECTED_ENCODINGS)
    encoding, mime_type = result["encoding"], result["mime_type"] or ""
    if encoding is not None and encoding.startswith(("utf-16", "utf-32")):
        header = header.decode(encoding, errors="replace").encode()
    # chardet also classifies an instrument's log as binary, if it has padding or a control character in each line.
    is_log = mime_type == "application/octet-stream" and not has_many_control_characters(header.decode("latin-1"))
    if encoding is None and not is_log:
        return header, mime_type, False
    return b"\n".join(header.removeprefix(codecs.BOM_UTF8).splitlines()) + b"\n", mime_type, True


def _list_zip_members(path: Path) -> list[str]:
    with suppress(zipfile.BadZipFile, NotImplementedError, ValueError, OSError), zipfile.ZipFile(path) as archive:
        return archive.namelist()
    return []
