"""Drives the window's menus, file dialogs and message boxes. PYTEST_DONT_REWRITE"""

import csv
import threading

import numpy as np
import pytest
from gui_driver import wait_until
from PySide6.QtCore import Qt
from PySide6.QtGui import QAction
from PySide6.QtWidgets import QAbstractButton, QApplication, QDialog, QFileDialog, QLabel, QLineEdit, QMessageBox

from modescope.engine.core.parallel import raise_if_cancelled


@pytest.fixture
def file_driver(qtbot, window, tmp_path):
    return FileDriver(qtbot, window, tmp_path)


def _normalize_label(text):
    return text.replace("&", "").removesuffix("…")


class FileDriver:
    def __init__(self, qtbot, window, directory):
        self.qtbot, self.window, self.session, self.directory = qtbot, window, window.session, directory
        self.document, self.file_actions = window.document, window.file_actions
        self.messages, self.status_text = [], ""
        self.session.message_posted.connect(self.messages.append)
        self.file_actions.status_changed.connect(lambda text, _: setattr(self, "status_text", text))

    def wait_until(self, condition):
        wait_until(condition)

    def wait_until_idle(self):
        self.wait_until(lambda: not self.status_text)

    def wait_for_result(self):
        self.wait_until(lambda: not self.status_text and self.session.controller.final_result)

    def write_file(self, name, content):
        path = self.directory / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    def write_two_clusters(self, name="groups.csv"):
        points = np.random.default_rng(0).normal(size=(80, 2)) / 4 + np.repeat([[0, 0], [5, 5]], 40, axis=0)
        return self.write_file(name, "x,y\n" + "".join(f"{x:.4f},{y:.4f}\n" for x, y in points))

    def read_csv_rows(self, name):
        with (self.directory / name).open(encoding="utf-8-sig", newline="") as file:
            return list(csv.reader(file))

    def open_file(self, path):
        self.file_actions.open_path(path)
        self.wait_until_idle()
        assert self.document.path == path

    def add_point(self, x=1.5, y=2.5):
        self.document.add_points(np.array([[x, y]]))

    def find_action(self, text):
        [action] = [action for action in self.window.findChildren(QAction) if _normalize_label(action.text()) == text]
        return action

    def trigger_action(self, text):
        assert self.find_action(text).isEnabled()
        self.find_action(text).trigger()

    def find_dialogs(self, kind=QDialog):
        return [dialog for dialog in self.window.findChildren(kind) if dialog.isVisible()]

    def wait_for_dialog(self, kind=QDialog):
        self.wait_until(lambda: self.find_dialogs(kind))
        [dialog] = self.find_dialogs(kind)
        return dialog

    def find_button(self, dialog, text):
        [button] = [
            b for b in dialog.findChildren(QAbstractButton) if _normalize_label(b.text()) == text and b.isVisible()
        ]
        return button

    def press_button(self, dialog, text):
        self.qtbot.keyClick(self.find_button(dialog, text), Qt.Key.Key_Space)

    def find_control(self, dialog, label):
        [found] = [each.buddy() for each in dialog.findChildren(QLabel) if _normalize_label(each.text()) == label]
        return found

    def select_option(self, dialog, label, start):
        """Choose from a list by typing the start of an entry."""
        box = self.find_control(dialog, label)
        self.qtbot.keyClicks(box, start)
        assert box.currentText().startswith(start)

    def enter_text(self, dialog, label, text):
        control = self.find_control(dialog, label)
        control.selectAll()
        self.qtbot.keyClicks(control, text)

    def get_dialog_text(self, dialog):
        return " ".join(label.text() for label in dialog.findChildren(QLabel) if label.isVisible())

    def answer_message_box(self, text):
        """Press a button of the message box, and return what the box said."""
        box = self.wait_for_dialog(QMessageBox)
        said = box.text()
        assert box.textFormat() == Qt.TextFormat.PlainText
        self.press_button(box, text)
        return said

    def choose_file_name(self, name):
        dialog = self.wait_for_dialog(QFileDialog)
        dialog.findChild(QLineEdit, "fileNameEdit").setText(str(self.directory / name))
        dialog.accept()

    def export_file(self, command, name):
        self.trigger_action(command)
        self.choose_file_name(name)
        self.wait_until_idle()
        return self.directory / name

    def paste_text(self, text):
        QApplication.clipboard().setText(text)
        self.trigger_action("Paste cells")


class CallBlocker:
    """Blocks a function in its worker, as slow work would, until `release` is called."""

    def __init__(self, monkeypatch, owner, name):
        self.call_started, self._released = threading.Event(), threading.Event()
        function = getattr(owner, name)

        def blocked(*arguments, **keywords):
            self.call_started.set()
            while not self._released.wait(0.005):
                raise_if_cancelled()
            return function(*arguments, **keywords)

        monkeypatch.setattr(owner, name, blocked)

    def release(self):
        self._released.set()
