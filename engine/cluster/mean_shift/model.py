"""A fitted mean shift: the modes, the basin of each point, and the state needed to label other queries."""

import copy
import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from modescope.engine.cluster.mean_shift.basin_grid import assign_fixed_points
from modescope.engine.cluster.mean_shift.iteration import SADDLE_PERTURBATION, UNCONVERGED
from modescope.engine.cluster.mean_shift.landmarks import LandmarkClassifier
from modescope.engine.cluster.mean_shift.merge_tree import MergeTree, build_merge_tree
from modescope.engine.cluster.mean_shift.mode_seeker import FixedPoints, ModeSeeker
from modescope.engine.cluster.mean_shift.modes import group_fixed_points, match_fixed_points, round_for_tie_break
from modescope.engine.cluster.mean_shift.trajectories import find_cycle, trace_trajectories
from modescope.engine.cluster.mean_shift.whitened_density import WhitenedDensity
from modescope.engine.core.labels import argsort_descending, count_by_label, invert_order, map_labels
from modescope.engine.core.streams import run_to_completion
from modescope.engine.core.types import NOISE, Floats, Indices, Labels, MappedPoints, Points
from modescope.engine.method import Stream, Trajectories

# Up to this many points, every point is iterated to convergence.
_MAX_EXHAUSTIVE_POINTS = 2000
# A cycling trajectory is displayed for this many periods.
_DISPLAYED_CYCLE_COUNT = 4


@dataclass(frozen=True, eq=False)
class BasinPredictor:
    """The fitted state with which a new query gets the mode that it would have had as a fitted point."""

    seeker: ModeSeeker
    classifier: LandmarkClassifier | None
    groups: Labels
    """The group of each of `seeker.fixed_points`."""
    representatives: Indices
    """The index of the fixed point that represents each group."""
    group_modes: Labels
    """The mode of each group, or NOISE if no point converged to it."""

    def predict_basins(self, queries: Points) -> Labels:
        seeker, known = copy.copy(self.seeker), self.seeker.fixed_points
        assignments = (
            self.classifier.predict(seeker, queries)
            if self.classifier
            else run_to_completion(seeker.find_fixed_points(queries))
        )
        new, fixed_points = slice(len(known.kernel_sums), None), seeker.fixed_points
        found = FixedPoints(fixed_points.positions[new], fixed_points.kernel_sums[new], fixed_points.merge_radii[new])
        groups = match_fixed_points(found, known, self.groups, self.representatives, seeker.kernel_sum.kernel)
        return map_labels(assignments, map_labels(np.concatenate([self.groups, groups]), self.group_modes))


@dataclass(frozen=True, eq=False)
class MeanShiftModel:
    """The modes are sorted by basin weight, descending."""

    density: WhitenedDensity
    trajectories: Trajectories | None
    basins: Labels
    """The mode that each point's trajectory reaches, or NOISE."""
    unconverged: Indices
    whitened_modes: Points
    """The modes, whitened."""
    mode_kernel_sums: Floats
    """Σ w k(t) at each mode."""
    basin_weights: Floats
    """The weight of each basin."""
    predictor: BasinPredictor

    @cached_property
    def modes(self) -> Points:
        return self.density.unwhiten(self.whitened_modes)

    @cached_property
    def merge_tree(self) -> MergeTree:
        kernel_sum, points = self.density.kernel_sum, self.density.points
        return build_merge_tree(
            kernel_sum, points, self.basins, self.whitened_modes, self.mode_kernel_sums, self.predictor.predict_basins
        )

    @cached_property
    def prominences(self) -> Floats:
        """(√peak − √saddle) / √(highest peak) for each mode. The root makes sampling noise independent of density."""
        differences: Floats = np.sqrt(self.mode_kernel_sums) - np.sqrt(self.merge_tree.saddles)
        return differences / math.sqrt(self.mode_kernel_sums.max(initial=0) or 1)

    @cached_property
    def point_kernel_sums(self) -> Floats:
        return self.density.kernel_sum.evaluate(self.density.points)

    def find_basins(self, queries: Points) -> Labels:
        """Return the mode that the trajectory from each whitened query reaches, or NOISE."""
        starts, is_in_range = self.density.advance_distant_queries(queries)
        basins = np.full(len(queries), NOISE, dtype=np.int32)
        basins[is_in_range] = self.predictor.predict_basins(starts[is_in_range])
        return basins

    def compute_trajectory(self, query: Floats) -> Points:
        """Return the iterates from a query as rows, the query first."""
        start = np.asarray(query, dtype=np.float64).reshape(1, -1)
        trajectory = self.density.unwhiten(self.trace_whitened_query(self.density.whiten(start))[0])
        trajectory[0] = start[0]
        return trajectory

    def trace_whitened_query(self, start: Points) -> tuple[Points, str]:
        """Return every iterate from a whitened `start` of shape (1, d), and a summary of the termination."""
        kernel_sum, max_iter = self.density.most_accurate_sum, self.density.max_iter
        first, is_in_range = self.density.advance_distant_queries(start)
        if not is_in_range[0] or not (
            kernel_sum.kernel.is_gaussian or any(value[0] for value in kernel_sum.evaluate_with_shift_terms(start)[:2])
        ):
            return start, "No point in reach"
        seeker = ModeSeeker(kernel_sum, start.shape[1], max_iter)
        trajectory = start if (first == start).all() else np.concatenate([start, first])
        trajectory = _extend_trajectory(seeker, trajectory)
        if (
            len(trajectory) <= max_iter + 1
            and not kernel_sum.kernel.is_flat
            and seeker.iterate_seeds(trajectory[-1:])[0] != UNCONVERGED
        ):
            offset = seeker.fixed_points.positions[0] - trajectory[-1]
            if (distance := np.linalg.norm(offset)) > max(SADDLE_PERTURBATION, seeker.fixed_points.merge_radii[0]):
                # The trajectory stopped on a saddle or a minimum.
                trajectory = _extend_trajectory(
                    seeker, np.vstack([trajectory, trajectory[-1] + SADDLE_PERTURBATION * offset / distance])
                )
        if cycle := find_cycle(trajectory):
            return trajectory[: cycle[0] + _DISPLAYED_CYCLE_COUNT * cycle[1] + 1], f"Cycling with period {cycle[1]}"
        if len(trajectory) > max_iter + 1:
            return trajectory[: max_iter + 1], f"Hit the limit of {_format_step_count(max_iter)}"
        status = "Stopped exactly" if kernel_sum.kernel.is_flat else "Converged"
        return trajectory, f"{status} after {_format_step_count(len(trajectory) - 1)}"


