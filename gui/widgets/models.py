"""Type aliases for the table models."""

from PySide6.QtCore import QModelIndex, QPersistentModelIndex

type ModelIndex = QModelIndex | QPersistentModelIndex
