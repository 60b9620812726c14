"""The commands of menus and toolbars."""

from collections.abc import Callable

from PySide6.QtCore import QObject
from PySide6.QtGui import QAction, QKeySequence

StandardKey = QKeySequence.StandardKey


def make_action(
    parent: QObject, text: str, tooltip: str, callback: Callable[[], object], *keys: StandardKey | str
) -> QAction:
    """A StandardKey in `keys` expands to all of its platform bindings, which may be none."""
    action = QAction(text, parent, iconText=text, iconVisibleInMenu=False)
    bindings = (QKeySequence.keyBindings(key) if isinstance(key, StandardKey) else [QKeySequence(key)] for key in keys)
    # A key that is listed twice is ambiguous to Qt, and does nothing.
    action.setShortcuts(list({key.toString(): key for sequences in bindings for key in sequences}.values()))
    shortcut = action.shortcut().toString(QKeySequence.SequenceFormat.NativeText)
    action.setToolTip(f"{tooltip} ({shortcut})" if shortcut else tooltip)
    action.triggered.connect(lambda: callback())
    return action
