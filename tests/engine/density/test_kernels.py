import numpy as np
import pytest
from reference.kernel_sum import NEGATIVE_PROFILE_DERIVATIVES, PROFILES, compute_normaliser

from modescope.engine.core.jit import jit
from modescope.engine.core.simd_exp import exp
from modescope.engine.density.bandwidth import Bandwidth, decompose_bandwidth_matrix
from modescope.engine.density.kde import KernelDensityEstimate
from modescope.engine.density.kernel_sum import ExactKernelSum
from modescope.engine.density.kernels import KERNELS, get_kernel

every_kernel = pytest.mark.parametrize("name", KERNELS)


@every_kernel
def test_profile_derivative_and_normaliser_are_as_defined(name):
    kernel, t = KERNELS[name], np.array([0, 0.3, 1, 1 + 1e-10, 1.01, 9])
    assert kernel.evaluate_profile(t) == pytest.approx(PROFILES[name](t))
    assert kernel.evaluate_negative_profile_derivative(t) == pytest.approx(NEGATIVE_PROFILE_DERIVATIVES[name](t))
    for dimensions in (1, 2, 7, 200):
        assert kernel.compute_log_normaliser(dimensions) == pytest.approx(np.log(compute_normaliser(name, dimensions)))


@every_kernel
@pytest.mark.parametrize(("dimensions", "nodes"), [(1, 2000), (2, 200), (3, 60)])
def test_a_kernel_integrates_to_one_and_is_centred_and_isotropic(name, dimensions, nodes):
    centre, sigma = np.array([3.0, -1, 2])[:dimensions], 0.7
    axis = np.linspace(-1, 1, nodes) * KERNELS[name].cutoff_radius * sigma
    offsets = np.stack(np.meshgrid(*[axis] * dimensions), axis=-1).reshape(-1, dimensions)
    masses = KernelDensityEstimate(centre[None], None, name, Bandwidth(sigma)).compute_density(centre + offsets)
    masses *= (axis[1] - axis[0]) ** dimensions
    covariance = offsets.T * masses @ offsets
    assert masses.sum() == pytest.approx(1, abs=2e-3)
    assert masses @ offsets == pytest.approx(0, abs=1e-9)
    assert covariance == pytest.approx(covariance[0, 0] * np.eye(dimensions), abs=1e-9)


def test_canonical_bandwidths_match_the_published_ratios():
    ratios = [KERNELS[name].compute_canonical_scale(1) for name in ("gaussian", "epanechnikov", "biweight")]
    assert ratios == pytest.approx([1, 2.214, 2.623], abs=1e-3)


def test_an_unknown_kernel_is_rejected_with_the_choices():
    with pytest.raises(ValueError, match="epanechnikov"):
        get_kernel("box")


@every_kernel
def test_the_gradient_matches_finite_differences(name):
    rng = np.random.default_rng(1)
    points, queries = rng.normal(size=(300, 2)), rng.normal(size=(20, 2))
    density = KernelDensityEstimate(
        points, rng.random(300), name, Bandwidth(*decompose_bandwidth_matrix([[0.5, 0.3], [0.3, 0.9]]))
    )
    derivatives = [
        (density.compute_density(queries + step) - density.compute_density(queries - step)) / 2e-7
        for step in 1e-7 * np.eye(2)
    ]
    assert density.compute_gradient(queries) == pytest.approx(np.column_stack(derivatives), abs=1e-7)


@every_kernel
def test_the_mean_shift_vector_is_the_scaled_gradient(name):
    points, sigma = np.random.default_rng(2).normal(size=(200, 3)), 1.3
    queries = points[:15] / 2
    shift_denominators = NEGATIVE_PROFILE_DERIVATIVES[name](
        ((queries[:, None] - points) ** 2).sum(axis=2) / sigma**2
    ).mean(axis=1)
    gradient = KernelDensityEstimate(points, None, name, Bandwidth(sigma)).compute_gradient(queries)
    shifts = sigma * ExactKernelSum(points / sigma, None, name).evaluate_with_shift(queries / sigma)[1]
    assert shifts == pytest.approx(
        sigma**5 / (2 * compute_normaliser(name, 3)) * gradient / shift_denominators[:, None]
    )


@every_kernel
def test_a_bandwidth_matrix_agrees_with_whitening_the_data(name):
    points, root = np.random.default_rng(3).normal(size=(100, 2)), np.array([[2.0, 0.7], [0.7, 0.5]])
    anisotropic = KernelDensityEstimate(
        points @ root, None, name, Bandwidth(*decompose_bandwidth_matrix(root @ root))
    ).compute_density(points @ root)
    assert anisotropic * np.linalg.det(root) == pytest.approx(
        KernelDensityEstimate(points, None, name, Bandwidth(1)).compute_density(points)
    )


def test_the_density_of_old_faithful_matches_r(public_data):
    points = np.loadtxt(public_data / "r" / "faithful.csv", delimiter=",", skiprows=1, usecols=(-2, -1))
    bandwidth = Bandwidth(*decompose_bandwidth_matrix([[0.2010624131, 2.1573275911], [2.1573275911, 28.5255338738]]))
    density = KernelDensityEstimate(points, None, "gaussian", bandwidth).compute_density(points[:3])
    assert density == pytest.approx([0.009435904135, 0.016210259343, 0.006470859918], rel=1e-8)


@every_kernel
def test_densities_are_finite_in_200_dimensions_and_far_away(name):
    points = np.random.default_rng(4).normal(size=(20, 200))
    density = KernelDensityEstimate(points, None, name, Bandwidth(1))
    assert 0 < density.compute_density(points).min() <= density.compute_density(points).max() < np.inf
    assert not density.compute_density(points + 100).any()
    assert not density.compute_gradient(points + 100).any()


@jit
def compute_exponentials(values):
    return np.array([exp(value) for value in values])


def test_the_exponential_is_accurate_to_rounding_and_never_subnormal():
    values = np.linspace(-300, 300, 10_001)
    assert compute_exponentials(values) == pytest.approx(np.exp(values), rel=5e-14, abs=0)
    assert not compute_exponentials(np.array([-720, -1e300, -np.inf])).any()
