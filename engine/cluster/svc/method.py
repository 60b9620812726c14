"""Support vector clustering (Ben-Hur, Horn, Siegelmann and Vapnik, 2001) as a `Method`."""

import math
from dataclasses import dataclass
from numbers import Integral
from typing import ClassVar

from modescope.engine.cluster.svc.initialisation import compute_cold_start, compute_warm_start, initialise_from_density
from modescope.engine.cluster.svc.labelling import SuperlevelSet, SvcClustering, build_clustering
from modescope.engine.cluster.svc.model import SvcModel
from modescope.engine.cluster.svc.outlier_fraction import compute_upper_bound
from modescope.engine.cluster.svc.solver import SolverProgress, solve_dual
from modescope.engine.cluster.svc.unique_points import UniquePoints, find_unique_points
from modescope.engine.core.formatting import format_significant
from modescope.engine.core.parallel_arrays import compute_by_slices
from modescope.engine.core.types import Floats
from modescope.engine.method import Cloud, Method, Snapshot, Stream

LABELLINGS = ("contour", "spectral")
OUTLIER_RULES = ("nearest", "noise")

# In one or two dimensions f is evaluated on a grid, and time grows about as n. In three the grid costs twenty
# times as much, and in more, time grows as n times the number of support vectors.
_SIZE_LIMITS, _DEFAULT_SIZE_LIMIT = {1: 10_000_000, 2: 10_000_000, 3: 2_000_000}, 200_000
# Proving that two subcomponents are not segment-connected requires testing every segment between them.
_SPECTRAL_SIZE_LIMIT = 200_000
# The step count grows by this factor between snapshots, since the early steps move the boundary most.
_SNAPSHOT_STEP_RATIO, _REPLAY_STEP_RATIO = 2.0, 1.1
# A snapshot is also emitted whenever the progress has increased by this fraction.
_SNAPSHOT_PROGRESS_INTERVAL = 0.08
# Playback holds at most about this many support vectors, over all its frames.
_MAX_REPLAY_SUPPORT_VECTORS = 3_000_000


