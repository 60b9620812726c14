"""Ahead-of-time compilation of the JIT functions. numba caches them on disk, so this is slow only once."""

import numpy as np

from modescope.engine.cluster.analysis import build_replay, run_analysis
from modescope.engine.cluster.mean_shift.method import MeanShiftMethod
from modescope.engine.cluster.registry import METHODS
from modescope.engine.cluster.svc.method import SvcMethod
from modescope.engine.core.streams import run_to_completion
from modescope.engine.data.dataset import Dataset
from modescope.engine.method import AnyMethod
from modescope.engine.render.raster import render_scene
from modescope.engine.scene.builder import TRAJECTORY_COUNT, build_static_scene
from modescope.engine.scene.view import Layer, View
from modescope.engine.tuning.auto import select_settings

# The point count and the dimension count select different code paths. The most common shapes come first.
_DATA_SHAPES = (500, 2), (30_000, 2), (6_000, 5)


def compile_jit_functions() -> None:
    variants: list[AnyMethod] = [MeanShiftMethod(kernel="epanechnikov"), SvcMethod(labelling="spectral")]
    rng = np.random.default_rng(0)
    for point_count, dimensions in _DATA_SHAPES:
        points = rng.normal(size=(point_count, dimensions)) + 6 * rng.integers(3, size=(point_count, 1))
        dataset = Dataset.from_points(points, tuple(map(str, range(dimensions))))
        for method in [method_class() for method_class in METHODS.values()] + variants:
            result = run_to_completion(
                run_analysis(
                    run_to_completion(select_settings(method, dataset.cloud)).method,
                    dataset.cloud,
                    trajectory_count=TRAJECTORY_COUNT,
                )
            )
            result.clustering.probe_point(points[0])
            build_replay(result)
            render_scene(build_static_scene(dataset, result, View(layers=frozenset(Layer) - {Layer.BASINS})))
            result.clustering.predict(points[:100] + 0.1)
