"""Octave's text format, which its `save` writes by default."""

import math
import re
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import coo_array

from modescope.engine.core.progress import ProgressCallback, make_progress_reporter
from modescope.engine.files.readers.matlab_loader import MAX_EXPANDED_CELLS
from modescope.engine.files.text.decoding import iter_text_chunks

_VARIABLE = re.compile(r"^[#%] name: *(.*?) *\n\s*[#%] type: *(?:global )?(.*?) *$\n?", re.MULTILINE)
_KEYWORD = re.compile(r"\s*[#%] (?!name:)(\w+): *(.*)\n?")
_COMMENT = re.compile(r"^[#%]", re.MULTILINE)
_NESTED_COUNT = re.compile(r"^[#%] length: *([0-9]+)", re.MULTILINE)
_NUMERIC_TYPE = re.compile(r"(?:(bool|float|u?int(?:8|16|32|64)) )?(?:matrix|scalar)|(bool)|null_matrix")
_DTYPES = {None: "float64", "float": "float32", "bool": "uint8"}


def is_octave_text(text: str) -> bool:
    return _VARIABLE.search(text) is not None


def parse_variables(text: str, progress: ProgressCallback) -> dict[str, Any]:
    """Return the variables as `scipy.io.loadmat` does with `simplify_cells`. One of an unsupported type is None."""
    parser = _Parser(text, progress)
    variables = {}
    try:
        while _VARIABLE.search(text, parser.offset):
            name, value = parser.parse_variable()
            variables[name] = value
    except (ValueError, KeyError, IndexError, TypeError, OverflowError, RecursionError) as error:
        line_number = text.count("\n", 0, parser.variable_offset) + 1
        raise ValueError(f"The variable on line {line_number} is damaged or cut off.") from error
    return variables


