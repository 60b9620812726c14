"""Evaluation of settings on a sample, shared by the sweep and the automatic selection."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from modescope.engine.cluster.analysis import FitResult, run_analysis
from modescope.engine.core.parallel import raise_if_cancelled
from modescope.engine.core.streams import run_to_completion
from modescope.engine.core.types import NOISE, Indices, Labels, Points
from modescope.engine.density.bandwidth import Bandwidth
from modescope.engine.method import AnyMethod, Cloud
from modescope.engine.tuning.subsampling import get_weights, resample_unweighted, sample_unique_points

SECONDARY_PARAMETER_VALUES = {"outlier_share": (0.02, 0.1, 0.3, 0.5, 0.7, 0.9)}
"""The candidate values of each tunable setting other than σ."""


@dataclass(frozen=True, eq=False)
class TrialResult:
    """A method's settings and its clustering of the sample."""

    method: AnyMethod
    labels: Labels
    cluster_sizes: Indices
    support_vector_fraction: float | None

    @property
    def cluster_count(self) -> int:
        return len(self.cluster_sizes)


class TrialRunner:
    """Runs warm-started trials on a sample that holds `sample_fraction` of the total weight."""

    def __init__(self, sample: Cloud, sample_fraction: float) -> None:
        self.sample, self.sample_fraction = sample, sample_fraction
        self.last_result: FitResult | None = None

    def run_trial(self, method: AnyMethod) -> TrialResult:
        raise_if_cancelled()
        sample_method = method
        if min_cluster_size := get_setting(method, "min_cluster_size"):
            sample_method = replace_settings(
                method, min_cluster_size=max(1, round(min_cluster_size * self.sample_fraction))
            )
        self.last_result = run_to_completion(run_analysis(sample_method, self.sample, self.last_result))
        labels, support = self.last_result.clustering.labels, self.last_result.clustering.support_vectors
        support_vector_fraction = None if support is None else len(support.rows) / len(labels)
        return TrialResult(method, labels, np.bincount(labels[labels != NOISE]), support_vector_fraction)


def build_trial_runner(method: AnyMethod, cloud: Cloud, max_points: int) -> TrialRunner:
    """Return a runner on a sample of at most `max_points` points, weighted only if `method.uses_weights`."""
    if len(cloud.points) <= max_points and (cloud.weights is None or method.uses_weights):
        return TrialRunner(cloud, 1.0)
    if method.uses_weights:
        return TrialRunner(sample_unique_points(cloud, max_points), 1.0)
    total = float(get_weights(cloud).sum())
    count = min(max_points, round(total))
    return TrialRunner(resample_unweighted(cloud, count), count / total)


def drop_unused_weights(method: AnyMethod, cloud: Cloud) -> Cloud:
    """Return the cloud without the weights that the method would not use."""
    return cloud if method.uses_weights else replace(cloud, weights=None)


def find_secondary_parameter(names: tuple[str, ...]) -> str | None:
    return next((name for name in names if name in SECONDARY_PARAMETER_VALUES), None)


def get_setting(method: AnyMethod, name: str) -> Any:
    """Return a setting that only some methods have, or None."""
    return getattr(method, name, None)


def replace_settings(method: AnyMethod, **settings: Any) -> AnyMethod:
    return replace(method, **settings)


def get_kernel_name(method: AnyMethod) -> str:
    return get_setting(method, "kernel") or "gaussian"


def whiten_by_shape(method: AnyMethod, points: Points) -> Points:
    """Return `points` in the coordinates in which the method's kernel is isotropic."""
    return Bandwidth(1.0, get_setting(method, "shape")).whiten(points, np.median(points, axis=0))
