import numpy as np
import pytest

from modescope.engine.cluster.mean_shift.method import MeanShiftMethod
from modescope.engine.core.streams import run_to_completion
from modescope.engine.method import Cloud


@pytest.fixture
def run_mean_shift():
    def fit_and_label(points, sigma, weights=None, trajectory_count=0, **settings):
        points = np.array(points, dtype=float).reshape(len(points), -1)
        method = MeanShiftMethod(sigma=sigma, **settings)
        return method.label(
            run_to_completion(
                method.fit(Cloud(points, np.arange(len(points)), weights), trajectory_count=trajectory_count)
            )
        )

    return fit_and_label


@pytest.fixture
def generate_points():
    def generate_distribution(kind, count, dimensions):
        rng = np.random.default_rng([count, dimensions])
        noise = rng.normal(size=(count, dimensions))
        centres = rng.uniform(-9, 9, (7, dimensions)) / dimensions**0.5
        blobs = centres[rng.choice(7, count, p=np.arange(1, 8) / 28)] + noise
        angles = rng.uniform(0, 9, (count, 1))
        return {
            "blobs": blobs,
            "uniform": rng.uniform(0, 150 ** (1 / dimensions), (count, dimensions)),
            "tails": rng.standard_cauchy((count, dimensions)),
            "curve": angles * np.cos(angles + 1.5 * np.arange(dimensions)) + 0.03 * noise,
            "copies": np.round(blobs * 2) / 2,
        }[kind]

    return generate_distribution
