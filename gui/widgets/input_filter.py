"""Focus, wheel and shortcut handling for the controls of a dock."""

from PySide6.QtCore import QEvent, QObject, Qt, QTimer
from PySide6.QtGui import QFocusEvent, QKeyEvent, QKeySequence
from PySide6.QtWidgets import QAbstractSpinBox, QWidget

_HISTORY_KEYS = QKeySequence.StandardKey.Undo, QKeySequence.StandardKey.Redo
# On X11 a box takes Ctrl+E and Ctrl+K for itself, as Emacs does, which would block Export labels and Compare.
_MENU_KEYS = QKeySequence("Ctrl+E"), QKeySequence("Ctrl+K")
_ENTER_KEYS = Qt.Key.Key_Return, Qt.Key.Key_Enter
# The decimal separators also step playback, but ".5" must not lose its first character.
_NUMBER_START_CHARACTERS = frozenset("0123456789.,")
_COMMAND_MODIFIERS = Qt.KeyboardModifier.ControlModifier | Qt.KeyboardModifier.MetaModifier


def _is_canvas_key(event: QKeyEvent) -> bool:
    """Return whether a key is one for the plot, rather than one that starts, edits or steps a number."""
    text = event.text()
    is_character = bool(text) and text.isprintable() and not event.modifiers() & _COMMAND_MODIFIERS
    return (is_character and text not in _NUMBER_START_CHARACTERS) or event.key() in (Qt.Key.Key_Home, Qt.Key.Key_End)


class InputEventFilter(QObject):
    """A click selects the number to type over, shortcuts reach the menus, and a passing wheel scrolls the dock.

    After Enter a number box keeps the focus for another number, but passes it to the window at any other character.
    """

    def __init__(self, control: QWidget) -> None:
        super().__init__(control)
        self._is_committed = False
        if control.focusPolicy() == Qt.FocusPolicy.WheelFocus:
            control.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        control.installEventFilter(self)
        if isinstance(control, QAbstractSpinBox):
            # It is the line edit that gets a click.
            control.lineEdit().installEventFilter(self)
            control.lineEdit().textEdited.connect(self._resume_editing)

    def eventFilter(self, control: QObject, event: QEvent) -> bool:
        if event.type() == QEvent.Type.MouseButtonPress:
            # A click on the arrows completes an input, as Enter does.
            self._is_committed = isinstance(control, QAbstractSpinBox)
        if control is not self.parent() or not isinstance(control, QWidget):
            return False
        match event:
            case QFocusEvent() if event.gotFocus() and isinstance(control, QAbstractSpinBox):
                if event.reason() not in (Qt.FocusReason.ActiveWindowFocusReason, Qt.FocusReason.PopupFocusReason):
                    self._resume_editing()
                if event.reason() == Qt.FocusReason.MouseFocusReason:
                    # The press that follows would deselect the text.
                    QTimer.singleShot(0, control, control.selectAll)
            case QKeyEvent() if event.type() == QEvent.Type.KeyPress and isinstance(control, QAbstractSpinBox):
                self._is_committed |= event.key() in (*_ENTER_KEYS, Qt.Key.Key_Up, Qt.Key.Key_Down)
            case QKeyEvent() if event.type() == QEvent.Type.ShortcutOverride:
                if self._is_committed and _is_canvas_key(event):
                    control.window().setFocus()
                    return True
                return any(map(event.matches, _HISTORY_KEYS)) or QKeySequence(event.keyCombination()) in _MENU_KEYS
            case _ if event.type() == QEvent.Type.Wheel and not control.hasFocus():
                event.ignore()
                return True
        return False

    def _resume_editing(self) -> None:
        self._is_committed = False
