"""The panel for support vector clustering."""

import math
from dataclasses import replace

from modescope.engine.cluster.svc.method import SvcMethod
from modescope.engine.cluster.svc.model import SvcModel
from modescope.engine.cluster.svc.outlier_fraction import (
    compute_outlier_fraction,
    compute_upper_bound,
    is_unconstrained,
)
from modescope.engine.core.formatting import format_significant
from modescope.engine.scene.view import Layer
from modescope.gui.controllers.session import Session
from modescope.gui.panels.controls import LogParameterControl
from modescope.gui.panels.methods.base import MAX_INTEGER_SETTING, MethodPanel

_UPPER_BOUND_TOOLTIP = (
    "The most weight that one point may have. A lower C lets more points be outliers, which can cut a bridge."
)
_RADIUS_TOOLTIP = "Cut the same solution at another distance R(x) from the sphere's centre. A smaller R parts clusters."
# The range of level_ratio, in descending order so that R increases to the right.
_LEVEL_RATIO_RANGE = 3.0, 0.1


def _convert_ratio_to_slider_value(ratio: float) -> float:
    """Map level_ratio to the slider. The kernel sum is nearly flat inside, so ratios near 1 need the finest steps."""
    return math.exp(-math.cbrt(math.log(ratio)))


def _convert_slider_value_to_ratio(slider_value: float) -> float:
    return float(format_significant(math.exp(-(math.log(slider_value) ** 3)), 5))


class SvcPanel(MethodPanel):
    method = SvcMethod
    tooltip = "Support vector clustering: the pieces of the smallest sphere around the points in feature space"
    layers = {
        Layer.DENSITY: ("Inside", "Shade the region inside the sphere"),
        Layer.CONTOURS: ("More levels", "Draw further levels of R(x) around the boundary"),
        Layer.SUPPORT_VECTORS: ("Support vectors", "Ring the support vectors, sized by β, and cross the outliers"),
        Layer.BASINS: ("Regions", "Colour every place by the cluster that it would join"),
    }
    tab_titles = ("Sweep", "Spectrum", "Table", "Score")

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.upper_bound_control = self.add_log_control(
            LogParameterControl("C", _UPPER_BOUND_TOOLTIP, "Auto", "Choose C from the data"), self._set_upper_bound
        )
        self.upper_bound_control.slider.value_selected.connect(self._set_upper_bound)
        self.upper_bound_control.detail_label.setToolTip("p = 1 / (nC): at most this share of the points are outliers")
        self.upper_bound_control.button.clicked.connect(self._toggle_auto)
        self.radius_control = self.add_log_control(
            LogParameterControl("R", _RADIUS_TOOLTIP, "Sphere", "Cut at the sphere's own radius", 6), self._set_radius
        )
        self.radius_control.slider.value_selected.connect(
            lambda slider_value: self.change_settings(level_ratio=_convert_slider_value_to_ratio(slider_value))
        )
        self.radius_control.button.clicked.connect(self._reset_level_ratio)
        self.add_combo_box(
            "labelling",
            "Labelling",
            "Contour: a cluster is a connected piece of the region. Spectral: points join where the straight "
            "segment between them stays inside, as in the paper.",
            {"contour": "Contour", "spectral": "Spectral"},
        )
        postprocessing_form = self.add_postprocessing_section("What becomes of outliers and of very small clusters")
        rules = {"nearest": "Join the nearest", "noise": "Are noise"}
        postprocessing_form.add_combo_box(
            "outliers", "Outliers", "Give an outlier the nearest inside point's label, or none", rules
        )
        size_tip = "A piece with fewer inside points is no cluster, and its points count as outliers"
        postprocessing_form.add_integer_box(
            "min_cluster_size", "Min. cluster size", size_tip, (0, MAX_INTEGER_SETTING), optional=True
        )

    def refresh(self) -> None:
        super().refresh()
        point_count, fraction, ratio = (
            self._count_fitted_points(),
            self.get_setting("outlier_share"),
            self.get_setting("level_ratio"),
        )
        upper_bound = None if fraction is None else compute_upper_bound(fraction, point_count)
        self.upper_bound_control.number_box.show_value(
            None if upper_bound is None else max(upper_bound, self.document.analysis.upper_bound or 0)
        )
        self.upper_bound_control.slider.show_value(upper_bound, 1 / point_count, 1.0)
        self.upper_bound_control.detail_label.setText(
            ""
            if upper_bound is None
            else "no outliers"
            if is_unconstrained(upper_bound)
            else f"p = {format_significant(100 * fraction)}%"
        )
        self.upper_bound_control.button.setChecked(self.is_automatic("outlier_share"))
        sphere = self._get_sphere()
        self.radius_control.number_box.setEnabled(sphere is not None)
        self.radius_control.number_box.show_value(None if sphere is None else sphere.compute_radius(ratio))
        self.radius_control.slider.show_value(
            _convert_ratio_to_slider_value(ratio), *map(_convert_ratio_to_slider_value, _LEVEL_RATIO_RANGE)
        )
        self.radius_control.detail_label.setText("" if ratio == 1 else f"f × {format_significant(ratio, 5)}")
        self.radius_control.button.setChecked(ratio == 1)

    def _count_fitted_points(self) -> int:
        return self.document.analysis.count_fitted_points(len(self.document.dataset))

    def _get_sphere(self) -> SvcModel | None:
        result = self.session.controller.latest_result
        return result.fit.model if result is not None and isinstance(result.fit.model, SvcModel) else None

    def _set_upper_bound(self, upper_bound: float) -> None:
        try:
            compute_outlier_fraction(upper_bound, self._count_fitted_points())
        except ValueError as error:
            self.session.report_error(error)
            return
        analysis = self.document.analysis
        changed = replace(
            analysis, upper_bound=upper_bound, automatic_settings=analysis.automatic_settings - {"outlier_share"}
        )
        self.document.set_analysis(changed.apply_upper_bound(len(self.document.dataset)), "Change settings")

    def _toggle_auto(self, is_checked: bool) -> None:
        self.change_settings(outlier_share=None if is_checked else self.get_setting("outlier_share"))
        self.refresh()

    def _set_radius(self, radius: float) -> None:
        if (sphere := self._get_sphere()) is None:
            return
        if (ratio := sphere.compute_level_ratio(radius)) > 0:
            self.change_settings(level_ratio=ratio)
        else:
            max_radius = format_significant(sphere.compute_radius(0), 6)
            self.session.error_changed.emit(f"No place is that far from the centre: R must be under {max_radius}.")

    def _reset_level_ratio(self) -> None:
        self.change_settings(level_ratio=1.0)
        self.refresh()
