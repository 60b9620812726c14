"""Mean shift: a point's cluster is the mode that its own trajectory reaches."""

from dataclasses import dataclass, replace
from numbers import Integral
from typing import ClassVar

import numpy as np

from modescope.engine.cluster.mean_shift.merge_tree import NO_PARENT, find_merge_targets
from modescope.engine.cluster.mean_shift.model import MeanShiftModel, fit_model
from modescope.engine.cluster.mean_shift.modes import round_for_tie_break
from modescope.engine.cluster.mean_shift.whitened_density import MAX_GRID_DIMENSIONS, WhitenedDensity
from modescope.engine.core.formatting import format_significant
from modescope.engine.core.labels import argsort_descending, count_by_label, invert_order, map_labels
from modescope.engine.core.types import NOISE, Floats, Indices, Labels, Points
from modescope.engine.density.bandwidth import BandwidthShape, decompose_bandwidth_matrix
from modescope.engine.density.kernels import KERNELS, get_kernel
from modescope.engine.method import Cloud, Clustering, DensitySpec, Method, ProbeResult, Snapshot, Stream, Trajectories

DEFAULT_MAX_ITER = 1000
# A probe stores every iterate, so `max_iter` is bounded.
_MAX_ITER_LIMIT = 1_000_000
_REPLAY_TRAJECTORY_COUNT = 500
# With a basin grid the cost grows as n. Without one, it grows as n² where the basins overlap.
_MAX_POINTS_WITH_GRID, _MAX_POINTS_WITHOUT_GRID = 20_000_000, 2_000_000


@dataclass(frozen=True, eq=False, kw_only=True)
class MeanShiftClustering(Clustering):
    model: MeanShiftModel
    mode_labels: Labels
    """The cluster of each of the model's modes, or NOISE."""
    min_kernel_sum: float
    """Where Σ w k(t) is lower, a point is noise."""

    def predict(self, queries: Points) -> Labels:
        whitened = self.model.density.whiten(queries)
        labels = map_labels(self.model.find_basins(whitened), self.mode_labels)
        if self.min_kernel_sum:
            labels[self.model.density.kernel_sum.evaluate(whitened) < self.min_kernel_sum] = NOISE
        return labels

    def probe_point(self, query: Floats) -> ProbeResult:
        density = self.model.density
        trajectory, summary = self.model.trace_whitened_query(density.whiten(query[None]))
        densities = density.normalise_sums(density.most_accurate_sum.evaluate(trajectory))
        return ProbeResult(summary, int(self.predict(query[None])[0]), density.unwhiten(trajectory), densities)


