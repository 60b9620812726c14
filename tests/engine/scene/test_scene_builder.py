from dataclasses import replace

import numpy as np
import pytest

from modescope.engine.cluster.analysis import run_analysis
from modescope.engine.cluster.mean_shift.method import MeanShiftMethod
from modescope.engine.cluster.registry import METHODS
from modescope.engine.cluster.svc.method import SvcMethod
from modescope.engine.core.streams import run_to_completion
from modescope.engine.data.dataset import Dataset
from modescope.engine.data.generators import generate_points
from modescope.engine.data.table import Role, Table
from modescope.engine.density.kde import KernelDensityEstimate
from modescope.engine.render.raster import render_scene
from modescope.engine.scene.builder import build_scene, build_static_scene
from modescope.engine.scene.colouring import Colouring
from modescope.engine.scene.density_grid import DensityGrid, project_density
from modescope.engine.scene.extents import build_grid_nodes, compute_bounding_extent, compute_pixel_size, fit_viewport
from modescope.engine.scene.layers.background import build_basin_image, compute_mean_shift_vectors
from modescope.engine.scene.projection import ViewPlane
from modescope.engine.scene.state import SceneState
from modescope.engine.scene.theme import DARK_THEME, LIGHT_THEME
from modescope.engine.scene.view import Layer, View
from modescope.engine.tuning.auto import estimate_initial_settings

BLOBS = generate_points("blobs", 400, 0.15, 3)


def build_dataset(points, **scaling):
    table = Table.from_points(points, tuple("abcdef")[: points.shape[1]])
    return Dataset.from_table(table, (Role.COORDINATE,) * points.shape[1], **scaling)


def build_state_and_viewport(points, method, view=None):
    dataset = build_dataset(points)
    state = SceneState.from_result(
        dataset, run_to_completion(run_analysis(method, dataset.cloud, trajectory_count=20)), view or View()
    )
    return state, fit_viewport(compute_bounding_extent(state.positions), state.plane, 500, 400)


def get_drawn_contours(state, viewport):
    grid = DensityGrid.from_density(project_density(state), viewport)
    lines = grid.compute_boundary() + grid.compute_contours()
    return [(level * grid.density.normaliser, vertices[~np.isnan(vertices[:, 0])]) for level, vertices in lines]


@pytest.mark.parametrize("kernel", ["gaussian", "biweight"])
def test_each_contour_lies_where_the_density_has_its_level(kernel):
    method = MeanShiftMethod(sigma=1.2, kernel=kernel, shape=((2.0, 1.0), (1.0, 1.0)))
    lines = get_drawn_contours(*build_state_and_viewport(BLOBS, method))
    density = KernelDensityEstimate(BLOBS, None, kernel, method.bandwidth)
    assert len({level for level, _ in lines}) > 4
    for level, line in lines:
        assert density.compute_density(line.copy()) == pytest.approx(
            level, abs=0.005 * density.compute_density(BLOBS).max()
        )


@pytest.mark.parametrize("dimensions", [2, 3])
def test_the_boundary_drawn_is_the_sphere_or_its_slice(dimensions):
    points = np.random.default_rng(1).normal(size=(200, dimensions))
    method, dataset = SvcMethod(sigma=1.0, outlier_share=0.2), build_dataset(points)
    sphere = run_to_completion(run_analysis(method, dataset.cloud)).model
    state, viewport = build_state_and_viewport(points, method, View(on_components=True))
    _, boundary = get_drawn_contours(state, viewport)[0]
    assert sphere.compute_squared_distance(state.plane.unproject_positions(boundary)) == pytest.approx(
        sphere.radius**2, abs=2e-4
    )


def test_refined_basins_agree_with_labelling_every_node():
    state, viewport = build_state_and_viewport(BLOBS, MeanShiftMethod(sigma=0.6))
    pixels = build_basin_image(state, state.clustering, viewport, LIGHT_THEME, refinement_count=2).pixels
    labels = state.clustering.predict(build_grid_nodes(viewport.extent, pixels.shape[:2]).reshape(-1, 2))
    assert (pixels[..., :3].reshape(-1, 3) == LIGHT_THEME.build_palette(state.palette_indices)[labels, :3]).all(
        axis=1
    ).mean() > 0.999


def test_an_arrow_is_the_first_step_of_the_trajectory():
    state, _ = build_state_and_viewport(BLOBS, MeanShiftMethod(sigma=0.8, shape=((2.0, 1.0), (1.0, 1.0))))
    first_steps = [np.diff(state.clustering.probe_point(query).trajectory[:2], axis=0)[0] for query in BLOBS[:5]]
    assert compute_mean_shift_vectors(project_density(state), BLOBS[:5]) == pytest.approx(
        np.array(first_steps), abs=1e-4
    )


