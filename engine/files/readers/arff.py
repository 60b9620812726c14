"""Weka's attribute-relation file format (ARFF), dense or sparse."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl

from modescope.engine.core.formatting import quote_text
from modescope.engine.core.parallel import raise_if_cancelled
from modescope.engine.core.progress import ProgressCallback
from modescope.engine.data.table import Role
from modescope.engine.files.limits import check_table_size
from modescope.engine.files.parsed_table import ParsedTable
from modescope.engine.files.read_options import ReadOptions
from modescope.engine.files.readers.declared_attributes import assign_cell_types, check_weights
from modescope.engine.files.text.decoding import iter_text_chunks, load_text
from modescope.engine.files.text.raw_cells import RawCells
from modescope.engine.files.text.splitting import split_chunks
from modescope.engine.files.text.table_builder import build_table_from_cells

_QUOTED = r"""'(?:[^'\\\n]|\\.)*+'|"(?:[^"\\\n]|\\.)*+\""""
_ATTRIBUTE = re.compile(rf"(?i)\s*@attribute\s+({_QUOTED}|[^\s{{]+)\s*(\S.*)")
_DATA_LINE = re.compile(r"(?im)^[ \t]*@data\b.*\n?")
_TOKEN = re.compile(rf"{_QUOTED}|%.*|[{{}},]|[^\s{{}},%]+")
# Weka splits at whitespace too, but files written by hand have unquoted values such as New York between commas.
_COMMA_SEPARATED_TOKEN = re.compile(rf"{_QUOTED}|%.*|[{{}},]|[^\s{{}},%](?:[^{{}},%]*[^\s{{}},%])?")
_QUOTED_TOKEN = re.compile(_QUOTED)
_WEIGHT = re.compile(r"\+?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]{1,3})?")
# Java's escapes, which Weka reads, and the \u escapes that Weka and liac-arff write.
_ESCAPE = re.compile(r"\\(?:u([0-9a-fA-F]{4})|([0-3][0-7]{2}|[0-7]{1,2})|(.))")
_CONTROL_CHARACTERS = dict(zip("abfnrtv", "\a\b\f\n\r\t\v", strict=True))
_NUMERIC_TYPES = ("real", "numeric", "integer")
_ISO_DATE_TYPE = re.compile(r"""(?i:date)\s*(?:%|$|["']?(?:yyyy-MM-dd|HH:mm:ss))""")


class Attribute(NamedTuple):
    name: str
    declaration: str
    """The type as written, such as "numeric" or "{red, green}"."""

    @property
    def is_numeric(self) -> bool:
        return self.declaration.lower().startswith(_NUMERIC_TYPES)

    @property
    def is_nominal(self) -> bool:
        return self.declaration.startswith("{")

    @property
    def sparse_default(self) -> str:
        """The token that a sparse row omits: 0, or the first nominal value. For other types the file loses it."""
        if self.is_nominal:
            pattern = _TOKEN if "," not in self.declaration else _COMMA_SEPARATED_TOKEN
            return next(iter(_tokenize_line(self.declaration[1:], pattern)), "")
        return "0" if self.is_numeric else ""


def read_table(path: Path, options: ReadOptions, progress: ProgressCallback) -> ParsedTable:
    text = load_text(path, options.encoding)
    data = _DATA_LINE.search(text)
    if data is None:
        raise ValueError("It has no @data line, so it is truncated or is not an ARFF file.")
    header_lines = text[: data.start()].split("\n")
    attributes = list(_parse_attributes(header_lines))
    if not attributes:
        raise ValueError("It has no @attribute lines.")
    check_table_size(text.count("\n"), len(attributes))
    raw_cells = RawCells.from_chunks(
        _parse_rows(iter_text_chunks(text, progress, data.end()), attributes, len(header_lines) + 1)
    )
    names = [attribute.name for attribute in attributes]
    weights = raw_cells.cells.to_series(-1)
    is_weighted = weights.null_count() < len(weights)
    cells = raw_cells.cells.with_columns(weights.fill_null("1")) if is_weighted else raw_cells.cells.drop(weights.name)
    text_indices = {index for index, attribute in enumerate(attributes) if not attribute.is_numeric}
    time_indices = {index for index in text_indices if _ISO_DATE_TYPE.match(attributes[index].declaration)}
    headings = [*names, _choose_weight_name(names)] if is_weighted else names
    parsed_table = build_table_from_cells(
        replace(raw_cells, cells=cells), headings, ReadOptions(decimal="point"), text_indices
    )
    declared = dict.fromkeys(_find_class_attribute(attributes), Role.CLASS)
    if is_weighted:
        check_weights(parsed_table.table.columns[-1])
        declared[len(attributes)] = Role.WEIGHT
    table = assign_cell_types(parsed_table.table, text_indices, time_indices)
    return replace(parsed_table, table=table, options=ReadOptions(), declared_roles=declared)


def _parse_attributes(lines: Iterable[str]) -> Iterator[Attribute]:
    """Yield the top-level attributes. Those nested in a relational attribute describe the text of its cells."""
    depth = 0
    for line in lines:
        if match := _ATTRIBUTE.match(line):
            if depth == 0:
                yield Attribute(_unquote_token(match[1]) if _QUOTED_TOKEN.fullmatch(match[1]) else match[1], match[2])
            depth += match[2].lower().startswith("relational")
        elif depth and line.lstrip().lower().startswith("@end"):
            depth -= 1


def _choose_weight_name(names: list[str]) -> str:
    return "instance weight" if "weight" in map(str.lower, names) else "weight"


