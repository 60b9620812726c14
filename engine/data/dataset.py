"""The points that a table gives, with the user's edits."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from modescope.engine.core.types import Floats, Indices, Points, subsample_strided
from modescope.engine.data.table import Column, Role, Table
from modescope.engine.data.transform import FeatureTransform, compute_principal_axes
from modescope.engine.method import Cloud

MAX_VIEW_COMPONENTS = 10
"""Later components are mostly noise."""
# Enough rows to estimate the principal axes for a view.
_VIEW_SAMPLE_SIZE = 20_000


@dataclass(frozen=True, eq=False)
class Edit:
    """A move, an insertion (`before` is None) or a deletion (`after` is None), in the columns' original units."""

    ids: Indices
    """Ascending."""
    before: Points | None
    after: Points | None

    def get_inverse(self) -> Edit:
        return Edit(self.ids, self.after, self.before)


@dataclass(frozen=True, eq=False)
class Dataset:
    """Immutable: an edit gives a new dataset over the same table.

    A point's id is its row in the table, or a higher number if it was drawn. A row that is neither a point nor
    skipped was erased.
    """

    table: Table
    roles: tuple[Role, ...]
    transform: FeatureTransform
    skipped_rows: Indices
    """The rows that lack a coordinate or a weight."""
    coordinates: Points
    """The points in the columns' own units."""
    cloud: Cloud
    """The same points after `transform`. It may be empty."""

    @staticmethod
    def from_table(
        table: Table, roles: tuple[Role, ...], standardise: bool = False, component_count: int | None = None
    ) -> Dataset:
        axes, weights = (
            _get_numeric_columns(table, roles, Role.COORDINATE),
            _get_numeric_columns(table, roles, Role.WEIGHT),
        )
        if not axes:
            raise ValueError("At least one column must be a coordinate.")
        if len(weights) > 1:
            raise ValueError("Only one column can be the weight.")
        is_valid = np.logical_and.reduce([np.isfinite(column) for column in axes + weights])
        ids, skipped = np.flatnonzero(is_valid), np.flatnonzero(~is_valid)
        coordinates = np.column_stack([column[ids] for column in axes] if len(skipped) else axes)
        if not len(skipped):
            table = _alias_coordinate_columns(table, roles, coordinates)
        weight = weights[0][ids] if weights else None
        if weight is not None and len(weight) and (weight.min() < 0 or weight.max() == 0):
            raise ValueError("Weights must not be negative, nor all zero.")
        transform = FeatureTransform.from_coordinates(coordinates, standardise, component_count)
        return Dataset(
            table, roles, transform, skipped, coordinates, Cloud(transform.forward(coordinates), ids, weight)
        )

    @staticmethod
    def from_points(points: Points, names: tuple[str, ...] = ("x", "y")) -> Dataset:
        return Dataset.from_table(Table.from_points(points, names), (Role.COORDINATE,) * len(names))

    def __len__(self) -> int:
        return len(self.coordinates)

    @property
    def ids(self) -> Indices:
        return self.cloud.ids

    @property
    def next_id(self) -> int:
        return max(len(self.table), int(self.ids[-1]) + 1 if len(self) else 0)

    @property
    def view_sample(self) -> Points:
        return subsample_strided(self.cloud.points, _VIEW_SAMPLE_SIZE)

    @cached_property
    def leading_components(self) -> tuple[Floats, Floats]:
        """The principal directions that a view can choose, and their origin. For a wide table this takes a second."""
        sample = self.view_sample
        return compute_principal_axes(sample, MAX_VIEW_COMPONENTS), sample.sum(axis=0) / max(len(sample), 1)

    def get_columns(self, role: Role) -> list[Column]:
        return [
            column for column, column_role in zip(self.table.columns, self.roles, strict=True) if column_role is role
        ]

    def find_rows(self, ids: Indices) -> Indices:
        """Return the cloud's row indices for `ids`. With no skipped or erased rows, they equal `ids`."""
        if len(self) and self.ids[-1] == len(self) - 1 and ids.max(initial=0) < len(self):
            return ids
        return np.searchsorted(self.ids, ids)

    def get_coordinates(self, ids: Indices) -> Points:
        return self.coordinates.take(self.find_rows(ids), axis=0)

    def replace_transform(self, transform: FeatureTransform) -> Dataset:
        """Return the dataset with the same coordinates under another `transform`."""
        return replace(self, transform=transform, cloud=replace(self.cloud, points=transform.forward(self.coordinates)))

    def apply_edit(self, edit: Edit) -> Dataset:
        if edit.before is None:
            # A stable sort merges two ascending runs in one pass.
            ids = np.concatenate([self.ids, edit.ids])
            rows = np.argsort(ids, kind="stable")
            ids = ids.take(rows)
        elif edit.after is None:
            rows = np.delete(np.arange(len(self)), self.find_rows(edit.ids))
            ids = self.ids.take(rows)
        else:
            rows, ids = self.find_rows(edit.ids), self.ids
        weights = self.cloud.weights if ids is self.ids else self._get_weights(ids)

        def update_array(array: Points, values: Points | None) -> Points:
            if values is None:
                return array.take(rows, axis=0)
            if edit.before is None:
                return np.concatenate([array, values]).take(rows, axis=0)
            new = array.copy()
            _view_as_records(new)[rows] = _view_as_records(values)
            return new

        coordinates = update_array(self.coordinates, edit.after)
        transformed = None if edit.after is None else self.transform.forward(edit.after)
        points = coordinates if self.cloud.points is self.coordinates else update_array(self.cloud.points, transformed)
        return replace(self, coordinates=coordinates, cloud=Cloud(points, ids, weights))

    def _get_weights(self, ids: Indices) -> Floats | None:
        """Return the weights for `ids`. A drawn point has weight 1."""
        for column in _get_numeric_columns(self.table, self.roles, Role.WEIGHT):
            return np.append(column, 1.0)[np.minimum(ids, len(column))]
        return None


def _alias_coordinate_columns(table: Table, roles: tuple[Role, ...], coordinates: Points) -> Table:
    """Return the table with its coordinate columns as views of `coordinates`, to avoid a second copy."""
    axes = iter(coordinates.T)
    columns = tuple(
        replace(column, numbers=next(axes)) if role is Role.COORDINATE else column
        for column, role in zip(table.columns, roles, strict=True)
    )
    return replace(table, columns=columns)


def _view_as_records(points: Points) -> NDArray[np.void]:
    """View each row as one item, which numpy moves several times faster than a row of numbers."""
    rows = np.ascontiguousarray(points, np.float64)
    return rows.view(np.dtype((np.void, rows.itemsize * rows.shape[1])))[:, 0]


def _get_numeric_columns(table: Table, roles: tuple[Role, ...], role: Role) -> list[Floats]:
    arrays = []
    for column, column_role in zip(table.columns, roles, strict=True):
        if column_role is role:
            if column.numbers is None:
                raise ValueError(
                    column.parse_error or f"The column “{column.name}” holds text, so it cannot be a {role}."
                )
            arrays.append(column.numbers)
    return arrays
