"""The Help menu."""

from functools import partial

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QMenu, QMessageBox, QWidget

from modescope.engine.core.version import VERSION
from modescope.gui.widgets.actions import StandardKey, make_action

_CONTROLS_HTML = """
<p>There is no Run button: the clusters follow the points and the settings.</p>
<table cellspacing="4">
<tr><td><b>Move</b> (V)</td><td>Drag a point. Drag around points to select them. Shift adds.</td></tr>
<tr><td><b>Draw</b>, <b>Spray</b>, <b>Erase</b> (D, S, E)</td><td>Add or remove points. [ and ] size a brush.</td></tr>
<tr><td><b>Probe</b> (P)</td><td>See what the method says of any place.</td></tr>
<tr><td><b>Wheel</b>, <b>right button</b></td><td>Zoom and pan.</td></tr>
<tr><td><b>F</b>, <b>Z</b></td><td>Fit the view to all the points, or to the selected ones.</td></tr>
<tr><td><b>Arrow keys</b></td><td>Nudge the selection, or pan.</td></tr>
<tr><td><b>Space</b>, comma, full stop</td><td>Play the iterations, or step through them.</td></tr>
<tr><td><b>Esc</b></td><td>Cancel a run, clear the selection, or take the probe away.</td></tr>
</table>
<p>Drop a data file on the window to open it. Rest the mouse on any control, or on a point, to learn more.</p>
"""
_ABOUT_HTML = """
<p><b>Modescope {}</b></p>
<p>Kernel density estimation, mean shift and support vector clustering, live.</p>
<p>After Comaniciu and Meer (2002), and Ben-Hur, Horn, Siegelmann and Vapnik (2001).</p>
"""


def populate_help_menu(menu: QMenu, window: QWidget) -> None:
    show_controls = partial(_show_message_box, window, "Mouse and keys", _CONTROLS_HTML)
    menu.addAction(
        make_action(menu, "&Mouse and keys", "List the tools and their keys", show_controls, StandardKey.HelpContents)
    )
    menu.addAction(
        make_action(menu, "&About Modescope", "Show the version and the sources", lambda: _show_about_dialog(window))
    )


def _show_about_dialog(window: QWidget) -> None:
    _show_message_box(window, "About Modescope", _ABOUT_HTML.format(VERSION))


def _show_message_box(window: QWidget, title: str, text: str) -> None:
    box = QMessageBox(QMessageBox.Icon.NoIcon, title, text, parent=window)
    box.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
    box.open()
