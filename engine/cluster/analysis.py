"""The fit-and-label pipeline shared by the GUI, the command line and the estimators."""

from dataclasses import dataclass, replace
from typing import Any

from modescope.engine.cluster.sampling import expand_snapshot, extend_clustering, subsample_cloud
from modescope.engine.core.types import Indices
from modescope.engine.method import AnyMethod, Cloud, Clustering, SizeLimitError, Snapshot, Stream


@dataclass(frozen=True, eq=False)
class FitResult:
    cloud: Cloud
    method: AnyMethod
    model: Any
    clustering: Clustering
    sample_rows: Indices | None = None
    """The rows that the model was fitted to, if not all."""

    @property
    def caption(self) -> str:
        if self.sample_rows is None:
            return self.method.format_settings(len(self.cloud.ids))
        return f"{self.method.format_settings(len(self.sample_rows))}, fitted to a sample of {len(self.sample_rows):,}"


def check_size_limit(method: AnyMethod, cloud: Cloud) -> None:
    count, dimensions = cloud.points.shape
    if count > (limit := method.get_size_limit(dimensions)):
        raise SizeLimitError(method.title, count, limit)


def run_analysis(
    method: AnyMethod,
    cloud: Cloud,
    previous: FitResult | None = None,
    trajectory_count: int = 0,
    max_samples: int | None = None,
) -> Stream[FitResult]:
    """Fit and label with a `method` that has no unset setting, reusing `previous` where it is still valid.

    With `max_samples`, at most that many points are fitted, and the rest are labelled by `predict`.
    """
    if max_samples is not None and max_samples < len(cloud.ids):
        rows, sample = subsample_cloud(cloud, max_samples)
        result = yield from run_analysis(method, sample, previous)
        full_cloud = cloud if method.uses_weights else replace(cloud, weights=None)
        return replace(
            result, cloud=cloud, clustering=extend_clustering(result.clustering, rows, full_cloud), sample_rows=rows
        )
    check_size_limit(method, cloud)
    if (
        previous is not None
        and previous.cloud is cloud
        and previous.sample_rows is None
        and method.has_same_fit_settings(previous.method)
    ):
        model = previous.model
    else:
        warm_start = previous.model if previous is not None and type(previous.method) is type(method) else None
        model = yield from method.fit(cloud, warm_start, trajectory_count)
    return FitResult(cloud, method, model, method.label(model))


def build_replay(result: FitResult) -> list[Snapshot]:
    """Return the snapshots from a cold start to `result`."""
    snapshots = result.method.build_replay(result.model)
    return (
        snapshots
        if result.sample_rows is None
        else [expand_snapshot(snapshot, result.sample_rows, len(result.cloud.ids)) for snapshot in snapshots]
    )
