"""The inputs of `build_scene`, apart from the viewport and the theme."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from modescope.engine.cluster.analysis import FitResult
from modescope.engine.core.types import NOISE, Floats, Indices, Labels, Points
from modescope.engine.data.dataset import Dataset
from modescope.engine.method import Clustering, ProbeResult, Snapshot
from modescope.engine.scene.colouring import ColourAnchors, Colouring
from modescope.engine.scene.projection import ViewPlane
from modescope.engine.scene.view import Layer, View


@dataclass(frozen=True, eq=False, kw_only=True)
class SceneState:
    """Immutable, so that the window can pass it to a worker."""

    dataset: Dataset
    plane: ViewPlane
    view: View
    snapshot: Snapshot | None = None
    snapshot_dataset: Dataset | None = None
    """The dataset whose rows the snapshot refers to. During an edit it lags behind `dataset`."""
    colouring: Colouring | None = None
    is_final: bool = True
    is_animating: bool = False
    """Whether the current iterate of each trajectory is drawn, as in playback."""
    caption: str = ""
    selection: Indices | None = None
    probe: ProbeResult | None = None

    @staticmethod
    def from_result(
        dataset: Dataset, result: FitResult, view: View, colours: ColourAnchors | None = None
    ) -> SceneState:
        clustering = result.clustering
        preferences = None if colours is None else colours.predict_preferences(dataset, clustering)
        return SceneState(
            dataset=dataset,
            plane=ViewPlane.from_view(dataset, view),
            view=view,
            snapshot=clustering,
            snapshot_dataset=dataset,
            colouring=Colouring.from_labels(dataset.ids, clustering.labels, None, clustering.centres, preferences),
            caption=result.caption,
        )

    @cached_property
    def positions(self) -> Points:
        return self.plane.project_points(self.dataset.cloud.points)

    @cached_property
    def labels(self) -> Labels:
        if self.colouring is None:
            return np.full(len(self.dataset), NOISE, np.int32)
        return self.colouring.get_labels(self.dataset.ids)

    @property
    def palette_indices(self) -> Indices:
        return np.zeros(0, np.int64) if self.colouring is None else self.colouring.palette_indices

    @property
    def clustering(self) -> Clustering | None:
        return self.snapshot if isinstance(self.snapshot, Clustering) else None

    @property
    def slice_anchor(self) -> Floats:
        """The point that a slice passes through."""
        return self.plane.origin if self.view.probe is None else np.array(self.view.probe)

    def is_layer_visible(self, layer: Layer) -> bool:
        return layer in self.view.layers

    def get_snapshot_positions(self, rows: Indices) -> Points:
        """Return the projected positions of `rows` in `snapshot_dataset`."""
        return self.plane.project_points(
            (self.dataset if self.snapshot_dataset is None else self.snapshot_dataset).cloud.points[rows]
        )

    def get_snapshot_labels(self, rows: Indices) -> Labels:
        if self.colouring is None or self.snapshot_dataset is None:
            return np.full(len(rows), NOISE, np.int32)
        return self.colouring.get_labels(self.snapshot_dataset.ids[rows])
