"""The benchmarks' data. Each family takes a size and a seed, and gives points and a σ that suits them."""

import numpy as np


def blobs(count, seed, dimensions=2):
    """Twelve Gaussian blobs of unequal sizes and spreads, some of which overlap."""
    random = np.random.default_rng(seed)
    centres, spreads = random.uniform(-10, 10, (12, dimensions)), random.uniform(0.6, 1.2, 12)
    members = random.choice(12, count, p=random.dirichlet(np.full(12, 8.0)))
    points = centres[members] + spreads[members, None] * random.normal(size=(count, dimensions))
    return points, 0.5 * np.sqrt(dimensions)


def uniform(count, seed):
    return np.random.default_rng(seed).uniform(-10, 10, (count, 2)), 0.7


def thin_curves(count, seed):
    random = np.random.default_rng(seed)
    turns = np.sqrt(random.uniform(1, 80, count))
    angles = turns + np.pi * random.integers(2, size=count)
    return turns[:, None] * np.column_stack([np.cos(angles), np.sin(angles)]) + random.normal(0, 0.02, (count, 2)), 0.7


def heavy_tails(count, seed):
    return np.random.default_rng(seed).standard_t(1.5, (count, 2)), 0.7


def duplicates(count, seed):
    points, sigma = blobs(count, seed)
    return np.round(2 * points) / 2, sigma


def far_outliers(count, seed):
    points, sigma = blobs(count, seed)
    points[:20] *= np.geomspace(10, 1e8, 20)[:, None]
    return points, sigma


def scaled_sigma(factor):
    def family(count, seed):
        points, sigma = blobs(count, seed)
        return points, factor * sigma

    return family


HARD = {
    "uniform": uniform,
    "thin curves": thin_curves,
    "heavy tails": heavy_tails,
    "duplicates": duplicates,
    "far outliers": far_outliers,
    "σ / 100": scaled_sigma(0.01),
    "σ × 100": scaled_sigma(100),
}
