"""Fits and colours an analysis on a worker thread, reusing the previous result."""

import time
from dataclasses import dataclass, replace
from functools import partial

from modescope.engine.cluster.analysis import run_analysis
from modescope.engine.data.dataset import Dataset
from modescope.engine.method import AnyMethod, Clustering, Stream
from modescope.engine.project.model import Analysis
from modescope.engine.scene.builder import TRAJECTORY_COUNT
from modescope.engine.scene.colouring import ColourAnchors, Colouring, RecentColours
from modescope.engine.tuning.auto import estimate_initial_settings
from modescope.gui.model.analysis_result import AnalysisResult


@dataclass(frozen=True, eq=False)
class AnalysisRequest:
    dataset: Dataset
    analysis: Analysis
    displayed_result: AnalysisResult | None
    """The displayed result, which the colour registry may have recoloured since the worker returned it."""
    recent_colours: RecentColours
    is_comparing: bool


class AnalysisFitter:
    """Holds the state that one run passes to the next. Only the worker thread accesses it."""

    def __init__(self, saved_colours: ColourAnchors | None) -> None:
        self._previous_result: AnalysisResult | None = None
        self._saved_colours = saved_colours

    def process_request(self, request: AnalysisRequest) -> Stream[AnalysisResult]:
        dataset, analysis, displayed = request.dataset, request.analysis, request.displayed_result
        if displayed is not None and self._previous_result is not None and displayed.fit is self._previous_result.fit:
            self._previous_result = displayed
        start_time, previous = time.perf_counter(), self._previous_result
        method = (
            self._get_provisional_method(analysis.method, dataset)
            if analysis.method.unset_settings
            else analysis.method
        )
        result = yield from run_analysis(
            method, dataset.cloud, previous.fit if previous else None, TRAJECTORY_COUNT, analysis.max_samples
        )
        colouring = self._assign_colours(request, result.clustering)
        elapsed_seconds = time.perf_counter() - start_time
        if previous is not None and previous.fit.model is result.model:
            elapsed_seconds = max(elapsed_seconds, previous.elapsed_seconds)
        self._previous_result = AnalysisResult(dataset, analysis, result, colouring, elapsed_seconds)
        return self._previous_result

    def _assign_colours(self, request: AnalysisRequest, clustering: Clustering) -> Colouring:
        ids, previous, is_provisional = (
            request.dataset.ids,
            self._previous_result,
            bool(request.analysis.method.unset_settings),
        )
        build_colouring = partial(Colouring.from_labels, ids, clustering.labels, centres=clustering.centres)
        if self._saved_colours is not None:
            preferences = self._saved_colours.predict_preferences(request.dataset, clustering)
            if not is_provisional:
                self._saved_colours = None
            return build_colouring(preferences=preferences)
        preferences = request.recent_colours.look_up_preferences(ids, clustering.labels)
        if previous is None:
            return build_colouring(preferences=preferences)
        if (
            previous.analysis.method.unset_settings
            and not is_provisional
            and len(previous.colouring.sizes) != len(clustering.centres)
        ):
            # Auto changed the provisional cluster count: restart the palette, unless there is another side to match.
            return build_colouring(preferences=preferences if request.is_comparing else None)
        return build_colouring(previous=previous.colouring, preferences=preferences)

    def _get_provisional_method(self, method: AnyMethod, dataset: Dataset) -> AnyMethod:
        """Return the settings to use until Auto finishes: the previous ones, if the point ids are unchanged."""
        previous = self._previous_result
        if previous is None or type(previous.fit.method) is not type(method) or previous.dataset.ids is not dataset.ids:
            return estimate_initial_settings(method, dataset.cloud)
        return replace(method, **{name: getattr(previous.fit.method, name) for name in method.unset_settings})
