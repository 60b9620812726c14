"""Synthetic datasets. Each spans about ten units, so that a given σ has a similar effect on all."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from modescope.engine.core.types import Floats, Points

# The largest size limit of any method.
MAX_GENERATED_POINTS = 10_000_000


def _split_count(size: int, proportions: Sequence[float]) -> list[int]:
    """Split `size` into integer counts in the given `proportions`."""
    ends = np.round(size * np.cumsum([0, *proportions]) / sum(proportions))
    return [int(count) for count in np.diff(ends)]


def _sample_stratified(size: int, rng: Generator) -> Floats:
    """Return one random value in each of `size` equal strata of [0, 1], so that a curve has no random gaps."""
    return (np.arange(size) + rng.random(size)) / size


def _convert_polar_to_cartesian(radii: Floats | float, angles: Floats) -> Points:
    return np.column_stack([radii * np.cos(angles), radii * np.sin(angles)])


def _sample_gaussian_mixture(size: int, rng: Generator, *blobs: tuple[float, float, float, float]) -> Points:
    """Sample isotropic Gaussians, each given as (x, y, standard deviation, proportion)."""
    parameters = np.repeat(np.array(blobs), _split_count(size, [blob[3] for blob in blobs]), axis=0)
    return rng.normal(parameters[:, :2], parameters[:, 2:3])


def _generate_blobs(size: int, rng: Generator) -> Points:
    blobs = (-3.9, 1.3, 0.8, 6), (-0.9, -1.7, 0.7, 5), (0.5, 1.8, 0.55, 3), (3.2, -1.2, 0.65, 4), (4.4, 2.0, 0.45, 2)
    return _sample_gaussian_mixture(size, rng, *blobs)


def _generate_spaced_blobs(size: int, rng: Generator) -> Points:
    return _sample_gaussian_mixture(
        size, rng, (-3.6, 0.9, 0.2, 1), (-3.2, -0.7, 0.2, 1), (-0.2, 1.4, 0.2, 1), (4.2, -1, 0.2, 1)
    )


def _generate_rings(size: int, rng: Generator) -> Points:
    counts = _split_count(size, (2, 3))
    return np.vstack(
        [
            _convert_polar_to_cartesian(r, 2 * np.pi * _sample_stratified(n, rng))
            for r, n in zip((1.4, 4.0), counts, strict=True)
        ]
    )


def _generate_moons(size: int, rng: Generator) -> Points:
    upper, lower = (
        _convert_polar_to_cartesian(3.4, np.pi * _sample_stratified(count, rng)) - (1.7, 0.7)
        for count in _split_count(size, (1, 1))
    )
    return np.vstack([upper, -lower])


def _generate_spirals(size: int, rng: Generator) -> Points:
    # The square root spaces the points evenly along an arm.
    radii = [np.sqrt(1 + 24 * _sample_stratified(count, rng)) for count in _split_count(size, (1, 1, 1))]
    return np.vstack(
        [_convert_polar_to_cartesian(arm, 1.2 * arm + 2 * np.pi * arm_index / 3) for arm_index, arm in enumerate(radii)]
    )


def _generate_anisotropic_blobs(size: int, rng: Generator) -> Points:
    offsets = np.repeat([-1.1, 0, 1.1], _split_count(size, (1, 1, 1)))
    axis_aligned = rng.normal(size=(size, 2)) * (2.0, 0.15) + np.column_stack([np.zeros(size), offsets])
    angle = np.pi / 6
    rotated: Points = axis_aligned @ np.array([[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]])
    return rotated


def _generate_bridged_blobs(size: int, rng: Generator) -> Points:
    blob_point_count, bridge_point_count = _split_count(size, (29, 1))
    bridge_points = np.column_stack(
        [4.4 * _sample_stratified(bridge_point_count, rng) - 2.2, np.zeros(bridge_point_count)]
    )
    return np.vstack(
        [_sample_gaussian_mixture(blob_point_count, rng, (-3.2, 0, 0.6, 1), (3.2, 0, 0.6, 1)), bridge_points]
    )


def _generate_blobs_with_noise(size: int, rng: Generator) -> Points:
    blob_point_count, noise_count = _split_count(size, (4, 1))
    blobs = _sample_gaussian_mixture(
        blob_point_count, rng, (-2.8, 1.2, 0.45, 1), (0.2, -1.5, 0.45, 1), (2.8, 1.5, 0.45, 1)
    )
    return np.vstack([blobs, _generate_uniform(noise_count, rng)])


def _generate_uniform(size: int, rng: Generator) -> Points:
    return rng.uniform(-5, 5, size=(size, 2))


@dataclass(frozen=True)
class ShapeGenerator:
    title: str
    function: Callable[[int, Generator], Points]


SHAPE_GENERATORS = {
    "blobs": ShapeGenerator("Blobs", _generate_blobs),
    "rings": ShapeGenerator("Rings", _generate_rings),
    "moons": ShapeGenerator("Moons", _generate_moons),
    "spirals": ShapeGenerator("Spirals", _generate_spirals),
    "stretched": ShapeGenerator("Stretched clusters", _generate_anisotropic_blobs),
    "bridge": ShapeGenerator("Two blobs and a bridge", _generate_bridged_blobs),
    "ladder": ShapeGenerator("Blobs at growing distances", _generate_spaced_blobs),
    "background": ShapeGenerator("Blobs on a background", _generate_blobs_with_noise),
    "uniform": ShapeGenerator("Uniform square", _generate_uniform),
}


def generate_points(shape: str, size: int, noise: float, seed: int) -> Points:
    """Return `size` points in the plane, each blurred by Gaussian noise of standard deviation `noise`."""
    if shape not in SHAPE_GENERATORS:
        raise ValueError(f"There is no shape “{shape}”. Choose from {', '.join(SHAPE_GENERATORS)}.")
    if not 1 <= size <= MAX_GENERATED_POINTS:
        raise ValueError(f"The size must be between 1 and {MAX_GENERATED_POINTS:,}, not {size:,}.")
    if not (np.isfinite(noise) and noise >= 0):
        raise ValueError(f"The noise must be zero or more, not {noise}.")
    rng = np.random.default_rng(seed)
    return SHAPE_GENERATORS[shape].function(size, rng) + rng.normal(scale=noise, size=(size, 2))
