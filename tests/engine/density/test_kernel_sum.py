import numpy as np
import pytest
from reference.kernel_sum import compute_kernel_sums, compute_shifts, compute_squared_distances

from modescope.engine.density.grid_evaluation import evaluate_on_grid, evaluate_on_interval
from modescope.engine.density.kernel_sum import ApproximateKernelSum, ExactKernelSum
from modescope.engine.density.kernels import KERNELS
from modescope.engine.density.range_sum import allocate_range_sum_workspace, evaluate_range_sum
from modescope.engine.spatial.kdtree import STOP
from modescope.engine.spatial.prefix_sum_index import build_prefix_sum_index


@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize("dimensions", [1, 2, 3, 4, 11])
def test_the_exact_sum_matches_brute_force(kernel, dimensions):
    rng = np.random.default_rng(dimensions)
    points, weights = rng.standard_t(2, size=(3001, dimensions)) / dimensions, rng.random(3001)
    points[:400], weights[::7] = points[0], 0
    queries = points[::20] + 0.01
    sums, shifts = ExactKernelSum(points, weights, kernel).evaluate_with_shift(queries)
    assert sums == pytest.approx(compute_kernel_sums(points, weights, kernel, queries), rel=1e-7, abs=1e-10)
    is_significant = sums > 1e-100
    assert shifts[is_significant] == pytest.approx(
        compute_shifts(points, weights, kernel, queries)[is_significant], abs=1e-6
    )


def test_a_gaussian_sum_keeps_its_relative_precision_far_from_the_points():
    points, queries = np.random.default_rng(0).normal(size=(500, 2)), np.array([[9.0, 0], [20, 3]])
    assert ExactKernelSum(points, None).evaluate(queries) == pytest.approx(
        compute_kernel_sums(points, None, "gaussian", queries), rel=1e-9, abs=0
    )


@pytest.mark.parametrize("dimensions", [1, 2, 3])
def test_the_approximate_sum_is_accurate_in_dense_regions_and_in_the_tails(dimensions):
    rng = np.random.default_rng(dimensions)
    points, weights = rng.standard_cauchy(size=(5000, dimensions)), 0.5 + rng.random(5000)
    kernel_sum = ApproximateKernelSum(points, weights, KERNELS["gaussian"])
    assert 0 < kernel_sum.data.tree.nodes[0, STOP] < len(points) / 2
    sums, shifts = kernel_sum.evaluate_with_shift(points[:400])
    assert sums == pytest.approx(compute_kernel_sums(points, weights, "gaussian", points[:400]), rel=2e-5)
    assert shifts == pytest.approx(compute_shifts(points, weights, "gaussian", points[:400]), abs=2e-4)


@pytest.mark.parametrize("kind", ["normal", "integers", "far apart", "identical", "ring"])
@pytest.mark.parametrize("query_pattern", ["single", "repeated"])
@pytest.mark.parametrize("d", [2, 3])
def test_the_prefix_sum_index_gives_the_exact_epanechnikov_sum(kind, query_pattern, d):
    rng = np.random.default_rng(0)
    directions = rng.normal(size=(90_000, d))
    points = {
        "normal": rng.normal(0, 2, (20_000, d)),
        # These lie exactly on each other's support boundaries, and on the edges of blocks.
        "integers": rng.integers(-6, 6, (9000, d)).astype(float),
        "far apart": rng.normal(size=(9000, d)) + rng.choice([0, -1e6, 1e18], (9000, 1), p=[0.6, 0.3, 0.1]),
        "identical": np.full((5000, d), -1e-20),
        # From its centre every point is on the support boundary, and they are too many to cache.
        "ring": np.vstack([np.zeros((2, d)), directions / np.linalg.norm(directions, axis=1)[:, None]]),
    }[kind]
    kernel_sum = ApproximateKernelSum(points, None, KERNELS["epanechnikov"])
    assert kernel_sum.data.prefix_sum_index is not None
    queries = np.concatenate([points[:150], points[:150] + rng.normal(size=(150, d)), [500 * np.eye(d)[0]]])
    queries = queries[:: 10 if kind == "ring" else 1]
    if query_pattern == "repeated":
        jitter = rng.normal(size=(len(queries[::3]), 10, d)) * np.array([0] * 7 + [0.003, 0.02, 0.05])[:, None]
        queries = (queries[::3, None] + jitter).reshape(-1, d)
    for query, total, count, shift_numerator in zip(
        queries, *kernel_sum.evaluate_with_shift_terms(queries), strict=True
    ):
        squared_distances = np.einsum("ij,ij->i", points - query, points - query)
        inside = squared_distances <= 1 + 1e-9
        assert count == inside.sum()
        assert total == pytest.approx(np.maximum(1 - squared_distances, 0).sum(), abs=1e-8)
        assert shift_numerator == pytest.approx((points[inside] - query).sum(axis=0), abs=1e-8)


