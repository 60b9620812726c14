import threading

import numpy as np
import pytest
from reference.svc import compute_gaussian_sum, solve_with_libsvm

from modescope.engine.cluster.svc.gaussian_sum import build_gaussian_sum, evaluate_blockwise, evaluate_with_gradient
from modescope.engine.cluster.svc.method import SvcMethod
from modescope.engine.cluster.svc.newton import (
    BETA,
    KERNEL_SUM,
    SOURCE_ROW,
    UPPER_BOUND,
    allocate_subproblem,
    run_active_set_method,
)
from modescope.engine.cluster.svc.outlier_fraction import compute_outlier_fraction, compute_upper_bound
from modescope.engine.core.parallel import Cancelled, cancel_on
from modescope.engine.core.streams import run_to_completion
from modescope.engine.method import Cloud

NORMAL_POINTS = np.random.default_rng(0).normal(size=(200, 2))


def assert_optimal(model, sigma):
    points, beta = model.cloud.points, model.beta
    kernel_sums = np.concatenate(
        [compute_gaussian_sum(points, beta, sigma, part) for part in np.array_split(points, 8)]
    )
    assert beta.sum() == pytest.approx(1, abs=1e-11)
    assert beta.min() >= 0
    assert beta.max() <= model.upper_bound
    assert kernel_sums[beta > 1e-9 * model.upper_bound].max() <= model.level * (1 + 2e-9)
    assert kernel_sums[beta < (1 - 1e-9) * model.upper_bound].min(initial=np.inf) >= model.level * (1 - 2e-9)


