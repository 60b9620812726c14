"""Search for the settings with which a method reproduces a reference partition."""

from collections.abc import Generator, Iterator
from dataclasses import dataclass, replace
from itertools import islice

import numpy as np

from modescope.engine.core.types import NOISE, Floats
from modescope.engine.method import AnyMethod
from modescope.engine.tuning.metrics import SparseContingencyTable
from modescope.engine.tuning.partition_search import ReferencePartition
from modescope.engine.tuning.trial import (
    SECONDARY_PARAMETER_VALUES,
    TrialResult,
    TrialRunner,
    find_secondary_parameter,
    replace_settings,
)

_SIGMA_STEP_RATIO = 2 ** (1 / 3)
# The max. number of σ steps below the reference partition's σ.
_MAX_DOWNWARD_STEPS = 4
# At this score, the labels differ from the reference partition only in a few boundary points.
_TARGET_SCORE = 0.985
# The target score falls by this much for each value of the secondary parameter that fails to reach it.
_TARGET_SCORE_DECREMENT = 0.015
# Below this score, these fractions of a step on both sides of the best σ are evaluated too.
_REFINEMENT_THRESHOLD, _REFINEMENT_STEP_FRACTIONS = 0.92, (1 / 2, 1 / 4)
# A sample with at least this fraction of the rows is representative of the full data.
_MIN_REPRESENTATIVE_FRACTION = 0.5
# Settings without post-processing are easier to read and to reproduce, so post-processing has a score penalty.
# A wrong cluster count has the same penalty, multiplied by log2(1 + count error).
_POSTPROCESSING_PENALTY = _CLUSTER_COUNT_PENALTY = 0.02
# σ is too small if the score is this far below the best, or if excess clusters exceed this fraction of the points.
_MAX_SCORE_DROP, _OVERSEGMENTATION_FRACTION = 0.05, 0.3


@dataclass(frozen=True, eq=False)
class ScoredTrial:
    trial: TrialResult
    score: float


