import numpy as np
import pytest
from scipy.spatial.distance import cdist
from scipy.special import logsumexp, softmax

from modescope.engine import KernelDensity


def compute_log_terms(points, weights, sigma, queries):
    log_normaliser = points.shape[1] * np.log(2 * np.pi * sigma**2) / 2 + np.log(weights.sum())
    with np.errstate(divide="ignore"):
        return np.log(weights) - cdist(queries, points, "sqeuclidean") / (2 * sigma**2) - log_normaliser


def test_log_density_is_finite_38_bandwidths_from_the_only_point():
    assert KernelDensity(sigma=1).fit([[0]]).score_samples([[38]]) == pytest.approx([-722.918938533])


@pytest.mark.parametrize("weight_range", [0, 30])
@pytest.mark.parametrize("sigma", [1e-6, 0.05, 1, 40])
@pytest.mark.parametrize("dimensions", [1, 2, 3, 7, 768])
def test_log_density_matches_logsumexp_at_every_distance(dimensions, sigma, weight_range):
    rng = np.random.default_rng(dimensions)
    points, weights = rng.normal(size=(300, dimensions)), 10 ** rng.uniform(-weight_range, weight_range, 300)
    weights[::7] = 0
    queries = np.vstack([points[:8], rng.normal(size=(60, dimensions)) * np.geomspace(0.1, 1e4, 60)[:, None]])
    model = KernelDensity(sigma=sigma).fit(points, sample_weight=weights)
    expected = logsumexp(compute_log_terms(points, weights, sigma, queries), axis=1)
    assert model.score_samples(queries) == pytest.approx(expected, rel=1e-9, abs=1e-6)


def test_density_and_gradient_survive_an_underflow_of_the_kernel_sum():
    rng, sigma = np.random.default_rng(0), 0.01
    points, queries = np.split(rng.normal(0, 2 * sigma, (60, 150)), [50])
    log_terms = compute_log_terms(points, np.ones(50), sigma, queries)
    densities = np.exp(logsumexp(log_terms, axis=1))
    gradients = densities[:, None] * (softmax(log_terms, axis=1) @ points - queries) / sigma**2
    model = KernelDensity(sigma=sigma).fit(points)
    assert (densities > 0).all()
    assert model.density(queries) == pytest.approx(densities, rel=1e-8, abs=0)
    assert model.gradient(queries) == pytest.approx(gradients, rel=1e-6, abs=0)


def test_log_density_of_a_compact_kernel_is_finite_exactly_within_its_support():
    model = KernelDensity(sigma=1000, kernel="epanechnikov").fit(np.zeros((1, 768)))
    assert np.isfinite(model.score_samples(np.eye(2, 768) * [[999], [1001]])).tolist() == [True, False]
