"""Builds a scene from the contents of a snapshot, independently of the method that produced it."""

from collections.abc import Iterator

from modescope.engine.cluster.analysis import FitResult
from modescope.engine.core.types import NOISE
from modescope.engine.data.dataset import Dataset
from modescope.engine.method import Snapshot
from modescope.engine.scene.colouring import ColourAnchors
from modescope.engine.scene.density_grid import ProjectedDensity, project_density
from modescope.engine.scene.extents import compute_bounding_extent, fit_viewport
from modescope.engine.scene.layers.background import build_basin_image, build_vector_field, get_density_layers
from modescope.engine.scene.layers.curve import DensityCurve
from modescope.engine.scene.layers.markers import MarkerLayerBuilder
from modescope.engine.scene.shapes import LegendEntry, Scene, Shape, Viewport
from modescope.engine.scene.state import SceneState
from modescope.engine.scene.theme import LIGHT_THEME, Theme
from modescope.engine.scene.view import Layer, View

TRAJECTORY_COUNT = 150
"""Number of trajectories drawn: enough to show the flow without hiding the points."""
BASIN_REFINEMENT_COUNT = 4
_STATIC_SCENE_SIZE = (720, 540)


def build_scene(
    state: SceneState, viewport: Viewport, theme: Theme = LIGHT_THEME, refinement_count: int = BASIN_REFINEMENT_COUNT
) -> Scene:
    """Return the scene. A lower `refinement_count` is faster, and gives coarser basins."""
    density = project_density(state)
    if state.plane.is_line:
        curve = DensityCurve.from_density(density, viewport)
        viewport = curve.viewport
        axis_names = (
            state.plane.axis_names[0],
            "" if density is None else "density" if density.level is None else "f(x)",
        )
        point_builder, curve_builder = (
            MarkerLayerBuilder(state, viewport, theme, curve.map_to_rug),
            MarkerLayerBuilder(state, viewport, theme, curve.map_to_curve),
        )
        base_layers = [
            *curve.build_shapes(state, theme),
            *(_build_trajectory_layers(state, curve_builder) if state.is_animating else ()),
        ]
    else:
        axis_names = state.plane.axis_names[0], state.plane.axis_names[1]
        point_builder = curve_builder = MarkerLayerBuilder(state, viewport, theme)
        base_layers = curve_builder.add_point_layers(
            [
                *_build_background_layers(state, density, viewport, theme, refinement_count),
                *_build_trajectory_layers(state, curve_builder),
            ]
        )
    shapes = [*base_layers, *_build_marker_layers(state, point_builder, curve_builder)]
    legend, projection_note = tuple(_build_legend(state, density, theme)), _describe_projection(state, density)
    return Scene(
        viewport, axis_names, theme.background, theme.foreground, tuple(shapes), legend, state.caption, projection_note
    )


def build_static_scene(dataset: Dataset, result: FitResult, view: View, colours: ColourAnchors | None = None) -> Scene:
    """Return the scene for a viewport of `_STATIC_SCENE_SIZE`."""
    state = SceneState.from_result(dataset, result, view, colours)
    return build_scene(
        state,
        fit_viewport(view.extent or compute_bounding_extent(state.positions), state.plane, *_STATIC_SCENE_SIZE),
    )


def _build_background_layers(
    state: SceneState, density: ProjectedDensity | None, viewport: Viewport, theme: Theme, refinement_count: int
) -> Iterator[Shape]:
    if state.is_layer_visible(Layer.BASINS) and state.clustering is not None:
        yield build_basin_image(state, state.clustering, viewport, theme, refinement_count)
    if density is not None:
        yield from get_density_layers(state, density, viewport, theme)
        if state.is_layer_visible(Layer.ARROWS) and density.level is None:
            yield build_vector_field(density, viewport, theme)


def _build_trajectory_layers(state: SceneState, builder: MarkerLayerBuilder) -> Iterator[Shape]:
    if (
        state.snapshot is not None
        and state.snapshot.trajectories is not None
        and state.is_layer_visible(Layer.TRAJECTORIES)
    ):
        yield from builder.build_trajectories(state.snapshot.trajectories)


def _build_marker_layers(
    state: SceneState, point_builder: MarkerLayerBuilder, curve_builder: MarkerLayerBuilder
) -> Iterator[Shape]:
    """Yield the marker layers. The two builders differ only for one-dimensional data."""
    snapshot, clustering = state.snapshot or Snapshot(), state.clustering
    if snapshot.support_vectors is not None and state.is_layer_visible(Layer.SUPPORT_VECTORS):
        yield from curve_builder.build_support_vectors(snapshot.support_vectors)
    if snapshot.trajectories is not None and state.is_animating:
        yield from curve_builder.build_current_iterates(snapshot.trajectories)
    if clustering is not None and clustering.unconverged_rows is not None:
        yield from point_builder.build_unconverged_markers(clustering.unconverged_rows)
    if clustering is not None and clustering.support_vectors is None and state.is_layer_visible(Layer.CENTRES):
        yield from curve_builder.build_centre_markers(clustering.centres)
    if state.selection is not None and len(state.selection):
        yield from point_builder.build_selection_markers(state.selection)
    if state.probe is not None:
        yield from curve_builder.build_probe_trajectory(state.probe)


def _build_legend(state: SceneState, density: ProjectedDensity | None, theme: Theme) -> Iterator[LegendEntry]:
    if state.colouring is not None:
        sizes = state.colouring.sizes
        for cluster, size in enumerate(sizes[: len(theme.cluster_colours)].tolist()):
            yield LegendEntry(
                f"{cluster} (n = {size:,})", "dot", theme.get_cluster_colour(state.palette_indices[cluster])
            )
        if len(sizes) > len(theme.cluster_colours):
            yield LegendEntry(f"and {len(sizes) - len(theme.cluster_colours):,} more", "dot", theme.background)
        if noise_count := state.colouring.noise_count:
            yield LegendEntry(f"{NOISE} (noise, n = {noise_count:,})", "dot", theme.noise)
    clustering = state.clustering
    if clustering is None:
        return
    if clustering.support_vectors is None and state.is_layer_visible(Layer.CENTRES):
        yield LegendEntry(clustering.centre_name, "diamond", theme.foreground)
    if density is not None and density.level is not None:
        yield LegendEntry("boundary", "line", theme.foreground)
    if clustering.support_vectors is not None and state.is_layer_visible(Layer.SUPPORT_VECTORS):
        yield LegendEntry("support vector", "ring", theme.foreground)
        if clustering.support_vectors.is_bounded.any():
            yield LegendEntry("outlier (β = C)", "cross", theme.foreground)
    if clustering.unconverged_rows is not None and len(clustering.unconverged_rows):
        yield LegendEntry("did not converge", "ring", theme.get_cluster_colour(3))


def _describe_projection(state: SceneState, density: ProjectedDensity | None) -> str:
    if not state.plane.has_hidden_dimensions:
        return ""
    slice_text = f"a slice through the {'median point' if state.view.probe is None else 'probe'}"
    parts = []
    if density is not None:
        parts.append(f"Contours: {'density projected on this plane' if density.level is None else slice_text}.")
    if state.is_layer_visible(Layer.BASINS):
        parts.append(f"Regions: {slice_text}.")
    return " ".join(parts)
