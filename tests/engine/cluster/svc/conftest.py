import numpy as np
import pytest

from modescope.engine.cluster.analysis import run_analysis
from modescope.engine.cluster.svc.method import SvcMethod
from modescope.engine.core.streams import run_to_completion
from modescope.engine.method import Cloud


@pytest.fixture
def run_svc():
    """Run SVC as the window would, optionally from an earlier result."""

    def run(points, sigma, outlier_fraction, previous=None, ids=None, **settings):
        cloud = Cloud(np.array(points, dtype=float, order="C"), np.arange(len(points)) if ids is None else ids)
        return run_to_completion(
            run_analysis(SvcMethod(sigma=sigma, outlier_share=outlier_fraction, **settings), cloud, previous)
        )

    return run


@pytest.fixture
def make_random_problem():
    """Return points, σ and p, of a kind and size that vary with the seed."""

    def make(seed, count=None, dimensions=2):
        rng = np.random.default_rng(seed)
        count = count or int(rng.choice([40, 150, 400]))
        noise = rng.normal(size=(count, dimensions))
        angles = rng.uniform(1, 9, (count, 1))
        points = [
            noise + rng.uniform(-6, 6, (5, dimensions))[rng.integers(5, size=count)],
            rng.uniform(0, 18 / dimensions, (count, dimensions)),
            0.2 * noise + 0.7 * angles * np.cos(angles + np.arange(dimensions) * np.pi / 2),
            rng.standard_t(3, (count, dimensions)),
        ][seed % 4]
        return points, rng.uniform(0.3, 0.8) * dimensions**0.5, rng.choice([0, 0.05, 0.2, 0.5, 0.8])

    return make
