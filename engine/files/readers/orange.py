"""Orange's tables, as .tab or .csv: rows of types and flags below the names, or prefixes such as cD#name."""

import re
from collections.abc import Iterable
from dataclasses import replace
from itertools import filterfalse
from typing import NamedTuple

from modescope.engine.core.formatting import quote_text
from modescope.engine.data.roles import get_integers, has_repeated_labels
from modescope.engine.data.table import MISSING_VALUE_TOKENS, Column, Role
from modescope.engine.files.limits import check_table_size
from modescope.engine.files.parsed_table import ParsedTable
from modescope.engine.files.read_options import SEPARATORS, ReadOptions
from modescope.engine.files.readers.declared_attributes import assign_cell_types, check_weights
from modescope.engine.files.text.decoding import find_line_offset
from modescope.engine.files.text.number_parsing import is_number
from modescope.engine.files.text.raw_cells import RawCells
from modescope.engine.files.text.separator import split_head_rows
from modescope.engine.files.text.splitting import split_chunks
from modescope.engine.files.text.table_blocks import RawRow
from modescope.engine.files.text.table_builder import build_table_from_cells

_TYPE_KEYWORDS = {
    **dict.fromkeys(("continuous", "c", "numeric", "n"), "continuous"),
    **dict.fromkeys(("discrete", "d", "categorical"), "discrete"),
    **dict.fromkeys(("string", "s", "text"), "string"),
    **dict.fromkeys(("time", "t"), "time"),
}
# In order of precedence. Each may be abbreviated to its first letter.
_ROLE_BY_FLAG = {"ignore": Role.PASSTHROUGH, "meta": Role.PASSTHROUGH, "weight": Role.WEIGHT, "class": Role.CLASS}
_PREFIXED_NAME = re.compile(r"([cimw][CNDST]?|[CNDST][cimw]?)#(.+)", re.DOTALL)
_SEPARATOR_NAMES = ("tab", "comma", "semicolon")
# The three header rows, a title above them, and the first data row.
MAX_HEADER_LINES = 12


class Variable(NamedTuple):
    name: str
    type: str | None
    """A value of _TYPE_KEYWORDS, or None if the values determine it."""
    role: Role | None
    """None for a feature."""


class Header(NamedTuple):
    separator: str
    variables: list[Variable]
    first_data_line: int
    """The line on which the data starts."""


def find_header(text: str) -> Header | None:
    """Return the Orange header at the start of `text`, or None if it has an ordinary header or none."""
    head = text[: find_line_offset(text, MAX_HEADER_LINES + 1)]
    for separator in _SEPARATOR_NAMES:
        rows = [
            RawRow(row.line_number, [cell.strip() for cell in row.cells]) for row in split_head_rows(head, separator)
        ]
        for index, names in enumerate(rows):
            # A single name that contains another separator is a row of that other dialect.
            is_unsplit = names.trimmed_width == 1 and any(
                SEPARATORS[name] in names.cells[0] for name in _SEPARATOR_NAMES
            )
            if names.trimmed_width and not is_unsplit and (header := _parse_header(separator, rows[index:])):
                return header
            # Only titles and comments may precede the names.
            if names.trimmed_width > 1 and not names.cells[0].startswith("#"):
                break
    return None


def _parse_header(separator: str, rows: list[RawRow]) -> Header | None:
    names = rows[0].cells
    if header_rows := _find_header_rows(rows):
        types, flags = (row.cells + [""] * (len(names) - len(row.cells)) for row in header_rows[1:])
        variables = list(map(_build_variable, names, types, flags, strict=False))
        return Header(separator, variables, header_rows[-1].line_number + 1)
    matches = [_PREFIXED_NAME.fullmatch(name) for name in names]
    # C#4 and D#5 are musical notes.
    if not any(match and not match[2].isdigit() for match in matches):
        return None
    variables = [
        _build_variable(match[2], match[1].strip("cimw").lower(), match[1].strip("CNDST"))
        if match
        else Variable(name, None, None)
        for name, match in zip(names, matches, strict=True)
    ]
    return Header(separator, variables, rows[1].line_number if len(rows) > 1 else rows[0].line_number + 1)


def _find_header_rows(rows: list[RawRow]) -> list[RawRow]:
    """Return the rows of names, types and flags, or an empty list. Raises ValueError for an invalid type or flag."""
    nonblank = [row for row in rows if row.trimmed_width]
    if len(nonblank) < 3:
        return rows[:3] if len(rows) >= 3 and _is_three_row_header(rows) else []
    names, types, flags = nonblank[:3]
    # Editing by hand can insert blank lines between the rows, or remove a blank row of flags.
    if any(word in _ROLE_BY_FLAG for cell in flags.cells for word in cell.split()) and _is_three_row_header(nonblank):
        return [names, types, flags]
    if _is_three_row_header(rows):
        return rows[:3]
    # In a data row of yes/no answers, n also looks like a type, but no numbers follow below it.
    continuous_count = sum(
        _TYPE_KEYWORDS.get(cell) == "continuous" and is_number(value)
        for cell, value in zip(types.cells, nonblank[:4][-1].cells, strict=False)
    )
    if continuous_count < 2 or types.trimmed_width > names.trimmed_width or any(map(is_number, types.cells)):
        return []
    invalid_types = [cell for cell in types.cells if len(cell.split()) == 1 and cell not in _TYPE_KEYWORDS]
    if any(map(is_number, flags.cells)):
        return [] if invalid_types else [names, types, RawRow(types.line_number, [])]
    for cell in invalid_types:
        raise ValueError(f"Line {types.line_number} has the Orange type {quote_text(cell)}, expected c, d, s or t.")
    for cell in filterfalse(_is_valid_flags_cell, flags.cells):
        raise ValueError(
            f"Line {flags.line_number} has the Orange flag {quote_text(cell)}, "
            f"expected one of {', '.join(_ROLE_BY_FLAG)}."
        )
    return []