@dataclass(frozen=True, eq=False)
class ParameterSearch:
    runner: TrialRunner
    target: ReferencePartition
    """Its labels refer to `runner.sample`, and its σ is converted for the method's kernel."""
    max_sigma: float
    is_sampled: bool

    def find_best_trial(self, method: AnyMethod, max_trials: int | None = None) -> Generator[float, None, ScoredTrial]:
        """Yield the progress, and return the best trial. Explicit settings of `method` are unchanged."""
        secondary_parameter = find_secondary_parameter(method.unset_settings)
        variants = (
            [
                replace_settings(method, **{secondary_parameter: value})
                for value in self._order_secondary_values(secondary_parameter)
            ]
            if secondary_parameter
            else [method]
        )
        scored_trials: list[ScoredTrial] = []
        for index, variant in enumerate(variants):
            for scored in islice(self._scan_sigma(variant), max_trials):
                scored_trials.append(scored)
                yield index / len(variants)
                if scored.score >= _TARGET_SCORE:
                    break
            if max(scored.score for scored in scored_trials) >= _TARGET_SCORE - _TARGET_SCORE_DECREMENT * index:
                break
        best = max(scored_trials, key=_get_ranking_key)
        # In high dimensions, the σ that connects each cluster can be close to the σ that merges the clusters.
        for step_fraction in _REFINEMENT_STEP_FRACTIONS if method.sigma is None and max_trials is None else ():
            if best.score < _REFINEMENT_THRESHOLD:
                variant = replace_settings(
                    best.trial.method, **dict.fromkeys(_get_unset_postprocessing_settings(method))
                )
                assert variant.sigma is not None
                nearby = (
                    replace(variant, sigma=variant.sigma * _SIGMA_STEP_RATIO**power)
                    for power in (step_fraction, -step_fraction)
                )
                best = max(
                    best,
                    *(self._select_postprocessing(self.runner.run_trial(other)) for other in nearby),
                    key=_get_ranking_key,
                )
        return best

    def _order_secondary_values(self, name: str) -> tuple[float, ...]:
        """Return the secondary parameter's values, interleaved so that the search covers their range early."""
        values = SECONDARY_PARAMETER_VALUES[name]
        # Rows outside the sample can connect clusters, and the lowest values would not separate them.
        return (
            values[3::2] + values[1:2] + values[::2]
            if self.runner.sample_fraction < _MIN_REPRESENTATIVE_FRACTION
            else values[1::2] + values[::2]
        )

    def _scan_sigma(self, method: AnyMethod) -> Iterator[ScoredTrial]:
        """Increase σ from `target.sigma` until too few clusters remain, then decrease it until over-segmentation."""
        if method.sigma is not None:
            yield self._score_trial(self.runner.run_trial(method))
            return
        steps_up = max(int(np.log(self.max_sigma / self.target.sigma) / np.log(_SIGMA_STEP_RATIO)), 0)
        scores: dict[int, float] = {}
        counts: dict[int, int] = {}
        for direction, steps in (1, range(steps_up + 1)), (-1, range(-1, -_MAX_DOWNWARD_STEPS - 1, -1)):
            for step in steps:
                if direction < 0 and self._should_stop_decreasing_sigma(
                    counts[step + 1], scores[step + 1], max(scores.values())
                ):
                    break
                raw_trial = self.runner.run_trial(replace(method, sigma=self.target.sigma * _SIGMA_STEP_RATIO**step))
                scored = self._select_postprocessing(raw_trial)
                scores[step], counts[step] = scored.score, raw_trial.cluster_count
                yield scored
                if direction > 0 and raw_trial.cluster_count < max(self.target.cluster_count, 2):
                    break

    def _should_stop_decreasing_sigma(self, count: int, score: float, best: float) -> bool:
        """Excess clusters only increase as σ falls, so at best a smaller σ improves the post-processed score."""
        cannot_improve = score < best - _MAX_SCORE_DROP or best >= _TARGET_SCORE - _POSTPROCESSING_PENALTY
        return self._is_oversegmented(count) or (count > self.target.cluster_count and cannot_improve)

    def _is_oversegmented(self, count: int) -> bool:
        return count > self.target.cluster_count + _OVERSEGMENTATION_FRACTION * len(self.target.labels)

    def _select_postprocessing(self, raw_trial: TrialResult) -> ScoredTrial:
        """Return the best of `raw_trial` unchanged, with modes merged, and with small clusters dropped."""
        if raw_trial.cluster_count <= self.target.cluster_count:
            # Rows outside the sample may form small clusters that the sample lacks.
            return self._score_trial(self._drop_small_clusters(raw_trial) if self.is_sampled else raw_trial)
        merged = raw_trial if self._is_oversegmented(raw_trial.cluster_count) else self._merge_modes(raw_trial)
        postprocessed = [
            self._drop_small_clusters(merged)
            if self.is_sampled or merged.cluster_count > self.target.cluster_count
            else merged
        ]
        if merged is not raw_trial:
            # In high dimensions an isolated point can be more prominent than a cluster, so only size separates them.
            postprocessed.append(self._drop_small_clusters(raw_trial))
        options = [
            self._score_trial(trial, _POSTPROCESSING_PENALTY) for trial in postprocessed if trial is not raw_trial
        ]
        return max(
            options if options and self.is_sampled else [*options, self._score_trial(raw_trial)], key=_get_ranking_key
        )

    def _merge_modes(self, trial: TrialResult) -> TrialResult:
        if "min_prominence" not in _get_unset_postprocessing_settings(trial.method):
            return trial
        assert self.runner.last_result is not None
        min_kept, max_dropped = self._find_threshold_bracket(self.runner.last_result.model.prominences)
        return self.runner.run_trial(replace_settings(trial.method, min_prominence=(min_kept + max_dropped) / 2))

    def _drop_small_clusters(self, trial: TrialResult) -> TrialResult:
        if "min_cluster_size" not in _get_unset_postprocessing_settings(trial.method):
            return trial
        assert self.runner.last_result is not None
        outliers, weights = self.runner.last_result.clustering.is_outlier, self.runner.sample.weights
        inlier_labels = trial.labels if outliers is None else np.where(outliers, NOISE, trial.labels)
        min_kept, max_dropped = self._find_threshold_bracket(
            np.bincount(inlier_labels - NOISE, weights)[1:] / self.runner.sample_fraction
        )
        min_cluster_size = round(np.sqrt(min_kept * (max_dropped + 1 / self.runner.sample_fraction)))
        if min_cluster_size < 2:
            return trial
        method = replace_settings(trial.method, min_cluster_size=min_cluster_size)
        return self.runner.run_trial(method) if max_dropped else replace(trial, method=method)

    def _find_threshold_bracket(self, values: Floats) -> tuple[float, float]:
        """Return the k-th largest of `values` and the next one (or 0), where k is `target.cluster_count`."""
        descending = np.append(np.sort(values)[::-1], [0.0, 0.0])
        count = max(min(self.target.cluster_count, len(values)), 1)
        return float(descending[count - 1]), float(descending[count])

    def _score_trial(self, trial: TrialResult, penalty: float = 0.0) -> ScoredTrial:
        # Each noise point is scored as a singleton cluster.
        labels = np.where(trial.labels == NOISE, trial.cluster_count + np.arange(len(trial.labels)), trial.labels)
        agreement = SparseContingencyTable.from_labels(
            self.target.labels, labels, self.runner.sample.weights
        ).adjusted_rand_index
        log_count_error = np.log2(1 + abs(trial.cluster_count - self.target.cluster_count))
        return ScoredTrial(trial, float(agreement - penalty - _CLUSTER_COUNT_PENALTY * log_count_error))


def _get_ranking_key(scored: ScoredTrial) -> tuple[float, float | None]:
    """Break score ties by the larger σ, which gives fewer small clusters and is faster to fit."""
    return round(scored.score, 3), scored.trial.method.sigma


def _get_unset_postprocessing_settings(method: AnyMethod) -> list[str]:
    """Return the names of the post-processing settings that `method` has and that are None."""
    return [name for name in ("min_prominence", "min_cluster_size") if getattr(method, name, 0) is None]