def test_the_curve_of_one_column_is_a_density():
    state, _ = build_state_and_viewport(BLOBS[:, :1].copy(), MeanShiftMethod(sigma=0.4, kernel="epanechnikov"))
    assert project_density(state).evaluate_curve(-20, 20, 4001).sum() * 0.01 == pytest.approx(1, abs=1e-3)


def test_standardised_columns_are_shown_in_their_own_units_with_a_round_kernel():
    points = np.random.default_rng(0).normal(size=(50, 3)) * (1, 100, 5) + (0, 1e4, -3)
    dataset = build_dataset(points, standardise=True)
    plane = ViewPlane.from_view(dataset, View(axes=(1, 2)))
    assert plane.project_points(dataset.cloud.points) == pytest.approx(points[:, 1:])
    pixel_width, pixel_height = compute_pixel_size(
        fit_viewport(compute_bounding_extent(points[:, 1:]), plane, 500, 300)
    )
    assert pixel_width / pixel_height == pytest.approx(points[:, 1].std() / points[:, 2].std())


@pytest.mark.parametrize("method", METHODS.values())
@pytest.mark.parametrize(
    "points",
    [
        [[1.0, 2.0], [1.0, 3.0]],
        [[0.0], [1.0], [5.0]],
        np.column_stack([np.arange(9.0), np.ones(9)]),
        np.vstack([BLOBS, [1e9, 1e9]]),
        BLOBS * 1e-9 + 1,
        np.random.default_rng(0).normal(size=(40, 5)),
    ],
)
def test_degenerate_datasets_are_drawn_with_every_layer(method, points):
    dataset = build_dataset(np.array(points))
    result = run_to_completion(
        run_analysis(estimate_initial_settings(method(), dataset.cloud), dataset.cloud, trajectory_count=10)
    )
    scene = build_static_scene(dataset, result, View(layers=frozenset(Layer)))
    assert np.isfinite(scene.viewport.extent).all()
    assert (render_scene(scene) != 255).any()
    assert bool(scene.projection_note) == (dataset.coordinates.shape[1] > 2)


def build_colouring(labels, previous=None, ids=None):
    return Colouring.from_labels(
        np.arange(len(labels)) if ids is None else np.array(ids), np.array(labels, np.int32), previous
    )


def test_clusters_keep_their_colours_when_they_are_renumbered():
    previous = build_colouring([0, 0, 0, 1, 1, 2])
    assert build_colouring([1, 1, 0, 0, 2, 0], previous, ids=[1, 2, 3, 4, 5, 6]).palette_indices.tolist() == [1, 0, 2]


def test_the_larger_part_of_a_split_keeps_the_colour_and_the_other_takes_a_free_one():
    previous = build_colouring([0, 0, 0, 0, 0, 1, 1, 1, 1])
    assert build_colouring([1, 1, 1, 2, 2, 0, 0, 0, 0], previous).palette_indices.tolist() == [1, 0, 2]


def test_neighbours_differ_in_colour_when_there_are_more_clusters_than_colours():
    positions = np.random.default_rng(0).permutation(200)
    palette_indices = Colouring.from_labels(
        np.arange(200), np.arange(200, dtype=np.int32), centres=positions[:, None] * 1.0
    ).palette_indices
    assert (np.diff(palette_indices[np.argsort(positions)]) != 0).all()


def test_few_clusters_never_share_a_colour_that_they_shared_among_many():
    previous = build_colouring(np.arange(1000))
    assert set(previous.palette_indices) == set(range(len(LIGHT_THEME.cluster_colours)))
    same_colour_ids = np.flatnonzero(previous.palette_indices == 3)[:2]
    assert build_colouring([0, 1], previous, ids=same_colour_ids).palette_indices.tolist() == [3, 0]


def test_density_layer_cache_is_invalidated_by_every_visible_change():
    points = np.random.default_rng(0).normal(size=(200, 3))
    state, viewport = build_state_and_viewport(points, SvcMethod(sigma=1.0, outlier_share=0.1))
    first = build_scene(state, viewport).shapes[0]
    assert build_scene(replace(state, selection=np.array([3])), viewport).shapes[0] is first
    changes = [
        (replace(state, is_final=False), viewport, LIGHT_THEME),
        (replace(state, view=View(probe=(0.0, 0.0, 1.5))), viewport, LIGHT_THEME),
        (replace(state, view=View(layers=frozenset())), viewport, LIGHT_THEME),
        (replace(state, plane=ViewPlane.from_view(state.dataset, View(axes=(2, 0)))), viewport, LIGHT_THEME),
        (state, replace(viewport, extent=(-2, 2, -1, 1)), LIGHT_THEME),
        (state, viewport, DARK_THEME),
    ]
    for changed_state, *arguments in changes:
        build_scene(state, viewport)
        uncached_state = replace(
            changed_state,
            snapshot=replace(changed_state.snapshot, density_spec=replace(changed_state.snapshot.density_spec)),
        )
        assert (
            render_scene(build_scene(changed_state, *arguments))
            == render_scene(build_scene(uncached_state, *arguments))
        ).all()
