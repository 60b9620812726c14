"""Search for reference partitions: sets of modes that are significant and persist across values of σ."""

from collections.abc import Generator, Iterator
from dataclasses import dataclass, replace
from functools import cache

import numpy as np

from modescope.engine.core.types import Floats, Labels, Points
from modescope.engine.data.transform import compute_principal_axes
from modescope.engine.tuning.metrics import SparseContingencyTable
from modescope.engine.tuning.mode_significance import ModeSignificance, Observations
from modescope.engine.tuning.scales import (
    MAX_CATEGORIES,
    compute_extent,
    compute_log_pair_density,
    compute_spacing,
    estimate_quantisation_step,
    remove_distant_outliers,
    sample_neighbour_distances,
)

_SIGMA_STEP_RATIO = np.sqrt(2)
# Each noise dimension blurs the modes, so data above 3 dimensions is projected on these principal component counts.
_MAX_UNPROJECTED_DIMENSIONS, _COMPONENT_COUNTS = 3, (2, 3, 8)
# Distances are larger in the full space than in a projection, where points stay singletons below this many spacings.
_MIN_PROJECTED_SIGMA_IN_SPACINGS = 1.7
# An axis or a σ below this fraction of the largest resolves only rounding error.
_MIN_RELATIVE_SCALE = 1e-11
# The min. ratio of the significance of the retained modes to that of the most significant rejected mode.
_MIN_SIGNIFICANCE_RATIO = 2.0
# Each retained mode makes a further one more probable: the threshold decays as their count to this power.
_THRESHOLD_DECAY_EXPONENT = 0.12
# A lower bound on the threshold, so less significant modes are skipped.
_MIN_SIGNIFICANCE_THRESHOLD = 0.4
# Mode seeking is slow on noise. Above this mode count, a σ is evaluated only if the pair density rises by this ratio.
_HIGH_MODE_COUNT, _MIN_PAIR_DENSITY_RATIO = 60, 1.05
# Below this many points per basin, a smaller σ resolves only individual points.
_MIN_POINTS_PER_BASIN = 12
# The max. σ, in extents, for detecting a small cluster far from the others.
_MAX_SIGMA_IN_EXTENTS = 4
# If the requested cluster count is not reached at the point spacing, σ decreases by this many further steps.
_EXTRA_SIGMA_STEPS = 4
_MAX_CANDIDATES = 12
# Partitions whose squared ARI reaches this value are the same partition at different σ.
_MIN_EQUIVALENT_AGREEMENT = 0.9
# A few unique points with at least this median multiplicity are categories.
_MIN_CATEGORY_REPEATS = 5


@dataclass(frozen=True, eq=False)
class ReferencePartition:
    labels: Labels
    cluster_count: int
    sigma: float
    """The Gaussian bandwidth at which the partition was found."""
    evidence: float = 0.0


def find_reference_partitions(
    points: Points, weights: Floats, count: int | None
) -> Generator[float, None, list[ReferencePartition]]:
    """Yield the progress, and return the best partition for each cluster count, in descending order of score.

    `points` must be unique. If `count` is given, only partitions with that many clusters are considered.
    If none is found, the result is a single cluster.
    """
    single_cluster = ReferencePartition(np.zeros(len(points), dtype=np.int32), 1, compute_extent(points) / 2)
    if len(points) == 1 or count == 1:
        return [single_cluster]
    neighbour_distances = sample_neighbour_distances(points)
    are_categories = count is None and len(points) <= MAX_CATEGORIES and np.median(weights) >= _MIN_CATEGORY_REPEATS
    if are_categories or len(points) <= (count or 0):
        return [
            ReferencePartition(
                np.arange(len(points), dtype=np.int32), len(points), float(neighbour_distances.min()) / 4
            )
        ]

    # On a lattice, the weights are counts with Poisson variance. Otherwise the positions are random.
    on_lattice = np.isclose(np.median(neighbour_distances), neighbour_distances.min(), rtol=1e-3, atol=0)
    variances = weights * (weights.min() if on_lattice else weights)
    # Below half the quantisation step of a column, each of its values forms a density ridge.
    projections, resolution, partitions = _compute_projections(points), estimate_quantisation_step(points) / 2, []
    min_projected_sigma = _MIN_PROJECTED_SIGMA_IN_SPACINGS * float(
        np.median(neighbour_distances) / np.sqrt(points.shape[1])
    )
    for index, projection in enumerate(projections):
        is_projected = projection.shape != points.shape
        for progress, partition in _scan_bandwidths(Observations(projection, weights, variances), resolution, count):
            if partition:
                partitions.append(
                    replace(partition, sigma=max(partition.sigma, min_projected_sigma)) if is_projected else partition
                )
            yield (index + progress) / len(projections)
    return _rank_partitions(partitions, weights) or [single_cluster]


def _compute_projections(points: Points) -> list[Points]:
    """Return projections on the leading principal components, which are computed without distant outliers."""
    inliers = remove_distant_outliers(points)
    axes = compute_principal_axes(inliers)
    stds = (inliers @ axes).std(axis=0)
    rank = int(np.count_nonzero(stds >= _MIN_RELATIVE_SCALE * stds[0]))
    # A projection can create spurious modes, so it is used only where the full space is too sparse.
    sizes = [rank] if rank <= _MAX_UNPROJECTED_DIMENSIONS else sorted({min(size, rank) for size in _COMPONENT_COUNTS})
    centred = points - np.median(points, axis=0)
    return [centred if size == points.shape[1] else centred @ axes[:, :size] for size in sizes]