@dataclass(frozen=True, kw_only=True)
class MeanShiftMethod(Method[MeanShiftModel]):
    name: ClassVar[str] = "mean-shift"
    title: ClassVar[str] = "Mean shift"
    estimator_name: ClassVar[str] = "MeanShift"
    uses_weights: ClassVar[bool] = True
    labelling_settings: ClassVar[tuple[str, ...]] = ("min_prominence", "n_clusters", "min_cluster_size", "min_density")

    kernel: str = "gaussian"
    shape: BandwidthShape | None = None
    """H = σ² · shape."""
    max_iter: int = DEFAULT_MAX_ITER
    min_prominence: float | None = None
    """Merge each mode whose prominence is lower into the basin beyond its saddle."""
    n_clusters: int | None = None
    """Merge the least prominent modes until no more than this many are left."""
    min_cluster_size: int | None = None
    """Clusters with fewer points, counted by weight, are noise."""
    min_density: float | None = None
    """Points where f is under this fraction of f at the highest mode are noise."""

    def __post_init__(self) -> None:
        super().__post_init__()
        get_kernel(self.kernel)
        if self.shape is not None and not np.isclose(decompose_bandwidth_matrix(self.shape)[0], 1):
            raise ValueError("The shape of the bandwidth matrix H must have determinant 1.")
        if not (isinstance(self.max_iter, Integral) and 1 <= self.max_iter <= _MAX_ITER_LIMIT):
            raise ValueError(f"max_iter must be an integer from 1 to {_MAX_ITER_LIMIT:,}, got {self.max_iter}.")
        for name in ("n_clusters", "min_cluster_size"):
            if (count := getattr(self, name)) is not None and not (isinstance(count, Integral) and int(count) >= 1):
                raise ValueError(f"{name} must be an integer >= 1, got {count}.")
        for name in ("min_prominence", "min_density"):
            if (fraction := getattr(self, name)) is not None and not 0 <= fraction <= 1:
                raise ValueError(f"{name} must be between 0 and 1, got {fraction}.")

    def get_size_limit(self, dimensions: int) -> int:
        return _MAX_POINTS_WITH_GRID if dimensions <= MAX_GRID_DIMENSIONS else _MAX_POINTS_WITHOUT_GRID

    def format_settings(self, count: int) -> str:
        parts = [
            self.title,
            f"{KERNELS[self.kernel].title} kernel",
            "automatic σ" if self.sigma is None else f"σ = {format_significant(self.sigma, 4)}",
        ]
        options = (
            (self.shape, "shaped by H"),
            (self.min_prominence, "prominence ≥ {:.2g}"),
            (self.n_clusters, "clusters ≤ {:,}"),
            (self.min_cluster_size, "size ≥ {:,}"),
            (self.min_density, "density ≥ {:.2g} of the peak"),
        )
        return ", ".join(parts + [text.format(value) for value, text in options if value])

    def fit(
        self, cloud: Cloud, warm: MeanShiftModel | None = None, trajectory_count: int = 0
    ) -> Stream[MeanShiftModel]:
        """A cold fit is fast enough to follow a drag, so `warm` is not used."""
        density_spec = DensitySpec(cloud.points, cloud.weights, self.kernel, self.bandwidth)
        density = WhitenedDensity(density_spec, int(self.max_iter))
        trajectories = density.sample_trajectories(trajectory_count) if trajectory_count else None
        # Each snapshot shows the sampled trajectories with twice as many steps as the previous one.
        step_count = 0 if trajectories is None else len(trajectories.iterates) - 1
        if trajectories is not None:
            for step in sorted({step_count >> halvings for halvings in range(step_count.bit_length())}):
                yield Snapshot(
                    iteration=step,
                    progress=0.0,
                    density_spec=density_spec,
                    trajectories=_truncate_trajectories(trajectories, step),
                )
        stream = fit_model(density, trajectories)
        while True:
            try:
                yield replace(next(stream), iteration=step_count, density_spec=density_spec, trajectories=trajectories)
            except StopIteration as end:
                model: MeanShiftModel = end.value
                return model

    def label(self, model: MeanShiftModel) -> Clustering:
        weights, count = model.density.weights, len(model.basin_weights)
        basins, masses = model.basins, model.basin_weights
        min_kernel_sum = (self.min_density or 0) * float(model.mode_kernel_sums.max(initial=0))
        if min_kernel_sum:
            basins = np.where(model.point_kernel_sums < min_kernel_sum, np.int32(NOISE), basins)
            masses = count_by_label(basins, weights, count)
        targets = self._merge_modes(model).astype(np.int32)
        sizes = count_by_label(targets, masses, count)
        sizes[sizes < (self.min_cluster_size or 0) * (1 - 1e-12)] = 0
        order = argsort_descending(sizes, round_for_tie_break(model.whitened_modes))[: np.count_nonzero(sizes)]
        clusters = invert_order(order, count)[targets]
        return MeanShiftClustering(
            iteration=0 if model.trajectories is None else len(model.trajectories.iterates) - 1,
            density_spec=model.density.spec,
            trajectories=model.trajectories,
            labels=map_labels(basins, clusters),
            centres=model.modes[order],
            centre_name="mode",
            unconverged_rows=model.unconverged,
            model=model,
            mode_labels=clusters,
            min_kernel_sum=min_kernel_sum,
        )

    def _merge_modes(self, model: MeanShiftModel) -> Indices:
        """Return the mode that each mode is merged into."""
        count = len(model.basin_weights)
        max_mode_count = min(self.n_clusters or count, count)
        if count < 2 or (not self.min_prominence and max_mode_count == count):
            return np.arange(count)
        tree = model.merge_tree
        is_kept = (model.prominences >= (self.min_prominence or 0)) | (tree.parents == NO_PARENT)
        # Of two equally prominent modes the later to end is kept, since its cluster may be connected through the other.
        ranked = np.lexsort((-tree.merge_order, -model.prominences.round(9)))
        is_kept[ranked[is_kept[ranked]][max_mode_count:]] = False
        return find_merge_targets(tree, is_kept, model.density.points, model.basins)

    def build_replay(self, model: MeanShiftModel) -> list[Snapshot]:
        trajectories, density_spec = model.density.sample_trajectories(_REPLAY_TRAJECTORY_COUNT), model.density.spec
        count = len(trajectories.iterates)
        return [
            Snapshot(
                iteration=step,
                progress=(step + 1) / count,
                density_spec=density_spec,
                trajectories=_truncate_trajectories(trajectories, step),
            )
            for step in range(count)
        ]


def _truncate_trajectories(trajectories: Trajectories, step: int) -> Trajectories:
    return Trajectories(trajectories.rows, trajectories.iterates[: step + 1])