def _extend_trajectory(seeker: ModeSeeker, trajectory: Points) -> Points:
    """Extend `trajectory` until it converges or exceeds `max_iter` by one step."""
    continuation = trace_trajectories(
        seeker.kernel_sum,
        trajectory[-1:],
        seeker.criteria.max_iter + 2 - len(trajectory),
        seeker.criteria.step_tolerance,
    )
    return np.concatenate([trajectory, continuation[1:, 0]])


def _format_step_count(count: int) -> str:
    return "1 step" if count == 1 else f"{count:,} steps"


def fit_model(density: WhitenedDensity, trajectories: Trajectories | None) -> Stream[MeanShiftModel]:
    source, weights = density.spec.points, density.weights
    # A point of zero weight is excluded from the fit, and labelled afterwards like any query.
    has_weight = None if weights is None or weights.all() else weights > 0
    if weights is not None and has_weight is not None:
        source, weights = source[has_weight], weights[has_weight]
    seeker, classifier = ModeSeeker(density.kernel_sum, source.shape[1], density.max_iter), None
    if len(source) <= _MAX_EXHAUSTIVE_POINTS or density.uses_basin_grid:
        points = density.points if has_weight is None else density.points[has_weight]
        assignments = yield from (
            seeker.find_fixed_points(points)
            if len(points) <= _MAX_EXHAUSTIVE_POINTS
            else assign_fixed_points(seeker, points)
        )
    else:
        classifier = LandmarkClassifier(seeker, MappedPoints(source, density.whiten), weights)
        assignments = yield from classifier.fit(seeker)

    fixed_points = seeker.fixed_points
    fixed_point_weights = count_by_label(assignments, weights, len(fixed_points.kernel_sums))
    groups, representatives = group_fixed_points(fixed_points, density.kernel, is_reached=fixed_point_weights > 0)
    masses = count_by_label(groups, fixed_point_weights, len(representatives))
    order = argsort_descending(masses, round_for_tie_break(fixed_points.positions[representatives]))[
        : np.count_nonzero(masses)
    ]
    predictor = BasinPredictor(seeker, classifier, groups, representatives, invert_order(order, len(representatives)))
    basins, unconverged = (
        map_labels(assignments, map_labels(groups, predictor.group_modes)),
        np.flatnonzero(assignments == UNCONVERGED),
    )
    mode_indices = representatives[order]
    model = MeanShiftModel(
        density,
        trajectories,
        basins,
        unconverged,
        fixed_points.positions[mode_indices],
        fixed_points.kernel_sums[mode_indices],
        masses[order],
        predictor,
    )
    if has_weight is None:
        return model
    all_basins = np.empty(len(has_weight), dtype=np.int32)
    all_basins[has_weight], all_basins[~has_weight] = basins, model.find_basins(density.points[~has_weight])
    return replace(model, basins=all_basins, unconverged=np.flatnonzero(has_weight)[unconverged])