def _is_valid_flags_cell(cell: str) -> bool:
    """Besides flags, a cell may hold attributes such as unit=mm."""
    return "=" in cell or all(map(_parse_role, cell.split()))


def _is_three_row_header(rows: list[RawRow]) -> bool:
    """Apply Orange's test, and require evidence that the rows are not units, notes or data of an ordinary table."""
    names, types, flags, *data = rows
    value_lists = {index: _split_list(cell) for index, cell in enumerate(types.cells) if len(cell.split()) > 1}
    keywords = {cell for index, cell in enumerate(types.cells) if cell and index not in value_lists}
    if max(types.trimmed_width, flags.trimmed_width) > names.trimmed_width or not keywords <= _TYPE_KEYWORDS.keys():
        return False
    if not all(map(_is_valid_flags_cell, flags.cells)):
        return False
    # s and t are also the units second and tonne.
    if keywords - {"s", "t"}:
        return True
    if names.trimmed_width == 1:
        return False
    is_rectangular = len(names.cells) == len(types.cells) == len(flags.cells)
    if (is_rectangular and (keywords or flags.trimmed_width)) or (
        not value_lists and any(map(_parse_role, flags.cells))
    ):
        return True
    first_row = next((row.cells for row in data if row.trimmed_width), [])
    return any(
        cell in value_lists.get(index, ()) and cell.lower() not in MISSING_VALUE_TOKENS
        for index, cell in enumerate(first_row)
    )


def _split_list(cell: str) -> list[str]:
    """Split at spaces, except those escaped with a backslash."""
    return [item.replace("\\ ", " ") for item in re.split(r"(?<!\\) ", cell)]


def _parse_role(flags: str) -> Role | None:
    words = _split_list(flags)
    return next((role for flag, role in _ROLE_BY_FLAG.items() if flag in words or flag[0] in words), None)


def _build_variable(name: str, type_cell: str, flags: str) -> Variable:
    # Any other type is the list of a discrete variable's values.
    variable_type = _TYPE_KEYWORDS.get(type_cell, "discrete") if type_cell else None
    # Orange makes every string variable a meta attribute, whatever its flags.
    return Variable(name, variable_type, Role.PASSTHROUGH if variable_type == "string" else _parse_role(flags))


def parse_table(header: Header, data: Iterable[str], options: ReadOptions) -> ParsedTable:
    separator, variables, first_line = header
    check_table_size(1, len(variables))
    raw_cells = RawCells.from_chunks(split_chunks(data, SEPARATORS[separator], len(variables), first_line))
    surplus = raw_cells.cells.to_series(-1)
    if (is_too_long := surplus.str.contains(r"\S")).any():
        raise ValueError(
            f"Line {raw_cells.line_numbers[is_too_long.arg_max()]} has more cells than the header has names."
        )
    raw_cells = replace(raw_cells, cells=raw_cells.cells.drop(surplus.name))
    names, options = [variable.name for variable in variables], replace(options, separator=separator)
    text_indices = {index for index, variable in enumerate(variables) if variable.type not in (None, "continuous")}
    time_indices = {index for index in text_indices if variables[index].type == "time"}
    features = {index for index, variable in enumerate(variables) if variable.role is None}
    parsed_table = build_table_from_cells(raw_cells, names, options, text_indices)
    # Without a coordinate the table could not be opened, not even to choose columns by name.
    if all(parsed_table.table.columns[index].numbers is None for index in features):
        parsed_table = build_table_from_cells(raw_cells, names, options, (text_indices - features) | time_indices)
        note = "No feature is continuous, so the discrete features with numeric values were read as numbers."
        parsed_table = replace(parsed_table, notes=(note, *parsed_table.notes))
    table = assign_cell_types(parsed_table.table, text_indices, time_indices)
    return replace(parsed_table, table=table, declared_roles=_declare_roles(variables, table.columns))


def _declare_roles(variables: list[Variable], columns: tuple[Column, ...]) -> dict[int, Role]:
    declared = {}
    has_target = any(variable.role is Role.CLASS for variable in variables)
    if (weight_count := sum(variable.role is Role.WEIGHT for variable in variables)) > 1:
        raise ValueError(f"Only one column can have the weight flag, got {weight_count}.")
    for index, (variable, column) in enumerate(zip(variables, columns, strict=True)):
        if variable.role is Role.WEIGHT:
            check_weights(column)
        if variable.role is Role.CLASS and _is_regression_target(variable, column):
            declared[index] = Role.PASSTHROUGH
        elif variable.role is not None:
            declared[index] = variable.role
        elif has_target and column.numbers is None:
            # Otherwise a discrete feature would replace a regression target as the class.
            declared[index] = Role.PASSTHROUGH
    return declared


def _is_regression_target(variable: Variable, column: Column) -> bool:
    if variable.type is not None:
        return variable.type != "discrete"
    return column.numbers is not None and (get_integers(column) is None or not has_repeated_labels(column))