@dataclass(frozen=True, kw_only=True)
class SvcMethod(Method[SvcModel]):
    name: ClassVar[str] = "svc"
    title: ClassVar[str] = "SVC"
    estimator_name: ClassVar[str] = "SupportVectorClustering"
    tunable_settings: ClassVar[tuple[str, ...]] = ("sigma", "outlier_share")
    labelling_settings: ClassVar[tuple[str, ...]] = ("labelling", "outliers", "level_ratio", "min_cluster_size")

    outlier_share: float | None = None
    """p = 1/(nC), the maximum fraction of outliers. Up to 1/n there are none, and at 1 every β is 1/n."""
    labelling: str = "contour"
    outliers: str = "nearest"
    level_ratio: float = 1.0
    """The cluster boundary is at f = level_ratio × the sphere's level."""
    min_cluster_size: int | None = None
    """A component with fewer inside points is not a cluster, and its points are labelled like outliers."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.outlier_share is not None and not 0 <= self.outlier_share <= 1:
            raise ValueError(f"outlier_share must be between 0 and 1, got {self.outlier_share}.")
        for setting, choices in ("labelling", LABELLINGS), ("outliers", OUTLIER_RULES):
            if (value := getattr(self, setting)) not in choices:
                raise ValueError(f"{setting} must be {' or '.join(map(repr, choices))}, not {value!r}.")
        if not 0 < self.level_ratio < math.inf:
            raise ValueError(f"level_ratio must be positive and finite, got {self.level_ratio}.")
        size: object = self.min_cluster_size
        if size is not None and not (isinstance(size, Integral) and int(size) >= 1):
            raise ValueError(f"min_cluster_size must be an integer >= 1, got {size}.")

    def get_size_limit(self, dimensions: int) -> int:
        return (
            _SPECTRAL_SIZE_LIMIT if self.labelling == "spectral" else _SIZE_LIMITS.get(dimensions, _DEFAULT_SIZE_LIMIT)
        )

    def format_settings(self, count: int) -> str:
        parts = [
            "Support vector clustering",
            "σ automatic" if self.sigma is None else f"σ = {format_significant(self.sigma, 4)}",
        ]
        if self.outlier_share is None:
            parts.append("C automatic")
        else:
            upper_bound = compute_upper_bound(self.outlier_share, count)
            parts.append(f"C = {format_significant(upper_bound, 4)} (p = {format_significant(self.outlier_share)})")
        parts.append(f"{self.labelling} labelling")
        if self.level_ratio != 1:
            parts.append(f"cut at {format_significant(self.level_ratio, 4)} × level")
        if self.outliers == "noise":
            parts.append("outliers as noise")
        if self.min_cluster_size is not None and self.min_cluster_size > 1:
            parts.append(f"clusters of at least {self.min_cluster_size:,}")
        return ", ".join(parts)

    def fit(self, cloud: Cloud, warm: SvcModel | None = None, trajectory_count: int = 0) -> Stream[SvcModel]:
        if self.sigma is None or self.outlier_share is None:
            raise ValueError("sigma and outlier_share must be set before SvcMethod.fit is called.")
        unique_points, upper_bound = (
            find_unique_points(cloud.points, self.sigma),
            compute_upper_bound(self.outlier_share, len(cloud.points)),
        )
        beta = None if warm is None else compute_warm_start(cloud, unique_points, upper_bound, warm)
        if beta is not None:
            model = yield from self._fit_from_beta(cloud, unique_points, upper_bound, beta, trajectory_count)
            if not model.needs_cold_restart():
                return model
        return (
            yield from self._fit_from_beta(
                cloud,
                unique_points,
                upper_bound,
                compute_cold_start(unique_points.points, unique_points.counts, upper_bound),
                trajectory_count,
            )
        )

    def label(self, model: SvcModel) -> SvcClustering:
        segments_only, assigns_outliers = self.labelling == "spectral", self.outliers == "nearest"
        return build_clustering(
            SuperlevelSet(model, self.level_ratio, segments_only, assigns_outliers, self.min_cluster_size or 1)
        )

    def build_replay(self, model: SvcModel) -> list[Snapshot]:
        frames: list[Snapshot] = []
        unique_points, next_step_count = model.unique_points, 0.0
        beta = initialise_from_density(unique_points.points, unique_points.counts, model.upper_bound)
        # The step count doubles about fifteen times before convergence.
        spacing = max(_REPLAY_STEP_RATIO, 2 ** (15 * len(model.support_vectors.rows) / _MAX_REPLAY_SUPPORT_VECTORS))
        for state in solve_dual(unique_points.points, model.upper_bound * unique_points.counts, beta, stepwise=True):
            if state.step_count >= next_step_count or state.fraction_done == 1:
                next_step_count = max(state.step_count * spacing, state.step_count + 1)
                if frames and frames[-1].iteration == state.step_count:
                    frames.pop()
                frames.append(self._build_snapshot(model.cloud, unique_points, model.upper_bound, beta, state))
        return frames

    def _fit_from_beta(
        self, cloud: Cloud, unique_points: UniquePoints, upper_bound: float, beta: Floats, trajectory_count: int
    ) -> Stream[SvcModel]:
        next_step_count = next_fraction = 0.0
        for state in solve_dual(unique_points.points, upper_bound * unique_points.counts, beta):
            if (
                state.step_count >= next_step_count or state.fraction_done >= next_fraction
            ) and state.fraction_done < 1:
                next_step_count, next_fraction = (
                    state.step_count * _SNAPSHOT_STEP_RATIO + 1,
                    state.fraction_done + _SNAPSHOT_PROGRESS_INTERVAL,
                )
                progress_snapshot = Snapshot(iteration=state.step_count, progress=state.fraction_done)
                yield (
                    self._build_snapshot(cloud, unique_points, upper_bound, beta, state)
                    if trajectory_count
                    else progress_snapshot
                )
        return SvcModel(cloud, unique_points, upper_bound, beta, state.level)

    def _build_snapshot(
        self, cloud: Cloud, unique_points: UniquePoints, upper_bound: float, beta: Floats, state: SolverProgress
    ) -> Snapshot:
        model = SvcModel(
            cloud, unique_points, upper_bound, compute_by_slices(len(beta), lambda part: beta[part].copy()), state.level
        )
        density_spec = model.build_density_spec(self.level_ratio)
        return Snapshot(
            iteration=state.step_count,
            progress=state.fraction_done,
            density_spec=density_spec,
            support_vectors=model.support_vectors,
        )
