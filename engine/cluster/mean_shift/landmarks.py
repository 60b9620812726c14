"""Labelling points from converged landmarks, in more dimensions than a grid can cover.

A sample of landmarks is iterated to convergence. At each stage, a point takes the mode of its nearest landmark if no
landmark of another mode is nearly as close. Between stages, the remaining points and the landmarks take exact steps.

The landmarks say nothing of a basin that holds none of them, so three local tests protect small clusters:

- The gradient at a point gives the minimum mass of an unseen cluster there. Points are audited, which means iterated,
  at a rate that hits a group of that mass several times. Where the mass is only a few points, all of them iterate.
- After the first stage, a point must be close to the landmarks, or have taken the same step as the nearest one.
- A point that contradicts the landmarks is a counterexample. The points near it lose their label and iterate.
"""

from dataclasses import dataclass

import numpy as np

from modescope.engine.cluster.mean_shift.iteration import UNASSIGNED
from modescope.engine.cluster.mean_shift.landmark_index import (
    LandmarkIndex,
    LandmarkNeighbours,
    assign_slots,
    build_landmark_index,
    query_landmarks,
)
from modescope.engine.cluster.mean_shift.mode_seeker import ModeSeeker
from modescope.engine.cluster.mean_shift.modes import find_unambiguous_fixed_points, group_fixed_points
from modescope.engine.cluster.mean_shift.unseen_mass import MinimumMassEstimator, get_sample_weights
from modescope.engine.core.labels import count_by_label, map_labels
from modescope.engine.core.parallel import map_chunks
from modescope.engine.core.row_sampling import hash_rows, select_lowest_hashes
from modescope.engine.core.streams import run_to_completion
from modescope.engine.core.types import Floats, Indices, Int32Indices, MappedPoints, Mask, Points
from modescope.engine.density.kernel_sum import ExactKernelSum
from modescope.engine.method import Snapshot, Stream
from modescope.engine.spatial.kdtree import build_kdtree

_LANDMARK_COUNT = 800
# The iterations before each stage.
_STAGE_ITERATIONS = (0, 1, 1, 2, 4, 8, 16)
# The distance ratio that is required exceeds that of every misclassified landmark by this factor.
_RATIO_MARGIN = 1.15
# The expected number of audited points in an unseen cluster of the minimum mass: it is missed with probability e^−8.
_AUDITS_PER_CLUSTER = 8.0
# In Gaussian bandwidths. The density has no finer detail, so a mode this close would have captured a landmark.
_CLOSE_DISTANCE = 0.5
# A step counts as the landmark's if its projection on that one is at least this fraction of it.
_MIN_STEP_PROJECTION = 0.7
# Fewer landmarks than this do not outline a basin, so its members are counterexamples.
_MIN_LANDMARKS_PER_MODE = 8
# A point whose step is shorter has converged, and gains nothing from another stage.
_MIN_STEP_LENGTH = 1e-4
# The coordinates that one chunk of queries may read: a few milliseconds at most.
_CHUNK_WORK = 1 << 25

type Queries = Points | MappedPoints


@dataclass(frozen=True, eq=False)
class _Stage:
    positions: Points
    shifts: Points
    """The landmarks' last step, or at the first stage their next one."""
    index: LandmarkIndex
    max_distance: float
    """A landmark of another mode is assumed at this distance, so points far from every landmark are not classified."""
    min_ratio: float


@dataclass(frozen=True, eq=False)
class _Decisions:
    """The rows that one stage classified, so that a later counterexample can revoke them."""

    rows: Indices
    positions: Queries
    radii: Floats
    """A counterexample within this distance of a position revokes its row. Zero for a row that is not classified."""


