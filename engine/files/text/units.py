"""Keeping a column on one scale: percentages, currencies and units, in cell text and in number formats."""

import re
from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import polars as pl

from modescope.engine.core.formatting import format_list, quote_text
from modescope.engine.core.types import Floats, Indices, Mask
from modescope.engine.data.column_names import is_unit
from modescope.engine.data.table import Column
from modescope.engine.files.text.number_parsing import (
    CELL_SAMPLE_SIZE,
    CURRENCY_SYMBOL,
    SCALE_SYMBOL,
    is_number,
    split_unit,
)

PERCENT_FORMAT = "percent format"
"""The unit of a workbook cell that stores 0.12 and displays 12%."""

_ANY_WIDTH_SYMBOL = rf"{SCALE_SYMBOL}|[％＄￠￡￥￦]"
_CURRENCY_ALIASES = {"USD": "$", "US$": "$", "EUR": "€", "GBP": "£", "JPY": "¥"}
# A bare number is on the percentages' scale only if the other scale would put it this factor beyond their range.
RANGE_MARGIN = 3


def get_format_unit(format_code: str) -> str:
    """Return the unit that an Excel number format displays, or "" if it displays none."""
    section = re.sub(r"[_*].|\[[^$][^\]]*\]", "", format_code).split(";")[0]
    literal = r'"([^"]*)"|\\(.)|\[\$([^-\]]*)[^\]]*\]'
    placeholders = re.sub(literal, "", section)
    if "%" in placeholders:
        return PERCENT_FORMAT
    text = "".join(map("".join, re.findall(literal, section))).strip()
    if symbol := re.search(CURRENCY_SYMBOL, placeholders):
        return symbol[0]
    return text if re.fullmatch(SCALE_SYMBOL, text) or is_unit(text) else ""


def unify_scale(column: Column, lines: Indices, format_units: Mapping[str, Indices]) -> tuple[Column, str | None]:
    """Return the column with its numbers on one scale, or as text if it mixes scales, and a note on what was done."""
    if column.numbers is None:
        return _demote_to_text(column, _find_mixed_units(column, lines))
    numbers = column.numbers
    masks = _get_unit_masks(column, lines, format_units)
    if not masks:
        return column, None
    # Zero is the same on every scale.
    is_scaled = ~np.isnan(numbers) & (numbers != 0)
    is_bare = is_scaled & ~np.logical_or.reduce(list(masks.values()))
    masks = {unit: mask & is_scaled for unit, mask in masks.items() if (mask & is_scaled).any()}
    examples = [_describe_cell(column, lines, mask, unit) for unit, mask in masks.items()]
    note = None
    if masks.keys() == {PERCENT_FORMAT, "%"}:
        example = _describe_cell(column, lines, masks["%"], "%")
        note = f"Column {quote_text(column.name)} stores percentages as fractions, so {example} was divided by 100."
        numbers = np.where(masks["%"], numbers / 100, numbers)
        masks = {PERCENT_FORMAT: masks[PERCENT_FORMAT] | masks["%"]}
    if len(masks) > 1:
        return _demote_to_text(column, examples)
    for unit, mask in masks.items():
        if unit in (PERCENT_FORMAT, "%", "‰") and is_bare.any():
            is_ambiguous = is_bare & ~_matches_scale(np.abs(numbers), np.abs(numbers[mask]), unit)
            if is_ambiguous.any():
                return _demote_to_text(column, [*examples, _describe_cell(column, lines, is_ambiguous, "")])
            if unit != PERCENT_FORMAT:
                example = _describe_cell(column, lines, is_bare, "")
                note = f"In column {quote_text(column.name)}, bare numbers such as {example} were read as {unit}."
    return replace(column, numbers=numbers), note


def _get_unit_masks(column: Column, lines: Indices, format_units: Mapping[str, Indices]) -> dict[str, Mask]:
    masks = [(unit, np.isin(lines, unit_lines)) for unit, unit_lines in sorted(format_units.items())]
    cells = column.cells
    if cells is not None and cells.null_count() < len(cells) and cells.str.contains(_ANY_WIDTH_SYMBOL).any():
        symbols = cells.str.normalize("NFKC").str.extract(f"({SCALE_SYMBOL})")
        masks += [(unit, symbols.eq_missing(unit).to_numpy()) for unit in symbols.drop_nulls().unique().sort()]
    merged: dict[str, Mask] = {}
    for unit, mask in masks:
        key = _CURRENCY_ALIASES.get(unit, unit)
        merged[key] = mask | merged.get(key, False)
    return merged


def _matches_scale(magnitudes: Floats, reference: Floats, unit: str) -> Mask:
    """Return a mask of the `magnitudes` that must be on the scale of `reference`, not 100 times larger or smaller."""
    if unit == PERCENT_FORMAT:
        max_fraction = RANGE_MARGIN * reference.max()
        too_small_for_percent = RANGE_MARGIN * magnitudes < 100 * reference.min()
        if reference.max() > 1:
            return magnitudes <= max_fraction
        return (magnitudes <= 1) & ((magnitudes <= max_fraction) | too_small_for_percent)
    too_large_for_fraction = 100 * magnitudes > RANGE_MARGIN * reference.max()
    return too_large_for_fraction & ((magnitudes > 1) | (RANGE_MARGIN * magnitudes >= reference.min()))


def _describe_cell(column: Column, lines: Indices, mask: Mask, unit: str) -> str:
    row = int(mask.argmax())
    text = column.get_text(row)
    shown_unit = "%" if unit == PERCENT_FORMAT else unit
    is_formatted = unit and column.cells is not None and column.cells[row] is None
    return f"{quote_text(text)}{f' formatted as {shown_unit}' if is_formatted else ''} on line {lines[row]}"


def _find_mixed_units(column: Column, lines: Indices) -> list[str]:
    """Return a cell for each unit, if a text column consists of measurements that do not share one."""
    cells = column.get_texts()
    examples: dict[str, str] = {}
    for row, cell in enumerate(cells.head(CELL_SAMPLE_SIZE).to_list()):
        if cell and re.search(r"\d", cell):
            parts = (cell, "") if is_number(cell) else split_unit(cell)
            if parts is None:
                return []
            examples.setdefault(parts[1], f"{quote_text(cell)} on line {lines[row]}")
    if len(examples) == 1 and "" not in examples:
        [unit] = examples
        differs = cells.str.contains("[0-9]") & ~cells.str.contains(rf"[0-9]\s*{pl.escape_regex(unit)}\s*$")
        return [examples[unit], *(f"{quote_text(cells[row])} on line {lines[row]}" for row in differs.arg_true()[:1])]
    return list(examples.values())


def _demote_to_text(column: Column, examples: list[str]) -> tuple[Column, str | None]:
    """Return the column as text with the cause, if `examples` shows more than one scale."""
    if len(examples) < 2:
        return column, None
    cause = (
        f"Column {quote_text(column.name)} mixes units or scales ({format_list(examples)}), so it was read as text. "
        "Convert its cells to one unit to cluster on it."
    )
    return replace(column, numbers=None, cells=column.get_texts(), parse_error=cause), cause
