"""The actions that edit the points and control the view."""

from collections.abc import Callable
from functools import partial

import numpy as np
from PySide6.QtCore import QObject
from PySide6.QtGui import QActionGroup
from PySide6.QtWidgets import QWidget

from modescope.engine.scene.extents import compute_bounding_extent
from modescope.gui.canvas.area import CanvasArea
from modescope.gui.canvas.tools.draw import DrawTool
from modescope.gui.canvas.tools.erase import EraseTool
from modescope.gui.canvas.tools.move import MoveTool
from modescope.gui.canvas.tools.pan import PanTool
from modescope.gui.canvas.tools.probe import ProbeTool
from modescope.gui.canvas.tools.spray import SprayTool
from modescope.gui.controllers.session import Session
from modescope.gui.style import load_icon
from modescope.gui.widgets.actions import StandardKey, make_action

_TOOLS = (MoveTool, DrawTool, SprayTool, EraseTool, ProbeTool, PanTool)
_ZOOM_FACTOR = 1.5


class Commands(QObject):
    def __init__(
        self, session: Session, canvas_area: CanvasArea, cancel_running_job: Callable[[], bool], window: QWidget
    ) -> None:
        super().__init__(window)
        self._session, self._document, self._cancel_running_job = session, session.document, cancel_running_job
        document, history = session.document, session.document.history
        group, add = QActionGroup(self), partial(make_action, self)
        self.tool_actions = {
            tool.title: add(tool.title, tool.tooltip, partial(canvas_area.set_tool, tool), tool.shortcut)
            for tool in _TOOLS
        }
        for title, action in self.tool_actions.items():
            action.setCheckable(True)
            action.setChecked(title == MoveTool.title)
            group.addAction(action)
        self.undo_action = add(
            "Undo", "Take back the last change", partial(self._run_after_ending_gesture, history.undo), StandardKey.Undo
        )
        self.redo_action = add(
            "Redo", "Make the change again", partial(self._run_after_ending_gesture, history.redo), StandardKey.Redo
        )
        self.delete_action = add(
            "Delete points", "Delete the selected points", self._delete_selection, StandardKey.Delete, "Backspace"
        )
        self.select_all_action = add(
            "Select all",
            "Select every point",
            lambda: document.select_points(document.dataset.ids),
            StandardKey.SelectAll,
        )
        self.escape_action = add(
            "Deselect", "Cancel a run, or else clear the selection, or else the probe", self._handle_escape, "Esc"
        )
        self.fit_view_action = add("Fit", "Fit the view to the points", lambda: document.change_view(extent=None), "F")
        self.zoom_to_selection_action = add(
            "Zoom to selection", "Fit the view to the selected points", self._zoom_to_selection, "Z"
        )
        self.zoom_in_action = add(
            "Zoom in",
            "Look closer, as the wheel does",
            lambda: canvas_area.active_canvas.zoom_view(_ZOOM_FACTOR),
            StandardKey.ZoomIn,
            "+",
            "=",
        )
        self.zoom_out_action = add(
            "Zoom out",
            "See more, as the wheel does",
            lambda: canvas_area.active_canvas.zoom_view(1 / _ZOOM_FACTOR),
            StandardKey.ZoomOut,
            "-",
        )
        compare_tooltip = "Show two methods or settings side by side. Click a plot to edit its settings."
        self.compare_action = add(
            "Compare", compare_tooltip, lambda: document.set_compare_mode(len(document.analyses) == 1), "Ctrl+K"
        )
        self.compare_action.setCheckable(True)
        self.switch_side_action = add(
            "Other side",
            "Edit the other plot's settings",
            lambda: document.activate_side(1 - document.active_index),
            "O",
        )
        self._actions_by_icon_name = {
            action.text().lower(): action
            for action in (
                *self.tool_actions.values(),
                self.undo_action,
                self.redo_action,
                self.fit_view_action,
                self.compare_action,
            )
        }
        for signal in (history.indexChanged, document.selection_changed, document.analyses_changed):
            signal.connect(self._update_actions)
        document.opened.connect(self._reset_tool)
        session.theme_changed.connect(self._update_icons)
        self._update_icons()
        self._update_actions()

    def _update_icons(self) -> None:
        for name, action in self._actions_by_icon_name.items():
            action.setIcon(load_icon(name, self._session.theme))

    def _update_actions(self) -> None:
        history = self._document.history
        self.undo_action.setEnabled(history.canUndo())
        self.undo_action.setText(f"Undo {history.undoText().lower()}".strip())
        self.redo_action.setEnabled(history.canRedo())
        self.redo_action.setText(f"Redo {history.redoText().lower()}".strip())
        for action in (self.delete_action, self.zoom_to_selection_action):
            action.setEnabled(len(self._document.selection) > 0)
        self.compare_action.setChecked(len(self._document.analyses) > 1)
        self.switch_side_action.setEnabled(len(self._document.analyses) > 1)

    def _reset_tool(self) -> None:
        """Select Draw for an empty dataset, and otherwise Move, so that a brush cannot edit newly opened data."""
        self.tool_actions[(MoveTool if len(self._document.dataset) else DrawTool).title].trigger()

    def _zoom_to_selection(self) -> None:
        document = self._document
        selected = np.isin(document.dataset.ids, document.selection, kind="table")
        document.change_view(extent=compute_bounding_extent(document.positions[selected]))

    def _run_after_ending_gesture(self, operation: Callable[[], None]) -> None:
        """End the gesture first, because `operation` may remove the points that the tool is dragging."""
        self._document.end_gesture()
        operation()

    def _delete_selection(self) -> None:
        self._run_after_ending_gesture(lambda: self._document.remove_points(self._document.selection))

    def _handle_escape(self) -> None:
        if self._cancel_running_job():
            return
        if len(self._document.selection):
            self._document.select_points()
        else:
            self._document.change_view(probe=None)
