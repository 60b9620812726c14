"""Draw the pictures of methods.md: python docs/make_pictures.py"""

from dataclasses import replace
from pathlib import Path

import numpy as np

from modescope.engine.cluster.analysis import run_analysis
from modescope.engine.cluster.kernel_kmeans.method import KernelKMeansMethod
from modescope.engine.cluster.mean_shift.method import MeanShiftMethod
from modescope.engine.core.streams import run_to_completion
from modescope.engine.data.dataset import Dataset
from modescope.engine.data.generators import generate_points
from modescope.engine.examples import load_example
from modescope.engine.method import AnyMethod
from modescope.engine.render.figure import write_figure
from modescope.engine.scene.builder import TRAJECTORY_COUNT, build_static_scene
from modescope.engine.scene.shapes import Scene
from modescope.engine.scene.view import Layer, View

OUTPUT_DIRECTORY = Path(__file__).parent / "pictures"
DPI = 120


def panel(dataset: Dataset, method: AnyMethod, caption: str, view: View | None = None) -> Scene:
    result = run_to_completion(run_analysis(method, dataset.cloud, trajectory_count=TRAJECTORY_COUNT))
    return replace(build_static_scene(dataset, result, view or View()), caption=caption, legend=())


def example(name: str, caption: str, view: View | None = None, **changes: object) -> Scene:
    project = load_example(name)
    return panel(project.dataset, replace(project.analyses[0].method, **changes), caption, view)


def pictures() -> dict[str, list[Scene]]:
    line = Dataset.from_points(np.ascontiguousarray(generate_points("blobs", 60, 0, 1)[:, :1]), ("x",))
    rings = Dataset.from_points(generate_points("rings", 400, 0.15, 0))
    basins = View(layers=frozenset({Layer.BASINS, Layer.CENTRES}))
    return {
        "density": [panel(line, MeanShiftMethod(sigma=sigma), f"σ = {sigma:g}") for sigma in (0.2, 0.6, 2)],
        "mean-shift": [example("blobs", "Density, paths and modes"), example("blobs", "Basins", basins)],
        "bandwidth-matrix": [
            example("stretched", "A round kernel", shape=None),
            example("stretched", "A kernel of the same area, shaped by H"),
        ],
        "svc-sigma": [example("moons", f"σ = {sigma:g}", sigma=sigma) for sigma in (3, 0.55, 0.2)],
        "svc-outliers": [example("bridge", "C = 1"), example("bridge", "p = 0.2", outlier_share=0.2)],
        "kernel-kmeans": [panel(rings, KernelKMeansMethod(sigma=sigma), f"σ = {sigma:g}", basins) for sigma in (1, 10)],
        "iris": [iris()],
    }


def iris() -> Scene:
    project = load_example("iris")
    return build_static_scene(
        project.dataset,
        run_to_completion(run_analysis(project.analyses[0].method, project.dataset.cloud)),
        project.view,
    )


if __name__ == "__main__":
    OUTPUT_DIRECTORY.mkdir(exist_ok=True)
    for name, scenes in pictures().items():
        write_figure(OUTPUT_DIRECTORY / f"{name}.png", scenes, dpi=DPI)