def _scan_bandwidths(
    observations: Observations, resolution: float, count: int | None
) -> Iterator[tuple[float, ReferencePartition | None]]:
    """Yield the progress and the significant partition, or None, for each σ in descending order."""
    extent = compute_extent(observations.points)
    max_sigma = np.clip(np.linalg.norm(observations.points, axis=1).max() / 3, extent, _MAX_SIGMA_IN_EXTENTS * extent)
    min_sigma = max(compute_spacing(observations.points), resolution, _MIN_RELATIVE_SCALE * max_sigma)
    step_count = max(int(np.log(max_sigma / min_sigma) / np.log(_SIGMA_STEP_RATIO)), 1)
    get_log_pair_density = cache(
        lambda step: compute_log_pair_density(
            observations.points, observations.weights, min_sigma * _SIGMA_STEP_RATIO ** (step_count - step)
        )
    )
    mode_count, basin_count, cluster_count = 0, 0.0, 0
    for step in range(1, step_count + 1 + (_EXTRA_SIGMA_STEPS if count else 0)):
        if cluster_count or not count:
            if step > step_count or basin_count > max(
                len(observations.points) / _MIN_POINTS_PER_BASIN, _HIGH_MODE_COUNT
            ):
                return
            if mode_count > _HIGH_MODE_COUNT and get_log_pair_density(step) - get_log_pair_density(step - 1) < np.log(
                _MIN_PAIR_DENSITY_RATIO
            ):
                continue
        modes = ModeSignificance(observations, min_sigma * _SIGMA_STEP_RATIO ** (step_count - step))
        # The highest mode is not tested. A trailing 0 is the sentinel for no further mode.
        significances = np.append(np.sort(modes.significance)[-2::-1], 0.0)
        partition = (
            _select_partition_by_count(modes, significances, count)
            if count
            else _select_partition_by_evidence(modes, significances)
        )
        yield min(step / step_count, 1), partition
        mode_count, basin_count = len(modes), modes.effective_basin_count
        previous_count, cluster_count = cluster_count, partition.cluster_count if partition else 0
        # Once a high cluster count stops increasing, a smaller σ adds only noise.
        if not count and _HIGH_MODE_COUNT < cluster_count <= previous_count:
            return


def _select_partition_by_evidence(modes: ModeSignificance, significances: Floats) -> ReferencePartition | None:
    """Select the mode count that maximises the evidence. Each mode above the threshold contributes up to 1."""
    retained_counts = np.arange(1, 1 + np.count_nonzero(significances > _MIN_SIGNIFICANCE_THRESHOLD))
    thresholds = np.maximum(
        retained_counts**-_THRESHOLD_DECAY_EXPONENT, _MIN_SIGNIFICANCE_RATIO * significances[retained_counts]
    )
    evidence = retained_counts - thresholds**3 * np.cumsum(significances[retained_counts - 1] ** -3.0)
    if evidence.max(initial=0) <= 0:
        return None
    count = 1 + int(retained_counts[evidence.argmax()])
    return ReferencePartition(modes.label_points(count), count, modes.sigma, float(evidence.max()))


def _select_partition_by_count(modes: ModeSignificance, significances: Floats, count: int) -> ReferencePartition | None:
    """Select `count` modes. The evidence is the squared ratio of the lowest significance to the threshold."""
    if len(significances) < count:
        return None
    threshold = max(1.0, _MIN_SIGNIFICANCE_RATIO * significances[count - 1])
    return ReferencePartition(
        modes.label_points(count), count, modes.sigma, float(significances[count - 2] / threshold) ** 2
    )


def _rank_partitions(partitions: list[ReferencePartition], weights: Floats) -> list[ReferencePartition]:
    """Rank the partitions by their evidence, weighted by their agreement with the other candidates."""
    candidates = sorted(partitions, key=lambda partition: -partition.evidence)[:_MAX_CANDIDATES]
    agreement = np.eye(len(candidates))
    for i, j in zip(*np.triu_indices(len(candidates), 1), strict=True):
        similarity = SparseContingencyTable.from_labels(
            candidates[i].labels, candidates[j].labels, weights
        ).adjusted_rand_index
        agreement[i, j] = agreement[j, i] = max(similarity, 0) ** 2
    scores = np.array([partition.evidence for partition in candidates]) * agreement.sum(axis=1)
    best: dict[int, ReferencePartition] = {}
    for index in np.argsort(-scores, kind="stable"):
        equivalent_sigmas = [
            other.sigma
            for other, similarity in zip(candidates, agreement[index], strict=True)
            if similarity >= _MIN_EQUIVALENT_AGREEMENT
        ]
        partition = candidates[index]
        best.setdefault(
            partition.cluster_count, replace(partition, sigma=float(np.sqrt(partition.sigma * max(equivalent_sigmas))))
        )
    return list(best.values())
