"""Assigns palette indices to clusters, so that a cluster keeps its colour from one result to the next."""

import hashlib
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from modescope.engine.core.jit import jit
from modescope.engine.core.types import NOISE, Floats, Indices, Labels, Points
from modescope.engine.data.dataset import Dataset
from modescope.engine.method import Clustering
from modescope.engine.scene.theme import PALETTE_SIZE

# Rows sampled to measure the overlap of clusters. Each cluster's first row is added, however small the cluster is.
_SAMPLE_SIZE = 2_000
# Only the largest clusters avoid their neighbours' colours, since the cost is quadratic.
_MAX_SEPARATED_CLUSTERS = 500
# Covers the last twenty or so results, and bounds the cost per frame.
_MAX_RECENT_COLOURS = 100
_UNASSIGNED = -1


@jit
def _summarise_clusters(
    ids: Indices, labels: Labels, sizes: Indices, first_rows: Indices, hashes: NDArray[np.uint64]
) -> None:
    """Fill in each cluster's size, its first row, and a hash of its members' ids."""
    for row in range(len(labels) - 1, -1, -1):
        label = labels[row]
        if label >= 0:
            sizes[label] += 1
            first_rows[label] = row
            # Without the xorshift and the second product, sets of ids with equal sums would collide.
            key = np.uint64(ids[row] + 1) * np.uint64(0x9E3779B97F4A7C15)
            key = (key ^ (key >> np.uint64(32))) * np.uint64(0xBF58476D1CE4E5B9)
            hashes[label] += key ^ (key >> np.uint64(29))


@jit
def _assign_distant_colours(palette_indices: Indices, centres: Points, min_distances: Floats) -> None:
    """Give each unassigned cluster the first unused colour, or else the one whose nearest cluster is farthest."""
    for cluster in range(len(palette_indices)):
        if palette_indices[cluster] >= 0:
            continue
        min_distances[:] = np.inf
        for other in range(len(palette_indices)):
            if palette_indices[other] >= 0:
                squared_distance = 0.0
                for axis in range(centres.shape[1]):
                    squared_distance += (centres[cluster, axis] - centres[other, axis]) ** 2
                min_distances[palette_indices[other]] = min(min_distances[palette_indices[other]], squared_distance)
        palette_indices[cluster] = np.argmax(min_distances)


class ColourPreferences(NamedTuple):
    """Pairs of a label and a palette index, by descending priority. A label may repeat, or be noise."""

    labels: Labels
    palette_indices: Indices


@dataclass(frozen=True, eq=False)
class Colouring:
    ids: Indices
    labels: Labels
    sizes: Indices
    palette_indices: Indices
    """Each cluster's index into the theme's palette."""
    first_ids: Indices
    """Each cluster's lowest id."""
    fingerprint: bytes
    """Equal for equal partitions of the ids, however their clusters are numbered."""
    canonical_order: Indices
    """The labels, in an order that depends only on the partition."""

    @staticmethod
    def from_labels(
        ids: Indices,
        labels: Labels,
        previous: Colouring | None = None,
        centres: Points | None = None,
        preferences: ColourPreferences | None = None,
    ) -> Colouring:
        """Colour each cluster by its overlap with `previous`, else by `preferences`, else unlike its neighbours."""
        cluster_count = int(labels.max(initial=NOISE)) + 1
        sizes, first_rows, hashes = (
            np.zeros(cluster_count, np.int64),
            np.zeros(cluster_count, np.int64),
            np.zeros(cluster_count, np.uint64),
        )
        _summarise_clusters(ids, labels, sizes, first_rows, hashes)
        indices = np.full(cluster_count, _UNASSIGNED)
        if previous is not None and len(previous.palette_indices):
            rows = np.append(first_rows, _sample_rows(len(ids)))
            matched, previous_matched = _match_clusters(labels[rows], previous.get_labels(ids[rows]))
            indices[matched] = previous.palette_indices[previous_matched]
        if cluster_count <= PALETTE_SIZE:
            # The palette suffices, so the smaller of two clusters with one colour is reassigned.
            indices[np.tril(indices[:, None] == indices, -1).any(axis=1)] = _UNASSIGNED
        if preferences is not None:
            _apply_preferences(indices, preferences, allow_repeats=previous is None and cluster_count > PALETTE_SIZE)
        positions = np.arange(cluster_count, dtype=np.float64)[:, None] if centres is None else centres
        largest = slice(_MAX_SEPARATED_CLUSTERS)
        _assign_distant_colours(indices[largest], np.array(positions[largest], order="C"), np.empty(PALETTE_SIZE))
        indices = np.where(indices == _UNASSIGNED, np.arange(cluster_count) % PALETTE_SIZE, indices)
        order = np.argsort(hashes)
        fingerprint = hashlib.blake2b(hashes[order].tobytes(), digest_size=16).digest()
        return Colouring(ids, labels, sizes, indices, ids[first_rows], fingerprint, order)

    @property
    def noise_count(self) -> int:
        """Number of points labelled as noise."""
        return len(self.labels) - int(self.sizes.sum())

    def get_labels(self, ids: Indices) -> Labels:
        """Return the label of each of `ids`, or NOISE for a point added after this colouring was made."""
        return self.labels if ids is self.ids else _look_up_labels(self.ids, self.labels, ids)