@pytest.mark.parametrize("d", [2, 3])
def test_a_repeated_query_reads_fewer_points_even_after_the_boundary_cache_is_cleared(d):
    rng = np.random.default_rng(1)
    points, positions = rng.uniform(0, 4, (200_000, d)), rng.uniform(1, 3, (400, d))
    index, exact = (
        build_prefix_sum_index(points),
        ExactKernelSum(points, None, "epanechnikov").evaluate_with_shift_terms(positions)[1],
    )
    workspace, shift_numerator = allocate_range_sum_workspace(index), np.empty(d)
    results = np.array(
        [
            [[evaluate_range_sum(index, x, shift_numerator, workspace) for _ in range(8)] for x in positions]
            for _ in range(2)
        ]
    )
    assert (results[..., 1] == exact[:, None]).all()
    assert results[..., -1, 2].mean() < 0.6 * results[..., 0, 2].mean()


def test_nearest_points_match_brute_force_within_a_range():
    points, queries = np.split(np.random.default_rng(0).normal(size=(2100, 3)), [2000])
    rows, distances = ExactKernelSum(points, None).find_nearest(queries, 5, max_distance=0.3)
    all_distances = np.sqrt(compute_squared_distances(queries, points))
    closest = np.sort(all_distances, axis=1)[:, :5]
    assert (rows == np.where(closest < 0.3, np.argsort(all_distances, axis=1)[:, :5], -1)).all()
    assert distances == pytest.approx(np.where(closest < 0.3, closest, np.inf))


def test_queries_with_the_wrong_column_count_are_rejected():
    with pytest.raises(ValueError, match="2 columns"):
        ExactKernelSum(np.zeros((3, 2)), None).evaluate(np.zeros((1, 3)))


@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize("sigma", [0.01, 0.2, 1.5, 300])
@pytest.mark.parametrize(("count", "correlation"), [(40, 0), (40, 0.7), (20_000, 0), (20_000, -0.9)])
def test_an_image_matches_the_sum_at_its_pixels(kernel, sigma, count, correlation):
    rng = np.random.default_rng(0)
    points, weights = rng.normal(size=(count, 2)) * 3, rng.random(count)
    points[0] = 1e12
    matrix = sigma**2 * np.array([[1, correlation], [correlation, 1]]) * np.outer([1, 0.6], [1, 0.6])
    image = evaluate_on_grid(points, weights, kernel, matrix, (-4, 6, -3, 2), (71, 121))[::10, ::10]
    pixels = np.stack(np.meshgrid(np.linspace(-4, 6, 13), np.linspace(-3, 2, 8)), axis=-1).reshape(-1, 2)
    whitening = np.linalg.inv(np.linalg.cholesky(matrix)).T
    expected = compute_kernel_sums(points @ whitening, weights, kernel, pixels @ whitening)
    tolerance = 1e-11 if count < 100 else 1e-3 if kernel == "gaussian" else 1e-2
    assert image.ravel() == pytest.approx(expected, abs=tolerance * max(expected.max(), 1))


@pytest.mark.parametrize("count", [3, 30_000])
def test_a_curve_matches_the_sum_along_it(count):
    points, positions = np.random.default_rng(0).normal(size=(count, 1)), np.linspace(-2, 3, 400)[:, None]
    curve = evaluate_on_interval(points, None, "gaussian", np.array([[0.25]]), (-2, 3), 400)
    assert curve == pytest.approx(
        compute_kernel_sums(2 * points, None, "gaussian", 2 * positions), abs=1e-5 * curve.max()
    )