def _find_class_attribute(attributes: list[Attribute]) -> list[int]:
    """Return the index of a nominal attribute named class or, as in Weka, of the last one if that is nominal."""
    nominal = [index for index, attribute in enumerate(attributes) if attribute.is_nominal]
    named = [index for index in nominal if attributes[index].name.lower() == "class"]
    return named[:1] or [index for index in nominal if index == len(attributes) - 1]


def _parse_rows(chunks: Iterable[str], attributes: list[Attribute], first_line: int) -> Iterator[RawCells]:
    """Yield the cells of each chunk, with a column for each attribute and a last one for the instance weights."""
    defaults = [attribute.sparse_default for attribute in attributes]
    for chunk in chunks:
        yield from _split_plain_rows(chunk, len(attributes), first_line) or _tokenize_rows(chunk, defaults, first_line)
        first_line += chunk.count("\n")


def _split_plain_rows(chunk: str, width: int, first_line: int) -> list[RawCells]:
    """Split a chunk with the CSV parser, or return an empty list if a row needs the tokenizer."""
    if any(character in chunk for character in "'\"%{} \t"):
        return []
    raw_chunks = list(split_chunks([chunk], ",", width, first_line))
    is_regular = all(
        raw_cells.cells[:, -1].is_null().all() and not raw_cells.cells[:, -2].has_nulls() for raw_cells in raw_chunks
    )
    return raw_chunks if is_regular else []


def _tokenize_rows(chunk: str, defaults: list[str], first_line: int) -> list[RawCells]:
    rows, line_numbers = [], []
    for line_number, line in enumerate(chunk.split("\n"), first_line):
        raise_if_cancelled()
        try:
            row = _parse_row(line, defaults)
        except ValueError as error:
            raise ValueError(f"Line {line_number} {error}. The file may be cut off.") from None
        if row:
            rows.append(row)
            line_numbers.append(line_number)
    if not rows:
        return []
    columns = {str(index): pl.Series(cells, dtype=pl.String) for index, cells in enumerate(zip(*rows, strict=True))}
    return [RawCells(pl.DataFrame(columns).select(pl.all().replace("", None)), np.array(line_numbers, dtype=np.int64))]


def _parse_row(line: str, defaults: list[str]) -> list[str]:
    """Return the values and then the weight, which may be empty. A line without values gives an empty list."""
    tokens = _tokenize_line(line, _TOKEN)
    if tokens.count(",") == len(tokens):
        return []
    weight = ""
    if len(tokens) > 3 and tokens[-3] == "{" and tokens[-1] == "}":
        weight, tokens = tokens[-2], tokens[:-3]
        if not _WEIGHT.fullmatch(weight):
            raise ValueError(f"has the instance weight {quote_text(weight)}, expected a number >= 0")
    is_sparse = tokens[0] == "{"
    values = _expand_sparse_row(tokens, defaults) if is_sparse else _parse_dense_row(line, tokens, len(defaults))
    for index, value in enumerate(values):
        if value.startswith(("'", '"')):
            if not _QUOTED_TOKEN.fullmatch(value):
                raise ValueError("has a quotation mark that is not closed")
            values[index] = _unquote_token(value)
    return [*values, weight]


def _tokenize_line(line: str, pattern: re.Pattern[str]) -> list[str]:
    """Return the tokens of a line, without a trailing comment."""
    tokens = pattern.findall(line)
    return tokens[:-1] if tokens and tokens[-1].startswith("%") else tokens


def _parse_dense_row(line: str, tokens: list[str], width: int) -> list[str]:
    """Return `width` values from the `tokens` of a `line`, which exclude its weight."""
    if "{" in tokens or "}" in tokens:
        raise ValueError("has a brace that encloses neither a sparse row nor an instance weight")
    values = [token for token in tokens if token != ","]
    if len(values) == width and tokens[: 2 * width : 2] == values:
        return values
    fields = [""]
    for token in _tokenize_line(line, _COMMA_SEPARATED_TOKEN):
        if token == "{":
            break
        if token == ",":
            fields.append("")
        else:
            fields[-1] += token
    # An empty last field is indistinguishable from a truncated row.
    while fields and not fields[-1]:
        fields.pop()
    for candidate in (fields, values):
        if len(candidate) == width:
            return candidate
    raise ValueError(f"does not have {width} values, one for each attribute")


def _expand_sparse_row(tokens: list[str], defaults: list[str]) -> list[str]:
    tokens = [token for token in tokens if token != ","]
    pairs = tokens[1:-1]
    if tokens[-1] != "}" or len(pairs) % 2 or "{" in pairs or "}" in pairs:
        raise ValueError("is a sparse row that does not consist of index and value pairs in braces")
    values = defaults.copy()
    for index, value in zip(pairs[::2], pairs[1::2], strict=True):
        if not re.fullmatch(r"[0-9]{1,9}", index) or int(index) >= len(values):
            raise ValueError(f"has the sparse index {quote_text(index)}, expected 0 to {len(values) - 1}")
        values[int(index)] = value
    return values


def _unquote_token(token: str) -> str:
    if "\\" not in token:
        return token[1:-1]
    # A character outside the Basic Multilingual Plane is escaped as a UTF-16 surrogate pair.
    return _ESCAPE.sub(_decode_escape, token[1:-1]).encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def _decode_escape(match: re.Match[str]) -> str:
    hexadecimal, octal, character = match.groups()
    if character is not None:
        return _CONTROL_CHARACTERS.get(character, character)
    return chr(int(hexadecimal, 16) if hexadecimal else int(octal, 8))
