"""MLDemos' format: the counts of points and dimensions, then for each point its coordinates, class and a flag."""

import re
from dataclasses import replace
from pathlib import Path

from modescope.engine.core.progress import ProgressCallback
from modescope.engine.data.table import Role
from modescope.engine.files.limits import check_table_size
from modescope.engine.files.parsed_table import ParsedTable
from modescope.engine.files.read_options import ReadOptions
from modescope.engine.files.text.decoding import iter_text_chunks, load_text
from modescope.engine.files.text.raw_cells import RawCells
from modescope.engine.files.text.splitting import split_chunks
from modescope.engine.files.text.table_builder import build_table_from_cells

_COUNTS_LINE = re.compile(r"\s*([0-9]{1,12})[ \t]+([1-9][0-9]{0,11})[ \t]*\n")
# Trajectories, obstacles, rewards, names and algorithm parameters may follow the points. Each starts with a word.
_TRAILER = re.compile(r"(?im)^[ \t]*(?!(?:nan|inf)\b)[a-z]")


def read_table(path: Path, options: ReadOptions, progress: ProgressCallback) -> ParsedTable:
    text = load_text(path, options.encoding)
    counts = _COUNTS_LINE.match(text)
    if counts is None:
        raise ValueError("It does not start with the counts of points and dimensions, as an MLDemos file does.")
    point_count, dimension_count = int(counts[1]), int(counts[2])
    check_table_size(point_count, dimension_count + 2)
    end = match.start() if (match := _TRAILER.search(text)) else len(text)
    chunks, trailer = iter_text_chunks(text[:end], progress, counts.end()), text[end:]
    raw_cells = RawCells.from_chunks(split_chunks(chunks, " ", dimension_count + 2, counts[0].count("\n") + 1))
    classes, flags, surplus = raw_cells.cells.get_columns()[-3:]
    complete_count = int((flags.is_not_null() & surplus.is_null()).sum())
    if complete_count != point_count or raw_cells.cells.height != point_count:
        raise ValueError(
            f"It announces {point_count:,} points but holds {complete_count:,}, so it is damaged or cut off."
        )
    codes_and_names = _parse_list(trailer, "classNames")
    class_names = dict(zip(codes_and_names[::2], codes_and_names[1::2], strict=False))
    raw_cells = replace(raw_cells, cells=raw_cells.cells.drop(surplus.name).with_columns(classes.replace(class_names)))
    names = [*_get_axis_names(trailer, dimension_count), "class", "flag"]
    parsed_table = build_table_from_cells(
        raw_cells, names, ReadOptions(decimal="point"), [dimension_count] if class_names else []
    )
    declared = {dimension_count: Role.CLASS, dimension_count + 1: Role.PASSTHROUGH}
    return replace(parsed_table, options=ReadOptions(), declared_roles=declared)


def _parse_list(trailer: str, keyword: str) -> list[str]:
    """Return the items of the line "keyword count items…". It follows a reward map without a line break."""
    match = re.search(rf"(?<!\S){keyword} [0-9]+ (.*)", trailer)
    return match[1].split() if match else []


def _get_axis_names(trailer: str, dimension_count: int) -> list[str]:
    if len(names := _parse_list(trailer, "headers")) == dimension_count:
        return names
    return (
        list("xyz"[:dimension_count]) if dimension_count <= 3 else [f"x{axis + 1}" for axis in range(dimension_count)]
    )
