"""Drives the window with mouse and key events."""

import time
import traceback

import numpy as np
from PySide6.QtCore import QCoreApplication, QEvent, QEventLoop, QPoint, QPointF, Qt, QTimer
from PySide6.QtGui import QMouseEvent, QWheelEvent
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QToolBar, QToolButton, QWidget

from modescope.engine.data.dataset import Dataset
from modescope.engine.project.model import Analysis, Project
from modescope.engine.scene.view import View

LEFT_BUTTON, NO_MODIFIERS = Qt.MouseButton.LeftButton, Qt.KeyboardModifier.NoModifier
# Long enough for the inner loops to compile on a first run.
TIMEOUT_SECONDS = 180


def run_event_loop(milliseconds):
    """Run the event loop. Unlike QTest.qWait, this lets the workers run too."""
    loop = QEventLoop()
    QTimer.singleShot(milliseconds, loop, loop.quit)
    loop.exec()


def wait_until(condition):
    deadline = time.monotonic() + TIMEOUT_SECONDS
    while not condition():
        if time.monotonic() > deadline:
            caller = traceback.extract_stack(limit=2)[0]
            raise TimeoutError(f"Timed out after {TIMEOUT_SECONDS} s in {caller.name}: {caller.line}")
        run_event_loop(2)


def send_mouse_event(widget, kind, pixel, button=LEFT_BUTTON, keys=NO_MODIFIERS):
    """QTest would round the position to a whole pixel."""
    held = Qt.MouseButton.NoButton if kind == QEvent.Type.MouseButtonRelease else button
    changed = Qt.MouseButton.NoButton if kind == QEvent.Type.MouseMove else button
    QCoreApplication.sendEvent(widget, QMouseEvent(kind, pixel, widget.mapToGlobal(pixel), changed, held, keys))


class WindowDriver:
    def __init__(self, window):
        self.window, self.document, self.session = window, window.document, window.session

    @property
    def canvas(self):
        return self.window.canvas_area.active_canvas

    @property
    def clustering(self):
        return self.wait_for_result().fit.clustering

    @property
    def cluster_count(self):
        return len(self.clustering.centres)

    def open_points(self, points, method, **view):
        dataset = Dataset.from_points(np.asarray(points, float), tuple("xyzuvw")[: np.shape(points)[1]])
        self.document.open_project(Project(dataset, (Analysis(method),), View(**view)))
        return self.wait_for_result()

    def is_idle(self):
        working = any(part.is_busy for part in (*self.session.controllers, *self.session.playbacks))
        return not working and not any(canvas.is_rendering for canvas in self.window.canvas_area.canvases)

    def wait_for_result(self):
        """Wait until nothing is being fitted or drawn, and return the final result."""
        run_event_loop(0)
        wait_until(self.is_idle)
        return self.session.controller.final_result

    def find_control(self, name):
        """Return the one control that is visible under this accessible name."""
        (found,) = (
            each for each in self.window.findChildren(QWidget) if each.accessibleName() == name and each.isVisible()
        )
        return found

    def click(self, widget):
        assert widget.isVisible() and widget.isEnabled()
        QTest.mouseClick(widget, LEFT_BUTTON, pos=QPoint(8, widget.height() // 2))

    def select_tool(self, title):
        self.click(self.window.findChild(QToolBar).widgetForAction(self.window.commands.tool_actions[title]))

    def select_method(self, name):
        self.click(self.window.parameter_dock.method_buttons[name])

    def expand_section(self, title):
        headings = self.window.findChildren(QToolButton, "heading")
        self.click(next(each for each in headings if each.text().startswith(title) and each.isVisible()))

    def trigger_menu_item(self, menu, text):
        """Pick the first item of a menu that starts with this text."""
        menu.aboutToShow.emit()
        action = next(each for each in menu.actions() if each.text().replace("&", "").startswith(text))
        assert action.isEnabled()
        action.trigger()

    def type_into(self, name, text):
        box = self.find_control(name)
        box.setFocus()
        box.selectAll()
        QTest.keyClicks(box, str(text))
        QTest.keyClick(box, Qt.Key.Key_Return)

    def press_keys(self, sequence):
        self.window.activateWindow()
        wait_until(self.window.isActiveWindow)
        self.canvas.setFocus()
        QTest.keySequence(self.canvas, sequence)

    def drag_slider(self, name, *fractions):
        slider = self.find_control(name)
        self.drag_pixels(
            slider, [QPointF(8 + fraction * (slider.width() - 16), slider.height() / 2) for fraction in fractions]
        )

    def map_to_pixel(self, position):
        return self.canvas.mapping.map_to_pixel(np.asarray(position, float)) + self.canvas.plot_rect.topLeft()

    def press_mouse(self, position, **options):
        send_mouse_event(self.canvas.viewport(), QEvent.Type.MouseButtonPress, self.map_to_pixel(position), **options)

    def move_mouse(self, position, **options):
        send_mouse_event(self.canvas.viewport(), QEvent.Type.MouseMove, self.map_to_pixel(position), **options)

    def release_mouse(self):
        send_mouse_event(self.canvas.viewport(), QEvent.Type.MouseButtonRelease, QPointF())

    def scroll_wheel(self, position, notches):
        pixel, rest = (
            self.map_to_pixel(position),
            (Qt.MouseButton.NoButton, NO_MODIFIERS, Qt.ScrollPhase.NoScrollPhase, False),
        )
        turn = QWheelEvent(pixel, pixel, QPoint(), QPoint(0, 120 * notches), *rest)
        QCoreApplication.sendEvent(self.canvas.viewport(), turn)

    def drag_mouse(self, *positions, **options):
        """Press at the first position on the axes, move through the rest, and release. One position is a click."""
        self.drag_pixels(self.canvas.viewport(), [self.map_to_pixel(position) for position in positions], **options)

    def drag_pixels(self, widget, pixels, **options):
        send_mouse_event(widget, QEvent.Type.MouseButtonPress, pixels[0], **options)
        for pixel in pixels[1:]:
            send_mouse_event(widget, QEvent.Type.MouseMove, pixel, **options)
            QCoreApplication.processEvents()
        send_mouse_event(widget, QEvent.Type.MouseButtonRelease, pixels[-1], **options)
