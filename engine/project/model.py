"""The project model: dataset, analysis settings and view."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from modescope.engine.cluster.svc.outlier_fraction import (
    compute_feasible_fraction,
    compute_upper_bound,
    is_unconstrained,
)
from modescope.engine.data.dataset import Dataset
from modescope.engine.method import AnyMethod
from modescope.engine.scene.colouring import ColourAnchors
from modescope.engine.scene.view import Layer, View

MAX_SIDES = 2


@dataclass(frozen=True)
class Analysis:
    method: AnyMethod
    automatic_settings: frozenset[str] = frozenset()
    """The settings whose present values Auto chose."""
    max_samples: int | None = None
    """Where given, the method is fitted to a sample of this size, and labels the rest by `predict`."""
    upper_bound: float | None = None
    """SVC's C, where the user set C rather than p. `method.outlier_share` then follows the number of points."""

    def __post_init__(self) -> None:
        if self.upper_bound is not None and not (
            self.upper_bound > 0 and "outlier_share" in self.method.tunable_settings
        ):
            raise ValueError(
                f"upper_bound must be positive and the method SVC, got {self.upper_bound} for {self.method.name}."
            )

    def count_fitted_points(self, point_count: int) -> int:
        """Return the n of p = 1/(nC) for a dataset of `point_count` points."""
        return max(min(point_count, self.max_samples or point_count), 1)

    def apply_upper_bound(self, point_count: int) -> Analysis:
        """Return a copy with the outlier fraction that `upper_bound`, if set, gives for `point_count` points."""
        if self.upper_bound is None:
            return self
        return self._replace_settings(
            outlier_share=compute_feasible_fraction(self.upper_bound, self.count_fitted_points(point_count))
        )

    def normalise_outlier_fraction(self, point_count: int) -> Analysis:
        """Return a copy with p = 0 instead of p <= 1/n. Both mean C = 1, but only p = 0 still does when n grows."""
        outlier_fraction = getattr(self.method, "outlier_share", None)
        if (
            self.upper_bound is None
            and outlier_fraction
            and is_unconstrained(compute_upper_bound(outlier_fraction, self.count_fitted_points(point_count)))
        ):
            return self._replace_settings(outlier_share=0.0)
        return self

    def _replace_settings(self, **settings: Any) -> Analysis:
        return replace(self, method=replace(self.method, **settings))

    def clear_automatic_settings(self, *extra_names: str) -> Analysis:
        """Return a copy in which `automatic_settings` and `extra_names` are None, so that Auto chooses them."""
        cleared = dict.fromkeys(self.automatic_settings | {*extra_names})
        return replace(self, method=replace(self.method, **cleared), automatic_settings=frozenset())


@dataclass(frozen=True, eq=False)
class Project:
    dataset: Dataset
    analyses: tuple[Analysis, ...]
    """One, or two side by side."""
    view: View
    """The active side's. The other side differs only in its layers."""
    note: str = ""
    """What to try, shown above the canvas."""
    missing_value: float | None = None
    """The data file's missing-value sentinel, which also applies to the next file read with these settings."""
    active_side: int = 0
    """An index into `analyses`."""
    inactive_layers: frozenset[Layer] | None = None
    """None means those of `view`."""
    colour_anchors: Mapping[int, ColourAnchors] = field(default_factory=dict)
    """By index into `analyses`. A side that has had no final result has no entry."""

    def get_layers(self, side_index: int) -> frozenset[Layer]:
        return (
            self.view.layers if side_index == self.active_side or self.inactive_layers is None else self.inactive_layers
        )
