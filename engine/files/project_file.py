"""Project files: an uncompressed ZIP of one JSON manifest, raw arrays, and Parquet for the cells' text.

No content is ever executed, and each member's checksum is verified before the member is parsed.
"""

import io
import zipfile
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from modescope.engine.core.atomic import write_atomically
from modescope.engine.core.parallel import raise_if_cancelled
from modescope.engine.core.types import Floats, Indices
from modescope.engine.data.dataset import Dataset, Edit
from modescope.engine.data.edits import compute_diff
from modescope.engine.data.table import CellType, Column, Provenance, Role, RowState, Table
from modescope.engine.data.transform import FeatureTransform
from modescope.engine.files.errors import translate_parser_errors, translate_read_errors
from modescope.engine.files.fork_safety import check_polars_usable
from modescope.engine.files.limits import check_table_size
from modescope.engine.project.model import Analysis, Project
from modescope.engine.project.schema import (
    FORMAT_VERSION,
    AnalysisSchema,
    ColumnSchema,
    ProjectSchema,
    SideSchema,
    ViewSchema,
    decode_project,
    encode_project,
)
from modescope.engine.scene.colouring import ColourAnchors
from modescope.engine.scene.theme import PALETTE_SIZE
from modescope.engine.scene.view import View

if TYPE_CHECKING:
    import polars as pl

PROJECT_SUFFIX = ".modescope"
PROJECT_FILTER = f"Modescope project (*{PROJECT_SUFFIX})"
_MANIFEST_NAME = "project.json"
_SOURCE_PREFIX = "source/"
_FORMAT_DESCRIPTION = "a Modescope project"
_FLOAT_DTYPE, _INTEGER_DTYPE, _BYTE_DTYPE = "<f8", "<i8", "<u1"
_DTYPE_BY_KIND = {"f": _FLOAT_DTYPE, "i": _INTEGER_DTYPE, "u": _BYTE_DTYPE}


@dataclass(frozen=True, eq=False)
class SideSettings:
    analysis: Analysis
    view: View
    colour_anchors: ColourAnchors | None


@dataclass(frozen=True, eq=False)
class Manifest:
    """The part of a project that can be applied to another table."""

    columns: tuple[ColumnSchema, ...]
    is_standardised: bool
    component_count: int | None
    missing_value: float | None
    sides: tuple[SideSettings, ...]
    active_side: int

    def select_side(self, method_name: str | None) -> SideSettings:
        """Return the active side, unless only the other one has this method."""
        active = self.sides[self.active_side]
        return next((side for side in (active, *self.sides) if side.analysis.method.name == method_name), active)


def is_project_path(path: Path) -> bool:
    return path.suffix.lower() == PROJECT_SUFFIX


def save_project(path: str | Path, project: Project) -> None:
    with write_atomically(path) as temporary, zipfile.ZipFile(temporary, "w") as archive:
        archive.writestr(_MANIFEST_NAME, encode_project(_build_schema(project)))
        for name, array in _collect_arrays(project).items():
            raise_if_cancelled()
            if array is not None:
                flat = np.ascontiguousarray(array, _DTYPE_BY_KIND[array.dtype.kind]).reshape(-1)
                archive.writestr(name, flat.view(np.uint8).data)
        for prefix, index, column in _enumerate_columns(project.dataset.table):
            raise_if_cancelled()
            if column.cells is not None:
                buffer = io.BytesIO()
                column.cells.to_frame("cells").write_parquet(buffer, compression="lz4", statistics=False)
                archive.writestr(f"{prefix}cells/{index}", buffer.getbuffer())


def _enumerate_columns(table: Table) -> Iterator[tuple[str, int, Column]]:
    """Yield the columns of the table and of its source, each with its prefix in the archive and its index."""
    tables = {"": table} if table.provenance is None else {"": table, _SOURCE_PREFIX: table.provenance.source}
    for prefix, stored_table in tables.items():
        for index, column in enumerate(stored_table.columns):
            yield prefix, index, column


def _build_schema(project: Project) -> ProjectSchema:
    dataset, provenance = project.dataset, project.dataset.table.provenance
    columns = tuple(
        ColumnSchema(
            name=column.name,
            role=role,
            has_numbers=column.numbers is not None,
            has_cells=column.cells is not None,
            has_cell_types=column.cell_types is not None,
            heading=column.raw_header,
            decimal_separator=column.decimal_separator,
            min_decimals=column.min_decimals,
        )
        for column, role in zip(dataset.table.columns, dataset.roles, strict=True)
    )
    sides = tuple(
        SideSchema(
            AnalysisSchema.from_analysis(analysis),
            tuple(sorted(project.get_layers(index))),
            index in project.colour_anchors,
        )
        for index, analysis in enumerate(project.analyses)
    )
    return ProjectSchema(
        version=FORMAT_VERSION,
        row_count=len(dataset.table),
        columns=columns,
        standardised=dataset.transform.is_standardised,
        component_count=dataset.transform.component_count,
        note=project.note,
        missing_value=project.missing_value,
        byte_order_mark=dataset.table.has_byte_order_mark,
        view=ViewSchema.from_view(project.view),
        sides=sides,
        active_side=project.active_side,
        source_row_count=None if provenance is None else len(provenance.source),
    )


