"""Automatic selection of unset settings: find a reference partition, then the settings that reproduce it."""

from collections.abc import Generator
from dataclasses import dataclass, fields, replace

from modescope.engine.core.streams import run_to_completion
from modescope.engine.density.kernel_sum import ExactKernelSum
from modescope.engine.method import AnyMethod, Cloud
from modescope.engine.tuning.bandwidth_rules import compute_gradient_reference_sigma, convert_gaussian_sigma
from modescope.engine.tuning.parameter_search import ParameterSearch
from modescope.engine.tuning.partition_search import ReferencePartition, find_reference_partitions
from modescope.engine.tuning.scales import compute_extent, remove_distant_outliers
from modescope.engine.tuning.subsampling import build_cloud, get_weights, sample_unique_points
from modescope.engine.tuning.trial import (
    SECONDARY_PARAMETER_VALUES,
    build_trial_runner,
    drop_unused_weights,
    find_secondary_parameter,
    get_kernel_name,
    get_setting,
    replace_settings,
    whiten_by_shape,
)

_INITIAL_ESTIMATE_POINTS = 1000
# Max. sample size of the partition search, by dimension count. Above 2, the cost per point grows with the sample.
_MAX_SEARCH_POINTS, _DEFAULT_MAX_SEARCH_POINTS = {1: 20_000, 2: 20_000, 3: 5000}, 1800
# A larger dataset may have more clusters, so the sample grows by its base size per increment, up to a max. multiplier.
_POINTS_PER_SAMPLE_INCREMENT, _MAX_SAMPLE_MULTIPLIER = 400_000, 3
# Up to this dimension count, trials of a method that supports weights use the whole search sample.
_MAX_FULL_SAMPLE_DIMENSIONS = 24
# Otherwise they use a subsample with this min. row count, in total and per cluster.
_MIN_TRIAL_ROWS, _DEFAULT_MIN_TRIAL_ROWS, _MIN_TRIAL_ROWS_PER_CLUSTER = {1: 2500, 2: 2500, 3: 1500}, 600, 40
_MAX_TRIALS_PER_ALTERNATIVE = 2
# The fraction of the progress range that is assigned to the partition search.
_SEARCH_PROGRESS_FRACTION = 0.6


@dataclass(frozen=True)
class Candidate:
    method: AnyMethod
    cluster_count: int
    is_estimate: bool
    """Whether `cluster_count` was computed on a sample."""


@dataclass(frozen=True)
class AutoSelection:
    method: AnyMethod
    """Has no unset settings. Explicit settings are unchanged."""
    automatic_settings: frozenset[str]
    """The names of the settings that were selected automatically."""
    reason: str
    alternatives: tuple[Candidate, ...] = ()


