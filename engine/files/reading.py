"""Reading of data files and pasted text. Thread-safe, and cancellable through `raise_if_cancelled`."""

from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import cached_property
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from modescope.engine.core.formatting import format_count, format_list, quote_text
from modescope.engine.core.progress import ProgressCallback, make_progress_reporter
from modescope.engine.data.dataset import Dataset
from modescope.engine.data.edits import describe_skipped_rows
from modescope.engine.data.roles import have_different_units, suggest_roles
from modescope.engine.data.table import Column, Role, Table, format_exact_number
from modescope.engine.files.errors import translate_read_errors
from modescope.engine.files.fork_safety import check_polars_usable
from modescope.engine.files.format_detection import FILE_FORMATS, FileFormat, detect_format, find_unsupported_by_suffix
from modescope.engine.files.parsed_table import Ambiguity, ParsedTable
from modescope.engine.files.read_options import ReadOptions
from modescope.engine.files.stream import copy_decompressed, is_gzipped
from modescope.engine.files.text.decoding import iter_text_chunks, scan_text
from modescope.engine.files.text.encoding import LEGACY_ENCODINGS, format_encoding

# Instruments write −99, −200 or −9999 for "no value". A smaller or rarer number is likelier to be a measurement.
MAX_SENTINEL_VALUE = -9
MIN_SENTINEL_COUNT = 3

DEFAULT_READ_OPTIONS = ReadOptions()

type _Reader = Callable[[Path, ReadOptions, ProgressCallback], ParsedTable]


def build_file_filters() -> list[str]:
    """Return the entries of a file dialog's list of types, the one for all data files first."""
    all_suffixes = tuple(suffix for file_format in FILE_FORMATS for suffix in file_format.suffixes)
    entries = [
        ("Data files", all_suffixes),
        *((file_format.title, file_format.suffixes) for file_format in FILE_FORMATS),
        ("All files", ("",)),
    ]
    return [f"{title} ({' '.join('*' + suffix for suffix in suffixes)})" for title, suffixes in entries]


@dataclass(frozen=True, eq=False)
class ImportResult:
    table: Table
    roles: tuple[Role, ...]
    should_standardise: bool
    """Whether the suggested coordinates evidently have different units."""
    file_notes: tuple[str, ...]
    """The user-facing notes that do not depend on the roles."""
    options: ReadOptions
    """The effective options. Reading with them gives the same table and no ambiguity."""
    sheet_names: tuple[str, ...]
    """The choices for `options.sheet`."""
    ambiguity: Ambiguity | None
    suspected_sentinels: tuple[float, ...]
    """The numbers that appear to encode a missing value. `file_notes` reports them."""

    @property
    def notes(self) -> tuple[str, ...]:
        """`file_notes`, and a note on the rows that the suggested roles skip."""
        return (*self.file_notes, *filter(None, [describe_skipped_rows(self.get_dataset())]))

    def get_dataset(self) -> Dataset:
        return self._dataset

    @cached_property
    def _dataset(self) -> Dataset:
        return Dataset.from_table(self.table, self.roles, self.should_standardise)


def read_file(
    path: str | Path, options: ReadOptions = DEFAULT_READ_OPTIONS, progress: ProgressCallback | None = None
) -> ImportResult:
    """Read a file in any supported format. Raises OSError or ValueError, with the file's name and the cause."""
    path = Path(path)
    suffix = Path(path.name.lower().removesuffix(".gz")).suffix
    with translate_read_errors(path), ExitStack() as cleanup:
        # Detection reads the file before its parser does, which a pipe does not allow.
        source = _copy_to_temporary_file(path, cleanup) if path.is_fifo() else path
        detected = detect_format(source, suffix, options.encoding)
        # The NumPy reader makes this check itself, for the arrays that need polars.
        if detected.format.reader_module != "npy":
            check_polars_usable()
        if not detected.is_text:
            source = _copy_to_temporary_file(source, cleanup) if is_gzipped(source) else source
            parsed_table = _import_reader(detected.format)(
                source, replace(options, encoding=None), make_progress_reporter(progress)
            )
            return _build_import_result(parsed_table, options)
        try:
            return _build_import_result(
                _read_text_file(source, detected.format, options, make_progress_reporter(progress)), options
            )
        except ValueError as error:
            # The content could not be parsed as a table, so the suffix is the best evidence of what it is.
            if (unsupported := find_unsupported_by_suffix(suffix)) is not None:
                raise ValueError(unsupported.message) from error
            raise