def _sample_rows(row_count: int) -> Indices:
    return np.arange(0, row_count, max(row_count // _SAMPLE_SIZE, 1))


def _look_up_labels(ids: Indices, labels: Labels, query_ids: Indices) -> Labels:
    rows = np.searchsorted(ids, query_ids).clip(max=len(ids) - 1)
    return np.where(ids[rows] == query_ids, labels[rows], np.int32(NOISE))


def _match_clusters(labels: Labels, previous_labels: Labels) -> tuple[Indices, Indices]:
    """Pair each previous cluster with the one that it overlaps most. In a conflict, the largest overlap wins."""
    width = int(previous_labels.max(initial=0)) + 1
    keys = (labels.astype(np.int64) * width + previous_labels)[(labels >= 0) & (previous_labels >= 0)]
    pairs, overlaps = np.unique(keys, return_counts=True)
    current, previous = np.divmod(pairs[np.argsort(-overlaps, kind="stable")], width)
    best = np.sort(np.unique(previous, return_index=True)[1])
    best = best[np.unique(current[best], return_index=True)[1]]
    return current[best], previous[best]


def _apply_preferences(palette_indices: Indices, preferences: ColourPreferences, allow_repeats: bool) -> None:
    used = set(np.unique(palette_indices).tolist())
    for label, index in zip(preferences.labels.tolist(), preferences.palette_indices.tolist(), strict=True):
        if label != NOISE and palette_indices[label] == _UNASSIGNED and (allow_repeats or index not in used):
            palette_indices[label] = index
            used.add(index)


@dataclass(frozen=True, eq=False)
class ColourAnchors:
    """One member of each cluster, with its colour. Unlike labels or ids, positions also apply to another file."""

    coordinates: Points
    """In the columns' own units."""
    palette_indices: Indices

    @staticmethod
    def from_colouring(dataset: Dataset, colouring: Colouring, centres: Points) -> ColourAnchors:
        """Choose members near the centres. A centre itself is not guaranteed to be predicted as its own cluster."""
        rows = _sample_rows(len(dataset))
        rows = rows[colouring.labels[rows] != NOISE]
        distances = np.linalg.norm(dataset.cloud.points[rows] - centres[colouring.labels[rows]], axis=1)
        rows = rows[np.argsort(distances)]
        sampled_labels, nearest = np.unique(colouring.labels[rows], return_index=True)
        ids = colouring.first_ids.copy()
        ids[sampled_labels] = dataset.ids[rows[nearest]]
        return ColourAnchors(dataset.get_coordinates(ids), colouring.palette_indices)

    def predict_preferences(self, dataset: Dataset, clustering: Clustering) -> ColourPreferences:
        return ColourPreferences(clustering.predict(dataset.transform.forward(self.coordinates)), self.palette_indices)


class RecentColours(NamedTuple):
    """One id from each cluster of the latest results, newest first, with its colour."""

    ids: Indices
    palette_indices: Indices

    def look_up_preferences(self, ids: Indices, labels: Labels) -> ColourPreferences:
        return ColourPreferences(_look_up_labels(ids, labels, self.ids), self.palette_indices)


class ColourRegistry:
    """Fixes the colours of each partition when it is first registered. Not thread-safe."""

    def __init__(self) -> None:
        self._palette_indices: dict[bytes, NDArray[np.uint8]] = {}
        self.recent_colours = RecentColours(np.zeros(0, np.int64), np.zeros(0, np.int64))
        """Lets a cluster that splits off regain its earlier colour, so that `register_colouring` rarely changes one.

        Immutable, so it can be passed to a worker.
        """

    def register_colouring(self, colouring: Colouring) -> Colouring:
        """Return `colouring` with the colours of its partition: the same object, if it already has them."""
        order, indices = colouring.canonical_order, np.empty_like(colouring.palette_indices)
        indices[order] = self._palette_indices.setdefault(
            colouring.fingerprint, colouring.palette_indices[order].astype(np.uint8)
        )
        if len(indices) <= PALETTE_SIZE:
            older = ~np.isin(self.recent_colours.ids, colouring.first_ids)
            self.recent_colours = RecentColours(
                np.append(colouring.first_ids, self.recent_colours.ids[older])[:_MAX_RECENT_COLOURS],
                np.append(indices, self.recent_colours.palette_indices[older])[:_MAX_RECENT_COLOURS],
            )
        return (
            colouring
            if np.array_equal(indices, colouring.palette_indices)
            else replace(colouring, palette_indices=indices)
        )
