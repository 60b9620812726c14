import numpy as np
import pytest
from scipy.spatial.distance import cdist
from scipy.special import logsumexp
from scipy.stats import gaussian_kde

from modescope.engine.tuning.bandwidth_rules import (
    BANDWIDTH_RULES,
    compute_cross_validated_sigma,
    compute_normal_reference_matrix,
    compute_scott_sigma,
    compute_silverman_sigma,
)
from modescope.engine.tuning.subsampling import build_cloud

POINTS = np.random.default_rng(0).normal(size=(300, 2)) * (1, 2)


@pytest.mark.parametrize(
    ("derivative", "from_ks"),
    [(0, (0.2010624131, 2.1573275911, 28.5255338738)), (1, (0.2898603537, 3.1100976504, 41.1236551378))],
)
def test_normal_reference_matrices_match_r_on_old_faithful(public_data, derivative, from_ks):
    points = np.loadtxt(public_data / "r" / "faithful.csv", delimiter=",", skiprows=1, usecols=(1, 2))
    matrix = compute_normal_reference_matrix(build_cloud(points), derivative=derivative)
    assert matrix[np.triu_indices(2)] == pytest.approx(from_ks, rel=1e-9)


@pytest.mark.parametrize(("rule", "name"), [(compute_scott_sigma, "scott"), (compute_silverman_sigma, "silverman")])
def test_rules_match_scipy(rule, name):
    column = POINTS[:, :1]
    assert rule(build_cloud(column)) ** 2 == pytest.approx(gaussian_kde(column.T, name).covariance.item())


def test_epanechnikov_bandwidth_is_the_textbook_multiple_of_the_gaussian():
    cloud = build_cloud(POINTS[:, :1])
    assert compute_silverman_sigma(cloud, "epanechnikov") / compute_silverman_sigma(cloud) == pytest.approx(
        2.214, abs=1e-3
    )


@pytest.mark.parametrize("outlier", [0, 300])
def test_cross_validation_maximises_the_leave_one_out_likelihood(outlier):
    points = np.vstack([POINTS, [outlier, 0]])
    squared = cdist(points, points, "sqeuclidean") + np.diag(np.full(len(points), np.inf))
    sigmas = np.geomspace(0.1, 30, 200)
    likelihoods = [logsumexp(-squared / (2 * s * s), axis=1).mean() - 2 * np.log(s) for s in sigmas]
    assert compute_cross_validated_sigma(build_cloud(points)) == pytest.approx(sigmas[np.argmax(likelihoods)], rel=0.03)


@pytest.mark.parametrize("rule", BANDWIDTH_RULES.values(), ids=BANDWIDTH_RULES)
def test_a_weight_counts_as_equal_rows_in_any_units(rule):
    weights = np.random.default_rng(1).integers(0, 4, len(POINTS))
    repeated = np.repeat(POINTS, weights, axis=0) * 1e-3 + 50
    weighted = build_cloud(POINTS, weights.astype(float))
    assert rule(build_cloud(repeated), "gaussian") == pytest.approx(1e-3 * rule(weighted, "gaussian"))


@pytest.mark.parametrize("rule", BANDWIDTH_RULES.values(), ids=BANDWIDTH_RULES)
@pytest.mark.parametrize("points", [[[0.1, 2.0]], [[0.1, 2.0]] * 50, [[0.1, 2.0], [0.7, 2.0]] * 50])
def test_rules_give_a_usable_sigma_for_degenerate_points(rule, points):
    assert 0.01 < rule(build_cloud(np.array(points)), "gaussian") < 10


def test_points_on_a_line_give_no_matrix():
    with pytest.raises(ValueError, match="do not spread"):
        compute_normal_reference_matrix(build_cloud(POINTS[:, :1] * (1, 3)))