def _collect_arrays(project: Project) -> dict[str, NDArray[Any] | None]:
    transform, edits = project.dataset.transform, compute_diff(project.dataset)
    arrays: dict[str, NDArray[Any] | None] = {
        "space/centre": transform.centre,
        "space/scale": transform.scale,
        "space/components": transform.components,
        "edits/erased": edits.erased_rows,
        "edits/placed": edits.modified_ids,
        "edits/positions": edits.modified_coordinates,
    }
    if (provenance := project.dataset.table.provenance) is not None:
        arrays["edits/row_states"] = provenance.row_states
    for prefix, index, column in _enumerate_columns(project.dataset.table):
        arrays[f"{prefix}numbers/{index}"] = column.numbers
        arrays[f"{prefix}cell_types/{index}"] = column.cell_types
    for index, anchors in project.colour_anchors.items():
        arrays[f"colours/{index}/coordinates"] = anchors.coordinates
        arrays[f"colours/{index}/palette_indices"] = anchors.palette_indices.astype(np.uint8)
    return arrays


def load_manifest(path: str | Path) -> Manifest:
    """Return a project's roles and settings, without reading its table."""
    with translate_read_errors(Path(path)), _open_archive(Path(path)) as archive:
        schema = _read_schema(archive)
        sides = _read_sides(archive, schema)
    return Manifest(
        schema.columns, schema.standardised, schema.component_count, schema.missing_value, sides, schema.active_side
    )


def load_project(path: str | Path) -> Project:
    with translate_read_errors(Path(path)), _open_archive(Path(path)) as archive:
        schema = _read_schema(archive)
        sides, active = _read_sides(archive, schema), schema.active_side
        check_table_size(max(schema.row_count, schema.source_row_count or 0), len(schema.columns))
        if any(column.has_cells for column in schema.columns):
            check_polars_usable()
        with translate_parser_errors(_FORMAT_DESCRIPTION):
            dataset = _read_dataset(archive, schema)
            _check_view(sides[active].view, dataset)
    return Project(
        dataset,
        tuple(side.analysis for side in sides),
        sides[active].view,
        schema.note,
        schema.missing_value,
        active_side=active,
        inactive_layers=sides[1 - active].view.layers if len(sides) > 1 else None,
        colour_anchors={
            index: side.colour_anchors for index, side in enumerate(sides) if side.colour_anchors is not None
        },
    )


def _open_archive(path: Path) -> zipfile.ZipFile:
    with translate_parser_errors(_FORMAT_DESCRIPTION):
        archive = zipfile.ZipFile(path)
    # Uncompressed members cannot need more memory than the file's size.
    if sum(member.file_size for member in archive.infolist()) > path.stat().st_size or any(
        member.compress_type != zipfile.ZIP_STORED for member in archive.infolist()
    ):
        archive.close()
        raise ValueError(f"It is damaged, or it is not {_FORMAT_DESCRIPTION}.")
    return archive


def _read_schema(archive: zipfile.ZipFile) -> ProjectSchema:
    with translate_parser_errors(_FORMAT_DESCRIPTION):
        document = archive.read(_MANIFEST_NAME)
    return decode_project(document)


def _read_array(archive: zipfile.ZipFile, name: str, dtype: str, *shape: int) -> NDArray[Any]:
    raise_if_cancelled()
    return np.frombuffer(archive.read(name), dtype).reshape(shape).astype(dtype[1:])


def _read_finite_array(archive: zipfile.ZipFile, name: str, *shape: int) -> Floats:
    return np.asarray_chkfinite(_read_array(archive, name, _FLOAT_DTYPE, *shape))


def _read_codes(archive: zipfile.ZipFile, name: str, length: int, code_count: int) -> NDArray[np.uint8]:
    codes = _read_array(archive, name, _BYTE_DTYPE, length)
    if codes.max(initial=0) >= code_count:
        raise ValueError(f"{name} must hold values < {code_count}, got {codes.max()}.")
    return codes


