"""The merge tree by brute force, from the density and the basin of every node of a grid."""

import itertools

import numpy as np
from reference.kernel_sum import compute_kernel_sums, compute_squared_distances
from reference.mean_shift import find_fixed_points


def make_grid(points, spacing):
    """Return nodes of shape (…, n_features) that cover the points."""
    axes = [np.arange(column.min() - 0.5, column.max() + 0.5, spacing) for column in points.T]
    return np.stack(np.meshgrid(*axes, indexing="ij"), axis=-1)


def find_grid_saddles(points, kernel, modes, grid):
    """Return the highest density on the boundary of each pair of adjacent basins, with a bandwidth of 1."""
    nodes = grid.reshape(-1, points.shape[1])
    distances = compute_squared_distances(find_fixed_points(points, None, kernel, nodes, steps=3000), modes)
    basins = np.where(distances.min(axis=1) < 1e-3, distances.argmin(axis=1), -1)
    indices, saddles = np.arange(len(nodes)).reshape(grid.shape[:-1]), {}
    for axis in range(indices.ndim):
        first, second = np.delete(indices, -1, axis).ravel(), np.delete(indices, 0, axis).ravel()
        crosses = (basins[first] != basins[second]) & (basins[first] >= 0) & (basins[second] >= 0)
        first, second = first[crosses], second[crosses]
        densities = compute_kernel_sums(points, None, kernel, (nodes[first] + nodes[second]) / 2)
        for a, b, density in zip(basins[first].tolist(), basins[second].tolist(), densities, strict=True):
            saddles[frozenset((a, b))] = max(saddles.get(frozenset((a, b)), 0), density)
    return saddles


def compute_merge_levels(saddles, peaks):
    """Return the level at which each mode's group of basins meets a higher peak, or 0."""
    groups, levels = list(range(len(peaks))), np.zeros(len(peaks))
    for pair in sorted(saddles, key=saddles.get, reverse=True):
        lower, higher = sorted((groups[mode] for mode in pair), key=lambda root: peaks[root])
        if lower != higher:
            levels[lower] = saddles[pair]
            groups = [higher if root == lower else root for root in groups]
    return levels


def is_connected(members, saddles):
    """Return whether a set of basins is connected by shared boundaries."""
    reached = {min(members)}
    while added := {b for a, b in itertools.product(reached, members - reached) if frozenset((a, b)) in saddles}:
        reached |= added
    return reached == members