def _copy_to_temporary_file(path: Path, cleanup: ExitStack) -> Path:
    # Windows cannot delete a file that is still memory-mapped.
    directory = cleanup.enter_context(TemporaryDirectory(ignore_cleanup_errors=True))
    return copy_decompressed(path, Path(directory) / path.name)


def _import_reader(file_format: FileFormat) -> _Reader:
    read: _Reader = import_module(f"modescope.engine.files.readers.{file_format.reader_module}").read_table
    return read


def _read_text_file(
    path: Path, file_format: FileFormat, options: ReadOptions, progress: ProgressCallback
) -> ParsedTable:
    """Parse a text file in one encoding, and record that encoding in the result."""
    properties = scan_text(path, options.encoding)
    encoding = properties.encoding
    parsed_table = _import_reader(file_format)(path, replace(options, encoding=encoding), progress)
    notes = parsed_table.notes
    if options.encoding is None and encoding in LEGACY_ENCODINGS:
        notes += (
            f"The file does not state its encoding, and was read as {format_encoding(encoding)}. "
            "If its text looks wrong, import it with another encoding.",
        )
    needs_byte_order_mark = properties.has_byte_order_mark or encoding not in ("utf-8", "utf-8-sig", "ascii")
    table = replace(parsed_table.table, has_byte_order_mark=needs_byte_order_mark)
    return replace(parsed_table, table=table, options=replace(parsed_table.options, encoding=encoding), notes=notes)


def read_text(
    text: str, options: ReadOptions = DEFAULT_READ_OPTIONS, progress: ProgressCallback | None = None
) -> ImportResult:
    """Read cells that were pasted."""
    from modescope.engine.files.readers.delimited import parse_table

    return _build_import_result(parse_table(iter_text_chunks(text, make_progress_reporter(progress)), options), options)


def _build_import_result(parsed_table: ParsedTable, options: ReadOptions) -> ImportResult:
    table, notes = parsed_table.table, parsed_table.notes
    if not table.columns or not len(table):
        raise ValueError("There are no rows of data.")
    if options.missing is not None:
        table = replace(table, columns=tuple(_mask_sentinel(column, options.missing) for column in table.columns))
    roles = suggest_roles(table, parsed_table.declared_roles)
    coordinates = [column for column, role in zip(table.columns, roles, strict=True) if role is Role.COORDINATE]
    if not coordinates:
        raise ValueError("No column holds numbers to cluster.")
    sentinels = _find_sentinels(coordinates)
    notes += tuple(_format_sentinel_note(*sentinel) for sentinel in sentinels.items())
    effective_options = replace(parsed_table.options, missing=options.missing)
    return ImportResult(
        table,
        roles,
        have_different_units(coordinates),
        notes,
        effective_options,
        parsed_table.sheet_names,
        parsed_table.ambiguity,
        tuple(sentinels),
    )


def _mask_sentinel(column: Column, sentinel: float) -> Column:
    if column.numbers is None or sentinel not in column.numbers:
        return column
    return replace(
        column, numbers=np.where(column.numbers == sentinel, np.nan, column.numbers), cells=column.get_texts()
    )


def _find_sentinels(columns: list[Column]) -> dict[float, dict[str, int]]:
    """Return each repeated negative number that lies far below the rest of its column, with its count by column."""
    counts_by_sentinel: dict[float, dict[str, int]] = {}
    for column in columns:
        assert column.numbers is not None
        min_value = float(np.nanmin(column.numbers))
        count = int(np.count_nonzero(column.numbers == min_value))
        if min_value <= MAX_SENTINEL_VALUE and min_value.is_integer() and count >= MIN_SENTINEL_COUNT:
            others = column.numbers[column.numbers > min_value]
            if len(others) and others.min() > min_value / 10 and others.min() < others.max():
                counts_by_sentinel.setdefault(min_value, {})[quote_text(column.name)] = count
    return counts_by_sentinel


def _format_sentinel_note(sentinel: float, counts: dict[str, int]) -> str:
    return (
        f"{format_exact_number(sentinel)} fills {format_count(sum(counts.values()), 'cell')} "
        f"of {format_list(list(counts))}, far below the "
        "other values. It was read as a number. If it means “no value”, import the file with it as the missing number."
    )