@pytest.mark.parametrize(("dimensions", "count"), [(1, 3000), (2, 100), (2, 5000), (3, 12000), (7, 500)])
def test_the_sum_and_its_gradient_are_exact_on_and_off_the_grid(dimensions, count):
    rng = np.random.default_rng(count)
    points, weights = rng.normal(size=(count, dimensions)), rng.uniform(-0.2, 1, count) / count
    points[: count // 4] += 300
    points[-1] = 1e9
    queries = points[::-1][:: count // 50] + rng.normal(size=(50, dimensions)) * np.linspace(0, 5, 50)[:, None]
    gaussian_sum = build_gaussian_sum(points, weights)
    kernel_sums, gradient = evaluate_with_gradient(gaussian_sum, queries)
    offsets = points - queries[:, None]
    terms = weights * np.exp(-(offsets**2).sum(axis=2) / 2)
    assert bool(len(gaussian_sum.grids.node_values)) == (count > 1000)
    np.testing.assert_allclose(kernel_sums, terms.sum(axis=1), rtol=0, atol=1e-11)
    np.testing.assert_allclose(evaluate_blockwise(gaussian_sum, queries), terms.sum(axis=1), rtol=0, atol=1e-11)
    np.testing.assert_allclose(gradient, (terms[..., None] * offsets).sum(axis=1), rtol=0, atol=1e-10)


@pytest.mark.parametrize("seed", range(6))
def test_newtons_method_keeps_every_bound_and_equalises_f_on_the_free_points(seed):
    rng, count = np.random.default_rng(seed), (2, 33, 200)[seed % 3]
    points, upper_bound = rng.normal(size=(count, 2)) * 3, 3 / count
    beta = upper_bound * rng.choice([0, 0.3, 1], count, p=[0.5, 0.4, 0.1]) if count > 2 else np.array([0.9, 0.1])
    subproblem = allocate_subproblem(count, 2)
    subproblem.columns[:, :count] = points.T
    subproblem.values[[BETA, UPPER_BOUND, KERNEL_SUM, SOURCE_ROW], :count] = (
        beta,
        [upper_bound] * count,
        compute_gaussian_sum(points, beta, 1, points),
        range(count),
    )
    level, _ = run_active_set_method(subproblem, count, 1e-9)
    after = subproblem.values[BETA, np.argsort(subproblem.values[SOURCE_ROW, :count])]
    kernel_sums = compute_gaussian_sum(points, after, 1, points)
    assert after.sum() == pytest.approx(beta.sum(), abs=1e-13)
    assert 0 <= after.min() <= after.max() <= upper_bound
    assert after @ kernel_sums < beta @ compute_gaussian_sum(points, beta, 1, points)
    np.testing.assert_allclose(kernel_sums[(after > 0) & (after < upper_bound)], level, rtol=1e-9)


@pytest.mark.parametrize("seed", range(12))
def test_the_kernel_sum_and_the_level_match_libsvm(run_svc, make_random_problem, seed):
    points, sigma, outlier_fraction = make_random_problem(seed, dimensions=(1, 2, 5)[seed % 3])
    model, (beta, level) = (
        run_svc(points, sigma, outlier_fraction).model,
        solve_with_libsvm(points, sigma, outlier_fraction),
    )
    queries = np.concatenate([points, points + sigma])
    actual, expected = (
        compute_gaussian_sum(points, model.beta, sigma, queries),
        compute_gaussian_sum(points, beta, sigma, queries),
    )
    assert np.abs(actual - expected).max() < 1e-4 * level
    assert model.level == pytest.approx(level, rel=1e-6)
    assert_optimal(model, sigma)


@pytest.mark.parametrize(
    ("scale", "outlier_fraction"),
    [(1, 0), (1, 0.1), (1, 0.7), (0.01, 0.1), (0.2, 0.1), (100, 0.1), (1e6, 0.1), (4, 0.999)],
)
@pytest.mark.parametrize("kind", range(4))
def test_the_optimality_conditions_hold_at_any_sigma(run_svc, make_random_problem, kind, scale, outlier_fraction):
    points, sigma, _ = make_random_problem(kind, 1500)
    assert_optimal(run_svc(points, sigma * scale, outlier_fraction).model, sigma * scale)


def test_the_optimality_conditions_hold_for_dense_points(run_svc, make_random_problem):
    points = make_random_problem(0, 20_000)[0]
    points[:5000] = points[:5000].round(1)
    assert_optimal(run_svc(points, 1.5, 0.05).model, 1.5)


def test_the_radius_is_the_distance_of_the_free_support_vectors(run_svc):
    model = run_svc(NORMAL_POINTS, 0.7, 0.2).model
    free = (model.beta > 0) & (model.beta < model.upper_bound)
    expected = (
        1
        - 2 * compute_gaussian_sum(NORMAL_POINTS, model.beta, 0.7, NORMAL_POINTS + 0.1)
        + model.beta @ compute_gaussian_sum(NORMAL_POINTS, model.beta, 0.7, NORMAL_POINTS)
    )
    np.testing.assert_allclose(model.compute_squared_distance(NORMAL_POINTS + 0.1), expected, atol=1e-10)
    np.testing.assert_allclose(model.compute_squared_distance(NORMAL_POINTS[free]), model.radius**2, atol=1e-9)
    assert model.compute_level_ratio(model.compute_radius(0.8)) == pytest.approx(0.8)


def test_with_no_free_support_vector_the_level_is_the_middle_of_its_range(run_svc):
    points = np.array([[-1.0], [-0.1], [0.2], [1.0]])
    model = run_svc(points, 2, 0.5).model
    kernel_sums = compute_gaussian_sum(points, model.beta, 2, points)
    assert model.beta == pytest.approx([0.5, 0, 0, 0.5])
    assert model.level == pytest.approx((kernel_sums[0] + kernel_sums[2]) / 2)


def test_an_upper_bound_of_one_allows_no_outliers(run_svc):
    clustering = run_svc(NORMAL_POINTS, 0.7, compute_outlier_fraction(1, len(NORMAL_POINTS))).clustering
    assert not clustering.is_outlier.any()
    assert not clustering.support_vectors.is_bounded.any()


@pytest.mark.parametrize("count", [1, 49, 200])
def test_the_minimum_upper_bound_gives_equal_weights_and_the_minimum_radius(run_svc, count):
    model = run_svc(NORMAL_POINTS[:count], 0.7, compute_outlier_fraction(1 / count, count)).model
    np.testing.assert_allclose(model.beta, 1 / count, rtol=1e-12)
    assert model.radius**2 == pytest.approx(model.compute_squared_distance(NORMAL_POINTS[:count]).min(), abs=1e-12)


@pytest.mark.parametrize("upper_bound", [0.0199, 0, -1, np.nan])
def test_an_infeasible_upper_bound_is_rejected_with_the_minimum(upper_bound):
    with pytest.raises(ValueError, match=r"at least 1/50 = 0\.02 "):
        compute_outlier_fraction(upper_bound, 50)


def test_the_upper_bound_and_the_outlier_fraction_convert_both_ways():
    assert compute_upper_bound(compute_outlier_fraction(0.04, 200), 200) == pytest.approx(0.04)
    assert compute_upper_bound(0, 200) == compute_upper_bound(compute_outlier_fraction(np.inf, 200), 200) == 1


def test_duplicate_rows_get_equal_weights(run_svc):
    beta = run_svc(np.tile(NORMAL_POINTS, (3, 1)), 0.7, 0.2).model.beta.reshape(3, -1)
    np.testing.assert_allclose(beta * 3, np.tile(run_svc(NORMAL_POINTS, 0.7, 0.2).model.beta, (3, 1)), atol=1e-6)


def test_a_warm_start_takes_far_fewer_steps(make_random_problem):
    points = make_random_problem(0, 3000)[0]
    method, ids = SvcMethod(sigma=1, outlier_share=0.1), np.arange(len(points))
    model, moved = run_to_completion(method.fit(Cloud(points, ids))), points.copy()
    moved[model.support_vectors.rows[0]] += 0.1
    cold, warm = (list(method.fit(Cloud(moved, ids), start))[-1].iteration for start in (None, model))
    assert warm < cold / 3


def test_the_boundary_streams_and_replays_up_to_the_solution(run_svc):
    result = run_svc(NORMAL_POINTS, 0.5, 0.2)
    # Rounding decides whether so few points take one round or two, so the streamed frames come from a longer fit.
    longer = run_svc(5 * np.random.default_rng(0).normal(size=(5000, 2)), 0.5, 0.2)
    streamed, replay = (
        list(longer.method.fit(longer.cloud, trajectory_count=1)),
        result.method.build_replay(result.model),
    )
    assert all(snapshot.density_spec is None for snapshot in result.method.fit(result.cloud))
    assert len(streamed) > 2
    assert 20 < len(replay) < 300
    for frames in streamed, replay:
        assert (np.diff([frame.iteration for frame in frames]) > 0).all()
        assert (np.diff([frame.progress for frame in frames]) >= 0).all()
        density_specs = [frame.density_spec for frame in frames]
        objective = [
            spec.weights @ compute_gaussian_sum(spec.points, spec.weights, 0.5, spec.points) for spec in density_specs
        ]
        assert (np.diff(objective) < 1e-12).all()
        assert objective[-1] < 0.9 * objective[0]
    assert replay[-1].density_spec.level == pytest.approx(result.clustering.density_spec.level, rel=1e-7)


def test_a_fit_can_be_cancelled_midway():
    stop, stream = (
        threading.Event(),
        SvcMethod(sigma=0.3, outlier_share=0.1).fit(Cloud(NORMAL_POINTS, np.arange(len(NORMAL_POINTS)))),
    )
    with cancel_on(stop):
        next(stream)
        stop.set()
        with pytest.raises(Cancelled):
            run_to_completion(stream)


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"sigma": 0}, "sigma"),
        ({"outlier_share": 1.5}, "outlier_share"),
        ({"outlier_share": np.nan}, "outlier_share"),
        ({"labelling": "graph"}, "labelling"),
        ({"outliers": "drop"}, "outliers"),
        ({"level_ratio": 0}, "level_ratio"),
        ({"min_cluster_size": 0}, "min_cluster_size"),
        ({"min_cluster_size": 2.5}, "min_cluster_size"),
    ],
)
def test_the_error_names_the_invalid_setting(settings, cause):
    with pytest.raises(ValueError, match=cause):
        SvcMethod(**settings)


def test_a_sigma_that_would_overflow_is_rejected(run_svc):
    with pytest.raises(ValueError, match="too small"):
        run_svc(NORMAL_POINTS * 1e100, 1e-250, 0.1)


def test_a_caption_names_the_method_and_has_no_exponents():
    caption = SvcMethod(sigma=21630.4, outlier_share=0.25).format_settings(200_000)
    assert caption == "Support vector clustering, σ = 21630, C = 0.00002 (p = 0.25), contour labelling"