def estimate_initial_settings(method: AnyMethod, cloud: Cloud) -> AnyMethod:
    """Return `method` with constant-time estimates of its unset settings, for an initial preview."""
    if secondary_parameter := find_secondary_parameter(method.unset_settings):
        method = replace_settings(method, **{secondary_parameter: SECONDARY_PARAMETER_VALUES[secondary_parameter][1]})
    if method.sigma is not None:
        return method
    points = whiten_by_shape(method, cloud.points[:: max(1, len(cloud.points) // _INITIAL_ESTIMATE_POINTS)])
    return replace(
        method,
        sigma=compute_gradient_reference_sigma(build_cloud(remove_distant_outliers(points)), get_kernel_name(method)),
    )


def select_settings(
    method: AnyMethod, cloud: Cloud, max_alternatives: int = 3
) -> Generator[float, None, AutoSelection]:
    """Yield the progress in [0, 1] and return the selection, which is independent of the row order."""
    if not method.unset_settings:
        return AutoSelection(method, frozenset(), "Every setting was given.")
    yield 0.0
    unique_cloud = sample_unique_points(drop_unused_weights(method, cloud), len(cloud.points))
    sample, count = _draw_search_sample(unique_cloud), get_setting(method, "n_clusters")
    search = find_reference_partitions(whiten_by_shape(method, sample.points), get_weights(sample), count)
    partitions = yield from _rescale_progress(search, 0, _SEARCH_PROGRESS_FRACTION)
    is_sampled = sample is not unique_cloud
    best, *others = (
        _build_parameter_search(method, sample, partition, is_sampled)
        for partition in partitions[: 1 + max_alternatives]
    )
    selected = (yield from _rescale_progress(best.find_best_trial(method), _SEARCH_PROGRESS_FRACTION, 1)).trial
    alternatives: dict[int, Candidate] = {}
    for parameter_search in others if method.sigma is None else ():
        fixed_settings = {name: getattr(selected.method, name) for name in method.unset_settings if name != "sigma"}
        trial = run_to_completion(
            parameter_search.find_best_trial(replace_settings(method, **fixed_settings), _MAX_TRIALS_PER_ALTERNATIVE)
        ).trial
        alternatives.setdefault(
            trial.cluster_count, Candidate(trial.method, trial.cluster_count, parameter_search.is_sampled)
        )
    return AutoSelection(
        selected.method,
        frozenset(f.name for f in fields(method) if getattr(selected.method, f.name) != getattr(method, f.name)),
        _format_reason(
            partitions[0].cluster_count,
            selected.cluster_count,
            is_count_given=count is not None,
            is_sampled=best.is_sampled,
        ),
        tuple(candidate for candidate in alternatives.values() if candidate.cluster_count != selected.cluster_count),
    )


def _draw_search_sample(unique_cloud: Cloud) -> Cloud:
    size, dimensions = unique_cloud.points.shape
    max_points = min(1 + size // _POINTS_PER_SAMPLE_INCREMENT, _MAX_SAMPLE_MULTIPLIER) * _MAX_SEARCH_POINTS.get(
        dimensions, _DEFAULT_MAX_SEARCH_POINTS
    )
    return unique_cloud if size <= max_points else sample_unique_points(unique_cloud, max_points)


def _build_parameter_search(
    method: AnyMethod, sample: Cloud, partition: ReferencePartition, is_sampled: bool
) -> ParameterSearch:
    dimensions = sample.points.shape[1]
    row_count = max(
        _MIN_TRIAL_ROWS.get(dimensions, _DEFAULT_MIN_TRIAL_ROWS), _MIN_TRIAL_ROWS_PER_CLUSTER * partition.cluster_count
    )
    uses_full_sample = method.uses_weights and dimensions <= _MAX_FULL_SAMPLE_DIMENSIONS
    runner = build_trial_runner(method, sample, len(sample.points) if uses_full_sample else row_count)
    labels = partition.labels
    if runner.sample is not sample:
        labels = labels[ExactKernelSum(sample.points, None).find_nearest(runner.sample.points)[0][:, 0]]
    points = whiten_by_shape(method, sample.points)
    factor = convert_gaussian_sigma(1.0, get_kernel_name(method), dimensions)
    target = replace(partition, labels=labels, sigma=factor * partition.sigma)
    return ParameterSearch(
        runner,
        target,
        factor * 2 * compute_extent(points),
        is_sampled or len(runner.sample.points) < len(sample.points),
    )


def _rescale_progress[T](task: Generator[float, None, T], start: float, end: float) -> Generator[float, None, T]:
    """Map the progress of `task` from [0, 1] to [`start`, `end`], and return its result."""
    while True:
        try:
            yield float(start + (end - start) * next(task))
        except StopIteration as stop:
            result: T = stop.value
            return result


def _format_reason(peak_count: int, cluster_count: int, is_count_given: bool, is_sampled: bool) -> str:
    if is_count_given:
        return f"These settings come closest to the {peak_count:,} clearest peaks of the density."
    if peak_count == 1:
        return "No second peak of the density stands out from sampling noise, so Auto aimed for one cluster."
    summary = f"{peak_count:,} peaks of the density stand out from sampling noise"
    if cluster_count != peak_count:
        return f"{summary}, and these settings come closest to them."
    return f"{summary}, and these settings separate them{' in a sample' if is_sampled else ''}."