class _Parser:
    """A recursive-descent parser. Each variable is a name, a type, "# keyword: value" lines, and then its data."""

    def __init__(self, text: str, progress: ProgressCallback) -> None:
        self.text = text
        self.progress = progress
        self.offset = 0
        self.variable_offset = 0

    def parse_variable(self) -> tuple[str, Any]:
        self.progress(self.offset / len(self.text))
        match = _VARIABLE.search(self.text, self.offset)
        if match is None:
            raise ValueError("Expected another variable.")
        self.variable_offset, self.offset = match.span()
        return match[1], self._parse_value(match[2])

    def _parse_value(self, type_name: str) -> Any:
        if numeric := _NUMERIC_TYPE.fullmatch(type_name):
            element_type = numeric[1] or numeric[2]
            return self._parse_matrix(np.dtype(_DTYPES.get(element_type, element_type)))
        match type_name:
            case "string" | "sq_string" | "null_string" | "null_sq_string":
                return self._parse_strings()
            case "cell":
                return self._parse_cell_array()
            case "scalar struct" | "struct":
                return self._parse_struct(is_array=type_name == "struct")
            case "range" | "double_range":
                return self._parse_range()
            case "sparse matrix" | "sparse bool matrix":
                return self._parse_sparse_matrix()
            case "complex matrix" | "float complex matrix":
                # Only its size is used.
                return np.broadcast_to(0j, self._parse_shape()[0])
        self._skip_value()
        return None

    def _read_keyword(self, keyword: str) -> int | None:
        """Consume the line "# keyword: integer" if it is next."""
        match = _KEYWORD.match(self.text, self.offset)
        if match is None or match[1] != keyword:
            return None
        self.offset = match.end()
        return int(match[2])

    def _require_keyword(self, keyword: str) -> int:
        value = self._read_keyword(keyword)
        if value is None or value < 0:
            raise ValueError(f"Expected {keyword} >= 0, got {value}.")
        return value

    def _read_line(self) -> str:
        end = self.text.find("\n", self.offset)
        if end < 0 and self.offset >= len(self.text):
            raise ValueError("Expected another line.")
        end = len(self.text) if end < 0 else end
        line, self.offset = self.text[self.offset : end], end + 1
        return line

    def _read_numbers(self, dtype: np.dtype[Any]) -> NDArray[Any]:
        """Consume the numbers up to the next comment line."""
        end = comment.start() if (comment := _COMMENT.search(self.text, self.offset)) else len(self.text)
        chunks = iter_text_chunks(self.text[self.offset : end], make_progress_reporter(None))
        self.offset = end
        # NA is Octave's missing value.
        arrays = [np.array(chunk.replace("NA", "NaN").split(), dtype=dtype) for chunk in chunks]
        return np.concatenate(arrays) if arrays else np.empty(0, dtype)

    def _parse_shape(self) -> tuple[tuple[int, ...], bool]:
        """Return the shape, and whether it was given by ndims, after which the values are in column-major order."""
        if self._read_keyword("ndims") is not None:
            return tuple(map(int, self._read_line().split())), True
        if (row_count := self._read_keyword("rows")) is not None:
            return (row_count, self._require_keyword("columns")), False
        return (), False

    def _parse_matrix(self, dtype: np.dtype[Any]) -> Any:
        shape, is_column_major = self._parse_shape()
        return _squeeze_array(self._read_numbers(dtype).reshape(shape, order="F" if is_column_major else "C"))

    def _parse_strings(self) -> Any:
        row_count = self._read_keyword("elements")
        if row_count is None:
            self._skip_value()
            return None
        rows = []
        for _ in range(row_count):
            byte_count = self._require_keyword("length")
            lines = [self._read_line()]
            # A string may contain line breaks.
            while (byte_count := byte_count - len(lines[-1].encode()) - 1) >= 0:
                lines.append(self._read_line())
            rows.append("\n".join(lines))
        return _squeeze_array(np.array(rows, dtype=str))

    def _parse_cell_array(self) -> NDArray[Any]:
        shape = self._parse_shape()[0]
        values = [self.parse_variable()[1] for _ in range(math.prod(shape))]
        return np.atleast_1d(np.fromiter(values, object).reshape(shape, order="F").squeeze())

    def _parse_struct(self, is_array: bool) -> dict[str, Any] | list[dict[str, Any]]:
        self._parse_shape()
        fields = dict(self.parse_variable() for _ in range(self._require_keyword("length")))
        if not is_array:
            return fields
        # Each field of a struct array is a cell array.
        rows = zip(*(np.ravel(cells, order="F") for cells in fields.values()), strict=True)
        records = [dict(zip(fields, row, strict=True)) for row in rows]
        return records[0] if len(records) == 1 else records

    def _parse_range(self) -> Any:
        self._read_line()  # "# base, limit, increment"
        base, limit, increment = self._read_numbers(np.dtype(float))[:3].tolist()
        # 0:0.1:0.3 includes its limit, although 0.3 / 0.1 rounds to just below 3.
        count = math.floor((limit - base) / increment * (1 + 4 * math.ulp(1.0))) + 1 if increment else 0
        if count > MAX_EXPANDED_CELLS:
            return None
        return _squeeze_array(np.clip(base + increment * np.arange(count), min(base, limit), max(base, limit)))

    def _parse_sparse_matrix(self) -> coo_array[np.float64]:
        value_count = self._require_keyword("nnz")
        shape = self._require_keyword("rows"), self._require_keyword("columns")
        rows, columns, values = self._read_numbers(np.dtype(float)).reshape(value_count, 3).T
        return coo_array((values, (rows.astype(np.int64) - 1, columns.astype(np.int64) - 1)), shape=shape)

    def _skip_value(self) -> None:
        """Skip a value of an unsupported type, with the variables nested in an object or an anonymous function."""
        end = variable.start() if (variable := _VARIABLE.search(self.text, self.offset)) else len(self.text)
        nested = _NESTED_COUNT.search(self.text, self.offset, end)
        self.offset = end
        for _ in range(int(nested[1]) if nested else 0):
            self.parse_variable()


def _squeeze_array(array: NDArray[Any]) -> Any:
    """Drop the axes of length 1, and return a Python scalar for a single value."""
    return array.item() if array.size == 1 else array.squeeze()
