"""Points, settings, view, selection and undo: the only mutable state. Use it from the GUI thread only."""

import itertools
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from PySide6.QtCore import QObject, Signal

from modescope.engine.cluster.registry import METHODS
from modescope.engine.core.types import Indices, Points
from modescope.engine.data.dataset import Dataset, Edit
from modescope.engine.data.table import Role
from modescope.engine.method import AnyMethod
from modescope.engine.project.model import Analysis, Project
from modescope.engine.scene.colouring import ColourAnchors, ColourRegistry
from modescope.engine.scene.extents import compute_bounding_extent
from modescope.engine.scene.projection import ViewPlane
from modescope.engine.scene.view import View
from modescope.gui.model.history import NO_GESTURE, EditPointsCommand, SetValueCommand, UndoCommand, UndoHistory

_EMPTY_SELECTION: Indices = np.zeros(0, np.int64)


def create_project(dataset: Dataset, note: str = "") -> Project:
    """Return a project that clusters a dataset with the first method, on Auto."""
    return Project(dataset, (Analysis(next(iter(METHODS.values()))()),), View(), note)


def create_empty_project(names: tuple[str, ...] = ("x", "y")) -> Project:
    return create_project(Dataset.from_points(np.zeros((0, len(names))), names))


class Document(QObject):
    opened = Signal()
    """Another project was opened. `dataset_replaced` is emitted first."""
    dataset_replaced = Signal()
    """The table, its roles or its scaling changed, so ids and earlier results are invalid."""
    points_changed = Signal()
    analyses_changed = Signal()
    """A setting changed, or the number of analyses, or which one is active."""
    view_changed = Signal()
    selection_changed = Signal()
    gesture_ended = Signal()

    def __init__(self, parent: QObject | None = None) -> None:
        super().__init__(parent)
        self.history = UndoHistory(self)
        self._gesture_ids = itertools.count()
        self.open_project(create_empty_project())

    # The project as a whole

    def open_project(self, project: Project, path: Path | None = None, title: str = "Untitled") -> None:
        """Replace everything. `path` is the data or project file that it came from."""
        self.path, self.title, self.note = path, path.name if path else title, project.note
        self._missing_value, self.active_index = project.missing_value, project.active_side
        self.view, self._inactive_layers = project.view, project.get_layers(1 - project.active_side)
        self.colour_registry = ColourRegistry()
        self._gesture_id = NO_GESTURE
        self._analyses_by_side_and_method: dict[tuple[int, str], Analysis] = {}
        analyses = tuple(analysis.normalise_outlier_fraction(len(project.dataset)) for analysis in project.analyses)
        self._replace_state((project.dataset, analyses, project.view), project.colour_anchors)
        self.history.clear()
        # Clearing an empty stack leaves it marked as unsaved, as pasted or restored work is.
        self.history.setClean()
        self.opened.emit()

    def to_project(self) -> Project:
        return Project(
            self.dataset,
            self.analyses,
            self.view,
            self.note,
            self._missing_value,
            active_side=self.active_index,
            inactive_layers=self._inactive_layers if len(self.analyses) > 1 else None,
            colour_anchors={
                index: anchors for index, anchors in self.colour_anchors.items() if index < len(self.analyses)
            },
        )

    @property
    def has_unsaved_changes(self) -> bool:
        """Any change to a user's file counts. For an example, changes to the data count, but settings do not."""
        clean_index = self.history.cleanIndex()
        if self.history.isClean():
            return False
        commands = (
            self.history.command(index) for index in range(*sorted((max(clean_index, 0), self.history.index())))
        )
        return (
            self.path is not None
            or clean_index < 0
            or any(isinstance(c, UndoCommand) and c.changes_data for c in commands)
        )

    def replace_dataset(self, dataset: Dataset, text: str) -> None:
        """Change the roles or the scaling. If σ then has other units, Auto selects it again."""
        analyses, view = self.analyses, self.view
        if _get_units_key(dataset) != _get_units_key(self.dataset):
            analyses, view = tuple(map(_reset_for_other_units, analyses)), View()
        elif _get_column_names(dataset, Role.WEIGHT) != _get_column_names(self.dataset, Role.WEIGHT) or len(
            dataset
        ) != len(self.dataset):
            analyses = tuple(analysis.clear_automatic_settings() for analysis in analyses)
        before, after = (self.dataset, self.analyses, self.view), (dataset, analyses, view)
        self.history.push_or_merge(
            SetValueCommand(text, NO_GESTURE, before, after, self._replace_state, changes_data=True)
        )

    def _replace_state(
        self,
        state: tuple[Dataset, tuple[Analysis, ...], View],
        colour_anchors: Mapping[int, ColourAnchors] = frozendict(),
    ) -> None:
        self.dataset, analyses, view = state
        self.analyses = self._apply_upper_bounds(analyses)
        # Layers are not part of the undo history.
        self.view = replace(view, layers=self.view.layers)
        self.colour_anchors = dict(colour_anchors)
        """By side index: the colours of the last final result, or until there is one, those of the opened project."""
        self.plane = ViewPlane.from_view(self.dataset, self.view)
        self.selection = _EMPTY_SELECTION
        self._positions: Points | None = None
        self.view = self._ensure_extent(self.view)
        self._analyses_by_side_and_method.clear()
        for signal in (self.dataset_replaced, self.analyses_changed, self.view_changed, self.selection_changed):
            signal.emit()

    # Gestures

    @property
    def is_in_gesture(self) -> bool:
        return self._gesture_id != NO_GESTURE

    def begin_gesture(self) -> None:
        """Until `end_gesture`, changes of one kind merge into one undo command."""
        self._gesture_id = next(self._gesture_ids)

    def end_gesture(self) -> None:
        if self.is_in_gesture:
            self._gesture_id = NO_GESTURE
            self.gesture_ended.emit()

    # Points

    @property
    def positions(self) -> Points:
        """The points projected onto the view plane."""
        if self._positions is None:
            self._positions = self.plane.project_points(self.dataset.cloud.points)
        return self._positions

    def move_points(self, ids: Indices, coordinates: Points) -> None:
        self._push_edit("Move", Edit(ids, self.dataset.get_coordinates(ids), coordinates))

    def add_points(self, positions: Points) -> None:
        ids = self.dataset.next_id + np.arange(len(positions))
        self._push_edit(
            "Draw", Edit(ids, None, self.dataset.transform.inverse(self.plane.unproject_positions(positions)))
        )

    def remove_points(self, ids: Indices) -> None:
        self._push_edit("Erase", Edit(ids, self.dataset.get_coordinates(ids), None))

    def select_points(self, ids: Indices = _EMPTY_SELECTION) -> None:
        """Select the points with these ascending ids."""
        if not np.array_equal(ids, self.selection):
            self.selection = ids
            self.selection_changed.emit()

    def _push_edit(self, text: str, edit: Edit) -> None:
        if len(edit.ids):
            self.history.push_or_merge(EditPointsCommand(text, self._gesture_id, edit, self._apply_edit))

    def _apply_edit(self, edit: Edit) -> None:
        if edit.after is None:
            self.select_points(self.selection[~np.isin(self.selection, edit.ids, kind="table")])
        self.dataset, self._positions = self.dataset.apply_edit(edit), None
        self.analyses = self._apply_upper_bounds(self.analyses)
        self.points_changed.emit()

    # Settings

    @property
    def analysis(self) -> Analysis:
        """The active analysis, which the parameter dock edits."""
        return self.analyses[self.active_index]

    def activate_side(self, index: int) -> None:
        if index != self.active_index:
            layers, self._inactive_layers = self._inactive_layers, self.view.layers
            self.active_index = index
            self.change_view(layers=layers)
            self.analyses_changed.emit()

    def change_settings(self, **settings: Any) -> None:
        """Override settings of the active method. None resets a tunable setting to Auto."""
        method, automatic = self.analysis.method, self.analysis.automatic_settings
        # The post-processing settings that Auto selected are valid only for the σ that it selected.
        reset_settings = automatic - set(method.tunable_settings) if "sigma" in settings else frozenset()
        new_method = replace(method, **dict.fromkeys(reset_settings) | settings)
        upper_bound = None if "outlier_share" in settings else self.analysis.upper_bound
        analysis = replace(
            self.analysis,
            method=new_method,
            automatic_settings=automatic - reset_settings - set(settings),
            upper_bound=upper_bound,
        )
        self.set_analysis(analysis, "Change settings")

    def switch_method(self, method: type[AnyMethod]) -> None:
        """Switch to `method`, and restore its most recent settings."""
        if type(self.analysis.method) is not method:
            self._analyses_by_side_and_method[self.active_index, self.analysis.method.name] = self.analysis
            self.set_analysis(
                self._analyses_by_side_and_method.get((self.active_index, method.name), Analysis(method())),
                "Change method",
            )

    def set_analysis(self, analysis: Analysis, text: str) -> None:
        if (analyses := self._substitute_analysis(self.active_index, analysis)) != self.analyses:
            self.history.push_or_merge(
                SetValueCommand(text, self._gesture_id, self.analyses, analyses, self._set_analyses)
            )

    def set_compare_mode(self, is_enabled: bool) -> None:
        """Add a copy of the active analysis beside it, or keep only the active one."""
        kept_index, other_layers = self.active_index, self.view.layers

        def set_sides(analyses: tuple[Analysis, ...]) -> None:
            """Undo and redo return each side to its position, with its layers."""
            nonlocal other_layers
            if len(analyses) == 1:
                self.activate_side(kept_index)
                self.active_index, other_layers = 0, self._inactive_layers
            else:
                self.active_index, self._inactive_layers = kept_index, other_layers
            self._set_analyses(analyses)

        if is_enabled != (len(self.analyses) > 1):
            after = (self.analysis,) * (2 if is_enabled else 1)
            self.history.push_or_merge(SetValueCommand("Compare", NO_GESTURE, self.analyses, after, set_sides))
        self.activate_side(len(self.analyses) - 1)

    def set_analysis_without_undo(self, index: int, analysis: Analysis) -> None:
        """Apply a change made by Auto. It is not a user action, so it adds no undo command."""
        self._set_analyses(self._substitute_analysis(index, analysis))

    def _substitute_analysis(self, index: int, analysis: Analysis) -> tuple[Analysis, ...]:
        return (*self.analyses[:index], analysis, *self.analyses[index + 1 :])

    def _set_analyses(self, analyses: tuple[Analysis, ...]) -> None:
        self.analyses = self._apply_upper_bounds(analyses)
        self.analyses_changed.emit()

    def _apply_upper_bounds(self, analyses: tuple[Analysis, ...]) -> tuple[Analysis, ...]:
        return tuple(analysis.apply_upper_bound(len(self.dataset)) for analysis in analyses)

    # View

    def get_view(self, side_index: int) -> View:
        """Return one side's view. `view` is the active side's."""
        return self.view if side_index == self.active_index else replace(self.view, layers=self._inactive_layers)

    def change_view(self, **changes: Any) -> None:
        """Change the view of both sides, except that `layers` applies to the active one only."""
        view = replace(self.view, **changes)
        if (view.axes, view.on_components) != (self.view.axes, self.view.on_components):
            view = replace(view, extent=None)
            self.plane, self._positions = ViewPlane.from_view(self.dataset, view), None
        if (view := self._ensure_extent(view)) != self.view:
            self.view = view
            self.view_changed.emit()

    def _ensure_extent(self, view: View) -> View:
        """Fit the extent to the points once, so that it stays fixed while they move."""
        return view if view.extent is not None else replace(view, extent=compute_bounding_extent(self.positions))


def _reset_for_other_units(analysis: Analysis) -> Analysis:
    return replace(
        analysis.clear_automatic_settings(*{"sigma", "shape"} & vars(analysis.method).keys()), max_samples=None
    )


def _get_column_names(dataset: Dataset, role: Role) -> list[str]:
    return [column.name for column in dataset.get_columns(role)]


def _get_units_key(dataset: Dataset) -> tuple[list[str], bool, int | None]:
    """Return the properties of `dataset` that determine the units of σ."""
    return (
        _get_column_names(dataset, Role.COORDINATE),
        dataset.transform.is_standardised,
        dataset.transform.component_count,
    )