def _read_sides(archive: zipfile.ZipFile, schema: ProjectSchema) -> tuple[SideSettings, ...]:
    dimension_count = sum(column.role is Role.COORDINATE for column in schema.columns)
    return tuple(
        SideSettings(
            side.analysis.to_analysis(),
            schema.view.to_view(side.layers),
            _read_colour_anchors(archive, index, dimension_count) if side.has_colours else None,
        )
        for index, side in enumerate(schema.sides)
    )


def _read_colour_anchors(archive: zipfile.ZipFile, side_index: int, dimension_count: int) -> ColourAnchors:
    with translate_parser_errors(_FORMAT_DESCRIPTION):
        indices = _read_codes(archive, f"colours/{side_index}/palette_indices", -1, PALETTE_SIZE)
        coordinates = _read_finite_array(archive, f"colours/{side_index}/coordinates", len(indices), dimension_count)
    return ColourAnchors(coordinates, indices.astype(np.int64))


def _read_dataset(archive: zipfile.ZipFile, schema: ProjectSchema) -> Dataset:
    table = _read_table(archive, schema, "", schema.row_count)
    if schema.source_row_count is not None:
        source = _read_table(archive, schema, _SOURCE_PREFIX, schema.source_row_count)
        row_states = _read_codes(archive, "edits/row_states", schema.row_count, len(RowState))
        table = replace(table, provenance=Provenance(source, row_states))
    roles = tuple(column.role for column in schema.columns)
    dimension_count, component_count = roles.count(Role.COORDINATE), schema.component_count
    transform = FeatureTransform(
        _read_finite_array(archive, "space/centre", dimension_count),
        _read_finite_array(archive, "space/scale", dimension_count),
        _read_finite_array(archive, "space/components", dimension_count, component_count) if component_count else None,
        schema.standardised,
    )
    if (transform.scale <= 0).any():
        raise ValueError(f"space/scale must be positive, got {transform.scale.min()}.")
    dataset = Dataset.from_table(table, roles).replace_transform(transform)
    modified_ids, erased_rows = (
        _read_array(archive, f"edits/{name}", _INTEGER_DTYPE, -1) for name in ("placed", "erased")
    )
    positions = _read_finite_array(archive, "edits/positions", len(modified_ids), dimension_count)
    return _apply_edits(dataset, erased_rows, modified_ids, positions)


def _read_table(archive: zipfile.ZipFile, schema: ProjectSchema, prefix: str, row_count: int) -> Table:
    def read_column(index: int, column: ColumnSchema) -> Column:
        numbers, cells, types = (f"{prefix}{part}/{index}" for part in ("numbers", "cells", "cell_types"))
        return Column(
            column.name,
            _read_array(archive, numbers, _FLOAT_DTYPE, row_count) if column.has_numbers else None,
            _decode_cells(archive.read(cells), row_count) if column.has_cells else None,
            column.heading,
            column.decimal_separator,
            column.min_decimals,
            _read_codes(archive, types, row_count, len(CellType)) if column.has_cell_types else None,
        )

    return Table(tuple(read_column(*item) for item in enumerate(schema.columns)), schema.byte_order_mark)


def _decode_cells(parquet: bytes, row_count: int) -> pl.Series:
    import polars as pl

    cells = pl.read_parquet(parquet, n_rows=row_count + 1).to_series()
    if len(cells) != row_count or cells.dtype != pl.String:
        raise ValueError(f"cells must be {row_count} strings, got {len(cells)} of type {cells.dtype}.")
    return cells


def _apply_edits(dataset: Dataset, erased_rows: Indices, modified_ids: Indices, positions: Floats) -> Dataset:
    is_added = modified_ids >= len(dataset.table)
    affected_ids = np.concatenate([erased_rows, modified_ids[~is_added]])
    is_ascending = (np.diff(erased_rows) > 0).all() and (np.diff(modified_ids) > 0).all()
    if not is_ascending or np.count_nonzero(np.isin(dataset.ids, affected_ids)) != len(affected_ids):
        raise ValueError("edits/erased and edits/placed must be ascending, disjoint ids of points.")
    for ids, new_coordinates in ((modified_ids[~is_added], positions[~is_added]), (erased_rows, None)):
        if len(ids):
            dataset = dataset.apply_edit(Edit(ids, dataset.coordinates[dataset.find_rows(ids)], new_coordinates))
    return dataset.apply_edit(Edit(modified_ids[is_added], None, positions[is_added])) if is_added.any() else dataset


def _check_view(view: View, dataset: Dataset) -> None:
    dimension_count = dataset.coordinates.shape[1]
    if max(view.axes) >= max(dimension_count, 2):
        raise ValueError(f"view.axes is {view.axes}, but the table has {dimension_count} coordinate columns.")
