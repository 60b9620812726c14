"""Undo commands. Each stores its change, and the commands of one gesture merge into one."""

from collections.abc import Callable
from typing import cast

import numpy as np
from PySide6.QtGui import QUndoCommand, QUndoStack

from modescope.engine.data.dataset import Edit

NO_GESTURE = -1


class UndoCommand(QUndoCommand):
    def __init__(self, text: str, gesture_id: int, changes_data: bool) -> None:
        super().__init__(text)
        self.gesture_id, self.changes_data = gesture_id, changes_data

    def try_merge(self, other: UndoCommand) -> bool:
        """Merge the next command into this one if possible, and return whether it was merged."""
        raise NotImplementedError


class UndoHistory(QUndoStack):
    def push_or_merge(self, command: UndoCommand) -> None:
        """Execute and record `command`. `push` could merge it too, but PySide never frees a command that it merged."""
        previous = self.command(self.index() - 1)
        continues_gesture = command.gesture_id != NO_GESTURE and not (self.isClean() or self.canRedo())
        is_same_kind = isinstance(previous, UndoCommand) and (previous.gesture_id, previous.text()) == (
            command.gesture_id,
            command.text(),
        )
        if continues_gesture and is_same_kind and cast(UndoCommand, previous).try_merge(command):
            command.redo()
            self.indexChanged.emit(self.index())
        else:
            self.push(command)


class EditPointsCommand(UndoCommand):
    def __init__(self, text: str, gesture_id: int, edit: Edit, apply: Callable[[Edit], None]) -> None:
        super().__init__(text, gesture_id, changes_data=True)
        self._edit, self._apply_edit = edit, apply

    def redo(self) -> None:
        self._apply_edit(self._edit)

    def undo(self) -> None:
        self._apply_edit(self._edit.get_inverse())

    def try_merge(self, other: UndoCommand) -> bool:
        if not isinstance(other, EditPointsCommand):
            return False
        first, second = self._edit, other._edit
        if first.before is not None and first.after is not None:
            if not np.array_equal(first.ids, second.ids):
                return False
            self._edit = Edit(first.ids, first.before, second.after)
            return True
        ids = np.concatenate([first.ids, second.ids])
        order = np.argsort(ids)
        before, after = (
            None if earlier is None or later is None else np.concatenate([earlier, later])[order]
            for earlier, later in ((first.before, second.before), (first.after, second.after))
        )
        self._edit = Edit(ids[order], before, after)
        return True


class SetValueCommand[T](UndoCommand):
    """Replaces one value with another."""

    def __init__(
        self, text: str, gesture_id: int, before: T, after: T, apply: Callable[[T], None], changes_data: bool = False
    ) -> None:
        super().__init__(text, gesture_id, changes_data)
        self._before, self._after, self._set_value = before, after, apply

    def redo(self) -> None:
        self._set_value(self._after)

    def undo(self) -> None:
        self._set_value(self._before)

    def try_merge(self, other: UndoCommand) -> bool:
        if not isinstance(other, SetValueCommand):
            return False
        self._after = other._after
        return True
