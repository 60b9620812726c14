from collections import Counter

import numpy as np
import pytest
from matplotlib.path import Path as Polygon

from modescope.engine.cluster.analysis import run_analysis
from modescope.engine.cluster.mean_shift.method import MeanShiftMethod
from modescope.engine.cluster.svc.method import SvcMethod
from modescope.engine.core.streams import run_to_completion
from modescope.engine.data.dataset import Dataset
from modescope.engine.data.generators import generate_points
from modescope.engine.data.table import Role, Table
from modescope.engine.density.kde import KernelDensityEstimate
from modescope.engine.scene import contour_tracing
from modescope.engine.scene.contour_tracing import trace_contours
from modescope.engine.scene.state import SceneState
from modescope.engine.scene.view import View

BLOBS = generate_points("blobs", 400, 0.15, 3)
FAR_CENTRES = np.array([[0, 0], [1e4, 3], [-7e5, 2e5], [1e9, -1e9], [6.03, 0.03]])


def fit_scene_state(points, method, view=None, **scaling):
    table = Table.from_points(points, tuple("xyz")[: points.shape[1]])
    dataset = Dataset.from_table(table, (Role.COORDINATE,) * points.shape[1], **scaling)
    result = run_to_completion(run_analysis(method, dataset.cloud))
    return result, SceneState.from_result(dataset, result, view or View())


def assert_closed(lines, max_step):
    for _, line in lines:
        assert line[0].tolist() == line[-1].tolist()
        assert np.linalg.norm(np.diff(line, axis=0), axis=1).max() <= max_step


def count_enclosing(lines, points):
    return sum(Polygon(line - line[0]).contains_points(points - line[0]).astype(int) for line in lines)


@pytest.mark.parametrize("kernel", ["gaussian", "biweight", "epanechnikov", "nonconvex"])
@pytest.mark.parametrize("point_count", [400, 20_000])
def test_density_contours_are_closed_and_lie_at_their_levels(kernel, point_count):
    points = generate_points("blobs", point_count, 0.15, 3)
    method = MeanShiftMethod(sigma=1.2, kernel=kernel, shape=((2.0, 1.0), (1.0, 1.0)), max_iter=20)
    lines = trace_contours(fit_scene_state(points, method)[1])
    density = KernelDensityEstimate(points, None, kernel, method.bandwidth)
    peak = density.compute_density(points[:: point_count // 400].copy()).max()
    levels = sorted({level for level, _ in lines})
    assert levels == pytest.approx(peak * (np.arange(1, 8) / 8) ** 1.7, rel=0.05)
    assert_closed(lines, max_step=0.4)
    for level, line in lines:
        assert density.compute_density(line) == pytest.approx(level, abs=0.005 * peak)


def test_small_distant_clusters_each_get_every_density_level():
    points = np.repeat(FAR_CENTRES, 30, axis=0) + np.tile(np.random.default_rng(0).normal(0, 0.1, (30, 2)), (5, 1))
    lines = trace_contours(fit_scene_state(points, MeanShiftMethod(sigma=0.2))[1])
    assert list(Counter(level for level, _ in lines).values()) == [5] * 7
    assert count_enclosing([line for _, line in lines], FAR_CENTRES).tolist() == [7] * 5
    assert min(len(line) for _, line in lines) > 30
    assert_closed(lines, max_step=0.04)


@pytest.mark.parametrize("spread", [0.003, 0.03, 0.12, 0.17, 0.4])
def test_small_distant_clusters_each_get_one_boundary_through_their_support_vectors(spread):
    points = np.repeat(FAR_CENTRES, 30, axis=0) + np.tile(np.random.default_rng(0).normal(0, spread, (30, 2)), (5, 1))
    result, state = fit_scene_state(points, SvcMethod(sigma=1.0, outlier_share=0.0))
    lines = trace_contours(state)
    boundaries = [line for level, line in lines if level == result.clustering.density_spec.level]
    assert len(boundaries) == 5
    assert count_enclosing(boundaries, FAR_CENTRES).tolist() == [1] * 5
    assert min(map(len, boundaries)) > 30
    support_vectors = points[result.clustering.support_vectors.rows]
    distances = np.linalg.norm(support_vectors[:, None] - np.concatenate(boundaries), axis=2).min(axis=1)
    assert distances.max() < 0.3 * spread
    assert_closed(lines, max_step=0.1)


def test_ring_across_many_tiles_has_one_inner_and_one_outer_contour_per_level():
    angles = np.linspace(0, 2 * np.pi, 30_000, endpoint=False)
    points = 100 * np.column_stack([np.cos(angles), np.sin(angles)])
    lines = trace_contours(fit_scene_state(points, MeanShiftMethod(sigma=1.0, max_iter=1))[1])
    assert list(Counter(level for level, _ in lines).values()) == [2] * 7
    assert max(np.ptp(np.hypot(*line.T)) for _, line in lines) < 0.02
    assert_closed(lines, max_step=0.18)


def test_contours_are_joined_for_random_densities():
    rng = np.random.default_rng(0)
    for trial in range(12):
        points = rng.uniform(0, rng.uniform(5, 40), (rng.integers(1, 3000), 2)).round(trial % 3)
        method = MeanShiftMethod(sigma=1.0, kernel=("gaussian", "epanechnikov")[trial % 2], max_iter=1)
        lines = trace_contours(fit_scene_state(points, method)[1])
        assert len({level for level, _ in lines}) == 7
        assert_closed(lines, max_step=0.18)


@pytest.mark.parametrize("dimensions", [2, 3])
def test_boundary_is_the_sphere_or_its_slice_in_the_axes_units(dimensions):
    points = np.random.default_rng(1).normal(size=(200, dimensions)) * [1e-3, 1e4, 1][:dimensions] + 50
    result, state = fit_scene_state(
        points, SvcMethod(sigma=1.0, outlier_share=0.2), View(axes=(1, 0)), standardise=True
    )
    _, boundary = trace_contours(state)[0]
    sphere = result.model
    assert sphere.compute_squared_distance(state.plane.unproject_positions(boundary)) == pytest.approx(
        sphere.radius**2, abs=2e-4
    )


def test_slice_that_misses_every_point_has_no_contours():
    points = np.random.default_rng(1).normal(size=(50, 3))
    assert (
        trace_contours(fit_scene_state(points, SvcMethod(sigma=1.0, outlier_share=0.2), View(probe=(0, 0, 1e3)))[1])
        == []
    )


def test_too_many_vertices_raise_an_error(monkeypatch):
    monkeypatch.setattr(contour_tracing, "MAX_VERTICES", 100)
    with pytest.raises(ValueError, match="more than 100 vertices"):
        trace_contours(fit_scene_state(BLOBS, MeanShiftMethod(sigma=0.5))[1])
