"""Clustering metrics: agreement between two labellings, and the silhouette."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from modescope.engine.core.types import NOISE, Floats, Indices, Labels, Points

type LabelCodes = NDArray[np.signedinteger[Any]]
"""A small integer for each point, from −1 up."""

# The silhouette is quadratic in the sample, and at this size its standard error is about 0.01.
_MAX_SILHOUETTE_POINTS = 2000


@dataclass(frozen=True, eq=False)
class SparseContingencyTable:
    """The nonzero cells of a contingency table, which avoids quadratic memory for thousands of clusters."""

    row_labels: Indices
    column_labels: Indices
    counts: Floats

    @staticmethod
    def from_labels(first: LabelCodes, second: LabelCodes, weights: Floats | None = None) -> SparseContingencyTable:
        width = int(second.max(initial=NOISE)) - NOISE + 1
        keys = (first.astype(np.int64) - NOISE) * width + (second - NOISE)
        if keys.max(initial=0) <= len(keys):
            totals = np.bincount(keys, weights)
            cells = np.flatnonzero(totals)
            counts = totals[cells]
        else:
            cells, inverse = np.unique(keys, return_inverse=True)
            counts = np.bincount(inverse, weights)
        return SparseContingencyTable(cells // width + NOISE, cells % width + NOISE, counts.astype(np.float64))

    def _compute_marginals(self) -> list[Floats]:
        return [
            np.bincount(side - NOISE, self.counts).astype(np.float64) for side in (self.row_labels, self.column_labels)
        ]

    @property
    def _is_one_to_one(self) -> bool:
        return all(np.count_nonzero(margin) == len(self.counts) for margin in self._compute_marginals())

    @property
    def adjusted_rand_index(self) -> float:
        """The fraction of pairs on which the labellings agree, scaled to 0 for random labels and 1 for equal ones."""
        if self._is_one_to_one:
            return 1.0
        first_pairs, second_pairs = map(_count_pairs, self._compute_marginals())
        expected_pairs = first_pairs * second_pairs / _count_pairs(self.counts.sum(keepdims=True))
        return (_count_pairs(self.counts) - expected_pairs) / ((first_pairs + second_pairs) / 2 - expected_pairs)

    @property
    def normalised_mutual_information(self) -> float:
        """The mutual information over the mean of the two entropies."""
        if self._is_one_to_one:
            return 1.0
        entropy_sum = sum(map(_compute_entropy, self._compute_marginals()))
        return max(0.0, 2 * (entropy_sum - _compute_entropy(self.counts)) / entropy_sum)


def _count_pairs(counts: Floats) -> float:
    return float(counts @ (counts - 1)) / 2


def _compute_entropy(counts: Floats) -> float:
    probabilities = counts[counts > 0] / counts.sum()
    return -float(probabilities @ np.log(probabilities))


@dataclass(frozen=True, eq=False)
class ReferenceComparison:
    """A comparison of clusters with reference classes. Noise counts as one more cluster."""

    ari: float
    nmi: float
    contingency: SparseContingencyTable

    @property
    def classes(self) -> Indices:
        return np.unique(self.contingency.row_labels)

    @property
    def clusters(self) -> Indices:
        return np.unique(self.contingency.column_labels)

    @property
    def confusion_matrix(self) -> Indices:
        """The confusion table: a row for each of `classes`, and a column for each of `clusters`."""
        classes, clusters, contingency = self.classes, self.clusters, self.contingency
        table = np.zeros((len(classes), len(clusters)), dtype=np.int64)
        table[classes.searchsorted(contingency.row_labels), clusters.searchsorted(contingency.column_labels)] = (
            contingency.counts
        )
        return table


def compare_with_reference(classes: LabelCodes, labels: Labels) -> ReferenceComparison:
    """Score `labels` on the points that have a class, which are those with `classes >= 0`."""
    known = classes >= 0
    if not known.any():
        raise ValueError("No point has a reference class.")
    contingency = SparseContingencyTable.from_labels(classes[known], labels[known])
    return ReferenceComparison(contingency.adjusted_rand_index, contingency.normalised_mutual_information, contingency)


def match_clusters(contingency: SparseContingencyTable) -> Indices:
    """Return the cells of a one-to-one matching of classes to clusters that covers the most points.

    Noise, on either side, is never matched. Memory is linear in the number of cells.
    """
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import min_weight_full_bipartite_matching

    cells = np.flatnonzero((contingency.row_labels != NOISE) & (contingency.column_labels != NOISE))
    first, second, counts = contingency.row_labels[cells], contingency.column_labels[cells], contingency.counts[cells]
    # The solver is quadratic, so it gets only what is left after the cells that are provably in an optimal matching.
    is_dominant = counts >= _find_best_alternatives(first, counts) + _find_best_alternatives(second, counts)
    is_unresolved = ~(np.isin(first, first[is_dominant]) | np.isin(second, second[is_dominant]))
    dominant_cells: Indices = cells[is_dominant]
    if not is_unresolved.any():
        return dominant_cells
    sides = (np.unique(side[is_unresolved], return_inverse=True)[1] for side in (first, second))
    rows, columns = sorted(sides, key=lambda side: side.max())
    # Each row gets a dummy column, so that a full matching exists. Adding 1 makes every weight nonzero.
    dummies = np.arange(rows.max() + 1)
    weights = np.append(counts[is_unresolved] + 1, np.ones(len(dummies)))
    graph = coo_array((weights, (np.append(rows, dummies), np.append(columns, columns.max() + 1 + dummies))))
    matched_columns = min_weight_full_bipartite_matching(graph.tocsr(), maximize=True)[1]
    return np.append(dominant_cells, cells[is_unresolved][matched_columns[rows] == columns])


def _find_best_alternatives(groups: Indices, counts: Floats) -> Floats:
    """Return the second largest count in its group for the first largest cell of each group, and inf for the rest."""
    order = np.lexsort((-counts, groups))
    is_first = np.diff(groups[order], prepend=NOISE) != 0
    next_counts = np.where(np.roll(is_first, -1), 0, np.roll(counts[order], -1))
    alternatives = np.empty(len(counts))
    alternatives[order] = np.where(is_first, next_counts, np.inf)
    return alternatives


def find_disagreements(classes: LabelCodes, labels: Labels) -> Indices:
    """Return the rows that have a class, and are noise or outside the cluster that is matched to that class."""
    rows = np.flatnonzero(classes != NOISE)
    classes, labels = classes[rows], labels[rows]
    contingency = SparseContingencyTable.from_labels(classes, labels)
    cells = match_clusters(contingency)
    matched_labels = np.full(int(classes.max(initial=0)) + 1, NOISE)
    matched_labels[contingency.row_labels[cells]] = contingency.column_labels[cells]
    return rows.compress((labels == NOISE) | (matched_labels[classes] != labels))


def compute_silhouette(points: Points, labels: Labels) -> float | None:
    """Return the mean silhouette of a sample of the clustered points, or None where it is not defined."""
    from sklearn.metrics import silhouette_score

    rows = np.flatnonzero(labels != NOISE)
    if len(rows) > _MAX_SILHOUETTE_POINTS:
        rows = np.random.default_rng(0).choice(rows, _MAX_SILHOUETTE_POINTS, replace=False)
    if not 1 < len(np.unique(labels[rows])) < len(rows):
        return None
    # scikit-learn expands the squared distances, which loses every digit far from the origin.
    return float(silhouette_score(points[rows] - np.median(points[rows], axis=0), labels[rows]))
