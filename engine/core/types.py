"""The engine's array type aliases, and lightweight views of point arrays."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

type Floats = NDArray[np.float64]
type Points = NDArray[np.float64]
"""Shape (n, d), C-contiguous and finite."""
type Indices = NDArray[np.int64]
type Labels = NDArray[np.int32]
"""Clusters are numbered from 0 by descending size. NOISE marks a point in no cluster."""
type Mask = NDArray[np.bool_]

NOISE = -1


@dataclass(frozen=True, eq=False)
class MappedPoints:
    """Points computed lazily from `source` by `mapping`, so that they are never all in memory."""

    source: Points
    mapping: Callable[[Points], Points]

    @property
    def shape(self) -> tuple[int, ...]:
        return self.source.shape

    def __len__(self) -> int:
        return len(self.source)

    def __getitem__(self, rows: slice | Indices | Mask) -> Points:
        return self.mapping(self.source[rows])


def subsample_strided(array: Floats, count: int) -> Floats:
    """Return about `count` evenly spaced rows, without copying."""
    return array[:: max(len(array) // count, 1)]


type Int32Indices = NDArray[np.int32]
