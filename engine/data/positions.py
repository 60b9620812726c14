"""Detection of the columns that form a spatial position, such as x and y, or longitude and latitude."""

import re
from collections import defaultdict
from collections.abc import Mapping
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from modescope.engine.data.column_names import normalise_name
from modescope.engine.data.table import Column


class CoordinateSystem(IntEnum):
    """In order of preference, for a table that has several positions."""

    CARTESIAN = 0
    GEOGRAPHIC = 1
    PROJECTED = 2
    EQUATORIAL = 3
    INDEXED = 4
    """Numbered components, such as scikit-image's centroid-0 and centroid-1."""


class Axis(NamedTuple):
    system: CoordinateSystem
    qualifier: tuple[str, ...]
    """The other words of the name, which the axes of one position share: ("pickup",) for pickup_latitude."""
    dimension: int


_POSITION_WORD = r"pos|position|coords?|coordinates?|centroid|center|centre|location|loc"
_AXIS_PATTERNS = {
    CoordinateSystem.CARTESIAN: ("x", "y", "z"),
    CoordinateSystem.GEOGRAPHIC: ("g?lon|long|longitude|lng", "g?lat|latitude"),
    CoordinateSystem.PROJECTED: ("eastings?", "northings?"),
    CoordinateSystem.EQUATORIAL: ("ra(j2000|deg)?", "dec?(j2000|deg)|dec|de|declination"),
}
_AXIS_WORD = re.compile(
    "|".join(
        f"(?P<{system.name}_{dimension}>{pattern})"
        for system, patterns in _AXIS_PATTERNS.items()
        for dimension, pattern in enumerate(patterns)
    )
)
_CONCATENATED_AXIS = re.compile(rf"\b(?:(?:{_POSITION_WORD})([xyz])|([xyz])(?:{_POSITION_WORD}))\b")
_INDEXED_AXIS = re.compile(r"(.*\b(?:centroid|coords?|coordinates?)) ?(\d+)")
# Without a position word, x and y may be the components of any vector. These words name an object or a reference frame.
_SPATIAL_QUALIFIER = re.compile(
    r"spot|cell|nucleus|nuclei|particle|object|point|global|local|world|image|stage|map|utm|gps|pixels?|px|microns?"
)
# Components of these quantities are not positions. In vehicle data, lat and long mean lateral and longitudinal.
_NON_SPATIAL_QUALIFIER = re.compile(
    r"vel|velocity|speed|acc|accel|acceleration|g|force|slip|pm|displacement|shift|offset|delta|diff|size|min|max|id"
)
_EMBEDDING_AXIS = re.compile(r"(pc|pca|umap|t ?sne|mds) ?\d+")
# Bounds on longitude and latitude. A minority of the values may exceed them, such as a missing-value sentinel.
_MAX_DEGREES = (360, 90)
# A position that is known for fewer of the rows is an annotation of a table of other measurements.
MIN_POSITION_FRACTION = 0.1
MAX_POSITION_DIMENSIONS = 3


def parse_axis(name: str) -> Axis | None:
    """Return the axis that a column name denotes, such as "X (µm)", "Spot position Y" or "decimalLatitude"."""
    words = _CONCATENATED_AXIS.sub(r"position \1\2", normalise_name(name)).split()
    if any(map(_NON_SPATIAL_QUALIFIER.fullmatch, words)):
        return None
    if indexed := _INDEXED_AXIS.fullmatch(" ".join(words)):
        return Axis(CoordinateSystem.INDEXED, tuple(indexed[1].split()), int(indexed[2]))
    matches = [match for word in words if (match := _AXIS_WORD.fullmatch(word))]
    if len(matches) != 1:
        return None
    system_name, dimension = str(matches[0].lastgroup).split("_")
    system = CoordinateSystem[system_name]
    qualifier = tuple(word for word in words if word != matches[0][0] and not re.fullmatch(_POSITION_WORD, word))
    has_position_word = len(qualifier) < len(words) - 1
    is_spatial = has_position_word or all(map(_SPATIAL_QUALIFIER.fullmatch, qualifier))
    if system is CoordinateSystem.CARTESIAN and not is_spatial:
        return None
    return Axis(system, qualifier, int(dimension))


def is_spatial_axis(name: str) -> bool:
    """Return whether `name` denotes an axis of a position or an embedding, whose axes share one scale."""
    return parse_axis(name) is not None or _EMBEDDING_AXIS.fullmatch(normalise_name(name)) is not None


def find_position_columns(columns: Mapping[int, Column]) -> list[int]:
    """Return the indices of the numeric `columns` that form the preferred position, or an empty list.

    Of several columns for the same axis, the first in `columns` is used.
    """
    groups = defaultdict[tuple[CoordinateSystem, tuple[str, ...]], dict[int, int]](dict)
    for index, column in columns.items():
        if (axis := parse_axis(column.name)) is not None and _is_in_range(column, axis):
            groups[axis.system, axis.qualifier].setdefault(axis.dimension, index)
    candidates = []
    for (system, qualifier), indices in groups.items():
        dimensions = sorted(indices)
        is_complete = dimensions[:2] == [0, 1] or (system is CoordinateSystem.INDEXED and dimensions[:2] == [1, 2])
        if is_complete and len(dimensions) <= MAX_POSITION_DIMENSIONS:
            position = [indices[dimension] for dimension in dimensions]
            fraction = min(_compute_valid_fraction(columns[index]) for index in position[:2])
            if fraction >= MIN_POSITION_FRACTION:
                # Rounded, so that a few gaps do not outweigh the preferred system.
                candidates.append((-round(fraction, 1), system, len(qualifier), position))
    return min(candidates)[-1] if candidates else []


def _is_in_range(column: Column, axis: Axis) -> bool:
    if axis.system not in (CoordinateSystem.GEOGRAPHIC, CoordinateSystem.EQUATORIAL):
        return True
    assert column.numbers is not None
    outside_count = np.count_nonzero(np.abs(column.numbers) > _MAX_DEGREES[axis.dimension])
    return bool(2 * outside_count <= np.count_nonzero(~np.isnan(column.numbers)))


def _compute_valid_fraction(column: Column) -> float:
    assert column.numbers is not None
    return float(np.mean(~np.isnan(column.numbers)))