class LandmarkClassifier:
    """`fit` prepares the stages and counterexamples that its points need, and `predict` uses just those."""

    def __init__(self, seeker: ModeSeeker, points: MappedPoints, weights: Floats | None) -> None:
        self._kernel = kernel = seeker.kernel_sum.kernel
        self._points, self._weights, self._hashes = points, weights, hash_rows(points.source)
        rows = select_lowest_hashes(self._hashes, _LANDMARK_COUNT)
        # Consecutive trajectories end early at the fixed points that their neighbours have found.
        order, self._slots = assign_slots(points[rows])
        self._rows = rows[order]
        positions = points[self._rows]
        self._fixed_points = seeker.iterate_seeds(positions)
        self._labels = map_labels(self._fixed_points, group_fixed_points(seeker.fixed_points, kernel)[0]).astype(
            np.float64
        )
        self._assignments = self._fixed_points.copy()
        if kernel.is_flat:
            # The last entry is for the landmarks that did not converge.
            is_unambiguous = np.append(find_unambiguous_fixed_points(seeker.fixed_points, kernel), True)
            self._assignments[~is_unambiguous[self._assignments]] = UNASSIGNED
        shifts = seeker.kernel_sum.evaluate_with_shift(positions)[1]
        self._stages = [self._build_stage(positions, shifts, get_sample_weights(weights, self._rows, len(points)))]
        self._step_lengths = np.linalg.norm(shifts, axis=1)
        self._mass_estimator = MinimumMassEstimator(kernel, points, weights, self._hashes, _LANDMARK_COUNT)
        self._sufficient_mass = _AUDITS_PER_CLUSTER * (1.0 if weights is None else float(weights.mean()))
        self._counterexamples: ExactKernelSum | None = None

    def fit(self, seeker: ModeSeeker) -> Stream[Int32Indices]:
        """Return the index of each point's fixed point in `seeker.fixed_points`."""
        predictions, radii, min_masses = self._classify_starts(self._points)
        # The hashes are uniform over int64, and independent of the order of the rows.
        thresholds = (self._hashes / 2**64 + 0.5) * min_masses
        radii[thresholds < _AUDITS_PER_CLUSTER * (1.0 if self._weights is None else self._weights)] = 0
        assignments = np.where(radii > 0, predictions, np.int32(UNASSIGNED))
        assignments[self._rows], radii[self._rows] = self._fixed_points, 0
        decisions = [_Decisions(np.arange(len(radii)), self._points, radii)]
        counterexamples, is_counterexample = np.zeros((0, self._points.shape[1])), np.zeros(len(radii), dtype=np.bool_)
        rows = np.flatnonzero(assignments == UNASSIGNED)
        while len(rows):
            may_add_stages = self._counterexamples is None
            assignments[rows] = yield from self._iterate_through_stages(
                seeker, self._points[rows], rows, decisions, may_add_stages
            )
            is_contradiction, is_rare = self._find_contradictions(seeker, assignments, predictions)
            if not len(new_rows := np.flatnonzero(is_contradiction & ~is_counterexample)):
                break
            is_counterexample[new_rows] = True
            # Later stages see points that have moved toward their mode, so a rare mode is a counterexample too.
            rare_modes = seeker.fixed_points.positions[np.unique(assignments[new_rows[is_rare[new_rows]]])]
            new = np.concatenate([self._points[new_rows], rare_modes])
            counterexamples = np.concatenate([counterexamples, new])
            self._counterexamples, latest = ExactKernelSum(counterexamples, None), ExactKernelSum(new, None)
            rows = np.concatenate([_revoke_decisions(decided, latest) for decided in decisions])
        return assignments

    def predict(self, seeker: ModeSeeker, queries: Points) -> Int32Indices:
        """Return the index of each query's fixed point in `seeker.fixed_points`."""
        assignments = self._classify_starts(queries)[0]
        rows = np.flatnonzero(assignments == UNASSIGNED)
        assignments[rows] = run_to_completion(
            self._iterate_through_stages(seeker, queries[rows], rows, [], may_add_stages=False)
        )
        return assignments

    def _classify_starts(self, queries: Queries) -> tuple[Int32Indices, Floats, Floats]:
        """Return each query's fixed point or UNASSIGNED, its radius as in `_Decisions`, and the minimum unseen mass."""
        count, stage = len(queries), self._stages[0]
        assignments, radii, masses = np.empty(count, dtype=np.int32), np.empty(count), np.zeros(count)

        def classify_chunk(start: int, stop: int) -> None:
            positions, chunk = queries[start:stop], slice(start, stop)
            found, is_unambiguous = self._test_ratio(stage, positions)
            masses[chunk][is_unambiguous] = self._mass_estimator.estimate_masses(
                positions[is_unambiguous],
                found.kernel_sums[is_unambiguous],
                self._step_lengths[found.nearest[is_unambiguous]],
                self._sufficient_mass,
            )
            assignments[chunk], radii[chunk] = self._assign_unambiguous(
                positions, found, masses[chunk] > self._sufficient_mass
            )

        map_chunks(classify_chunk, count, _CHUNK_WORK // 4 // stage.index.columns.size)
        return assignments, radii, masses

    def _classify_iterates(self, stage: _Stage, iterates: Points, shifts: Points) -> tuple[Int32Indices, Floats]:
        """Like `_classify_starts`, for iterates whose last steps were `shifts`."""
        assignments, radii = np.empty(len(iterates), dtype=np.int32), np.empty(len(iterates))
        # The flat kernel's fixed points within one of its own bandwidths are one mode.
        unit = 1.0 if self._kernel.is_flat else 1 / self._kernel.compute_canonical_scale(iterates.shape[1])

        def classify_chunk(start: int, stop: int) -> None:
            chunk = slice(start, stop)
            found, is_unambiguous = self._test_ratio(stage, iterates[chunk])
            expected = stage.shifts[found.nearest]
            is_parallel = np.vecdot(shifts[chunk], expected) > _MIN_STEP_PROJECTION * np.vecdot(expected, expected)
            is_unambiguous &= is_parallel | (found.radii <= _CLOSE_DISTANCE * unit)
            assignments[chunk], radii[chunk] = self._assign_unambiguous(iterates[chunk], found, is_unambiguous)

        map_chunks(classify_chunk, len(iterates), _CHUNK_WORK // 4 // stage.index.columns.size)
        return assignments, radii

    def _test_ratio(self, stage: _Stage, queries: Points) -> tuple[LandmarkNeighbours, Mask]:
        found = query_landmarks(stage.index, self._kernel.coefficients, queries, stage.max_distance)
        is_unambiguous = found.radii * stage.min_ratio < np.minimum(found.other_mode_distances, stage.max_distance)
        return found, is_unambiguous & (self._assignments[found.nearest] != UNASSIGNED)

    def _assign_unambiguous(
        self, queries: Points, found: LandmarkNeighbours, is_unambiguous: Mask
    ) -> tuple[Int32Indices, Floats]:
        # The radius is never 0, so that a counterexample revokes even a point that coincides with the landmarks.
        radii = np.where(is_unambiguous, found.radii + _MIN_STEP_LENGTH, 0)
        if self._counterexamples is not None:
            radii[_has_neighbour_within(self._counterexamples, queries, radii)] = 0
        return np.where(radii > 0, self._assignments[found.nearest], np.int32(UNASSIGNED)), radii

    def _iterate_through_stages(
        self, seeker: ModeSeeker, iterates: Points, rows: Indices, decisions: list[_Decisions], may_add_stages: bool
    ) -> Stream[Int32Indices]:
        """Take the `iterates` of these rows through the later stages, in place, and the rest to convergence."""
        assignments, active = np.full(len(rows), UNASSIGNED, dtype=np.int32), np.arange(len(rows))
        for stage_index, iteration_count in enumerate(_STAGE_ITERATIONS[1:], 1):
            is_within_limit = sum(_STAGE_ITERATIONS[: stage_index + 1]) <= seeker.criteria.max_iter
            # A stage costs each landmark as many steps as it does a point, so it needs enough points to offset that.
            if may_add_stages and len(active) > _LANDMARK_COUNT // 2 and is_within_limit:
                self._stages.append(self._advance_landmarks(seeker, iteration_count))
            if stage_index == len(self._stages) or not len(active):
                break
            for _ in range(iteration_count):
                shifts = _compute_shifts(seeker, iterates[active])
                iterates[active] += shifts
                is_moving = np.linalg.norm(shifts, axis=1) > _MIN_STEP_LENGTH
                active, shifts = active[is_moving], shifts[is_moving]
            assignments[active], radii = self._classify_iterates(self._stages[stage_index], iterates[active], shifts)
            decided, active = active[radii > 0], active[radii == 0]
            decisions.append(_Decisions(rows[decided], iterates[decided], radii[radii > 0]))
            yield Snapshot(progress=0.0)
        remaining = assignments == UNASSIGNED
        assignments[remaining] = yield from seeker.find_fixed_points(iterates[remaining])
        return assignments

    def _advance_landmarks(self, seeker: ModeSeeker, iteration_count: int) -> _Stage:
        positions, shifts = self._stages[-1].positions, self._stages[-1].shifts
        for _ in range(iteration_count):
            if positions is not self._stages[0].positions:
                shifts = seeker.kernel_sum.evaluate_with_shift(positions)[1]
            positions = positions + shifts
        return self._build_stage(positions, shifts, None)

    def _build_stage(self, positions: Points, shifts: Points, weights: Floats | None) -> _Stage:
        """Calibrate the ratio test by leave-one-out classification of the landmarks."""
        index = build_landmark_index(positions, self._labels, self._slots, weights)
        nearest, radii, others, _ = query_landmarks(index, self._kernel.coefficients, positions, np.inf, self._slots)
        is_correct = self._labels[nearest] == self._labels
        max_distance = _RATIO_MARGIN * radii[is_correct & (radii < others)].max(initial=0) + _MIN_STEP_LENGTH
        error_ratios = np.minimum(others, max_distance)[~is_correct] / np.maximum(radii[~is_correct], 1e-300)
        return _Stage(positions, shifts, index, max_distance, _RATIO_MARGIN * error_ratios.max(initial=1))

    def _find_contradictions(
        self, seeker: ModeSeeker, assignments: Int32Indices, predictions: Int32Indices
    ) -> tuple[Mask, Mask]:
        """Return the points that contradict the landmarks, and those of them whose cluster has too few landmarks."""
        modes = group_fixed_points(seeker.fixed_points, self._kernel)[0]
        labels = map_labels(assignments, modes)
        is_rare_mode = count_by_label(map_labels(self._fixed_points, modes), None, len(modes)) < _MIN_LANDMARKS_PER_MODE
        # A point that is a mode by itself is far from all others, and so from any that passes the other tests.
        is_rare_mode &= count_by_label(labels, None, len(modes)) > 1
        is_rare = np.append(is_rare_mode, False)[labels]
        return is_rare | ((predictions != UNASSIGNED) & (map_labels(predictions, modes) != labels)), is_rare


def _revoke_decisions(decided: _Decisions, counterexamples: ExactKernelSum) -> Indices:
    """Return the classified rows that are near a counterexample, and set their radii to 0."""

    def test_chunk(start: int, stop: int) -> Indices:
        is_near = _has_neighbour_within(counterexamples, decided.positions[start:stop], decided.radii[start:stop])
        return start + np.flatnonzero(is_near)

    chunk_size = _CHUNK_WORK // max(counterexamples.work_per_query, _LANDMARK_COUNT * decided.positions.shape[1])
    revoked: Indices = np.concatenate([np.zeros(0, np.int64), *map_chunks(test_chunk, len(decided.rows), chunk_size)])
    decided.radii[revoked] = 0
    return decided.rows[revoked]


def _has_neighbour_within(points: ExactKernelSum, queries: Points, radii: Floats) -> Mask:
    return points.find_nearest(queries, max_distance=radii[:, None])[0][:, 0] >= 0


def _compute_shifts(seeker: ModeSeeker, positions: Points) -> Points:
    """Neighbours are evaluated consecutively, since they read the same points, which are then in the CPU cache."""
    order, shifts = build_kdtree(positions, None).rows, np.empty_like(positions)
    shifts[order] = seeker.kernel_sum.evaluate_with_shift(positions[order])[1]
    return shifts
