from itertools import pairwise

import numpy as np
import pytest
from reference.kernel_sum import compute_shifts

from modescope.engine.cluster.mean_shift.method import MeanShiftMethod
from modescope.engine.cluster.mean_shift.trajectories import trace_trajectories
from modescope.engine.density.bandwidth import Bandwidth
from modescope.engine.density.kde import KernelDensityEstimate
from modescope.engine.density.kernel_sum import ExactKernelSum
from modescope.engine.method import Cloud

CONVEX_KERNELS = ["gaussian", "epanechnikov", "biweight"]


@pytest.mark.parametrize("kernel", CONVEX_KERNELS)
def test_density_never_decreases_along_a_trajectory(run_mean_shift, generate_points, kernel):
    points = generate_points("blobs", 500, 2)
    result, density = (
        run_mean_shift(points, 1.2, kernel=kernel),
        KernelDensityEstimate(points, None, kernel, Bandwidth(1.2)),
    )
    for row in range(20):
        probe = result.probe_point(points[row])
        assert probe.densities == pytest.approx(density.compute_density(probe.trajectory))
        assert (np.diff(probe.densities) > -1e-12).all()
        assert probe.label == result.labels[row]


@pytest.mark.parametrize("kernel", [*CONVEX_KERNELS, "nonconvex"])
def test_sampled_and_computed_trajectories_are_exact_iterates(run_mean_shift, generate_points, kernel):
    points = generate_points("blobs", 3000, 2)
    result = run_mean_shift(points, 1, kernel=kernel, trajectory_count=30)
    iterates, trajectory = result.trajectories.iterates, result.model.compute_trajectory(points[0])
    assert (iterates[0] == points[result.trajectories.rows]).all()
    assert (trajectory[0] == points[0]).all()
    for before, after in pairwise(iterates[:6]):
        assert after - before == pytest.approx(compute_shifts(points, None, kernel, before), abs=3e-4)
    assert np.diff(trajectory, axis=0) == pytest.approx(compute_shifts(points, None, kernel, trajectory[:-1]), abs=1e-9)


def test_the_flat_kernel_stops_exactly(run_mean_shift):
    probe = run_mean_shift([0, 1, 2, 2.25], 1.5, kernel="epanechnikov").probe_point(np.zeros(1))
    assert probe.trajectory.ravel().tolist() == pytest.approx([0, 0.5, 1, 1.3125])
    assert probe.summary == "Stopped exactly after 3 steps"


def test_the_nonconvex_kernel_cycles_between_zero_and_one(run_mean_shift):
    result = run_mean_shift([0, 1], 1, kernel="nonconvex")
    probe = result.probe_point(np.zeros(1))
    assert (result.labels.tolist(), result.unconverged_rows.tolist(), len(result.centres)) == ([-1, -1], [0, 1], 0)
    assert (probe.summary, probe.label) == ("Cycling with period 2", -1)
    assert probe.trajectory[:4].ravel().tolist() == [0, 1, 0, 1]


@pytest.mark.parametrize("kernel", CONVEX_KERNELS)
def test_a_distant_query_does_not_move(run_mean_shift, kernel):
    probe = run_mean_shift([0, 0.5], 1, kernel=kernel).probe_point(np.array([100.0]))
    assert (probe.summary, probe.label, probe.trajectory.tolist(), probe.densities.tolist()) == (
        "No point in reach",
        -1,
        [[100]],
        [0],
    )


@pytest.mark.parametrize(("count", "dimensions"), [(200, 2), (5000, 2), (2500, 4)])
def test_points_that_exceed_max_iter_are_counted(run_mean_shift, count, dimensions):
    points = np.random.default_rng(0).normal(size=(count, dimensions))
    result = run_mean_shift(points, 0.7, max_iter=2)
    assert len(result.unconverged_rows) > count / 2
    assert (result.unconverged_rows == np.flatnonzero(result.labels < 0)).all()
    assert result.probe_point(np.full(dimensions, 2.0)).summary == "Hit the limit of 2 steps"
    assert run_mean_shift(points, 0.7).probe_point(points[0]).summary.startswith("Converged after")


def test_a_fit_streams_growing_trajectories_before_it_labels(generate_points):
    points = generate_points("blobs", 5000, 2)
    snapshots = list(MeanShiftMethod(sigma=1).fit(Cloud(points, np.arange(5000)), trajectory_count=50))
    lengths = [len(snapshot.trajectories.iterates) for snapshot in snapshots]
    assert lengths == sorted(lengths)
    assert lengths[0] == 2 < lengths[-1]
    assert all(snapshot.density_spec.points is points for snapshot in snapshots)


def test_replay_has_a_snapshot_for_each_step_and_ends_at_the_modes(run_mean_shift, generate_points):
    result = run_mean_shift(generate_points("blobs", 800, 2), 1)
    steps = MeanShiftMethod(sigma=1).build_replay(result.model)
    assert [len(step.trajectories.iterates) for step in steps] == list(range(1, len(steps) + 1))
    rows, ends = steps[-1].trajectories.rows, steps[-1].trajectories.iterates[-1]
    assert len(rows) == 500
    assert ends == pytest.approx(result.centres[result.labels[rows]], abs=0.02)


@pytest.mark.parametrize("steps", [0, 6, 7, 300])
def test_batched_trajectories_equal_unbatched_ones(monkeypatch, steps):
    points = np.random.default_rng(0).normal(size=(50, 2))
    unbatched = trace_trajectories(ExactKernelSum(points, None), points, steps, 1e-4)
    monkeypatch.setattr("modescope.engine.cluster.mean_shift.trajectories._COORDINATES_PER_BATCH", 3 * points.size)
    assert np.array_equal(trace_trajectories(ExactKernelSum(points, None), points, steps, 1e-4), unbatched)
    assert len(unbatched) == steps + 1 if steps < 300 else 8 < len(unbatched) < 300
