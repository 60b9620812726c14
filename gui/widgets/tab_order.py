"""The order in which Tab visits controls."""

from collections.abc import Iterator
from itertools import pairwise

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QLayout, QScrollArea, QWidget


def set_tab_order_from_layout(*containers: QWidget) -> None:
    """Qt's default is creation order, but some controls are created late or moved."""
    for first, second in pairwise(stop for container in containers for stop in _iterate_tab_stops(container)):
        QWidget.setTabOrder(first, second)


def _iterate_tab_stops(container: QWidget | QLayout | None) -> Iterator[QWidget]:
    if isinstance(container, QLayout):
        for item in filter(None, map(container.itemAt, range(container.count()))):
            yield from _iterate_tab_stops(item.widget() or item.layout())
    elif isinstance(container, QScrollArea):
        yield from _iterate_tab_stops(container.widget())
    elif container is not None and container.focusPolicy() & Qt.FocusPolicy.TabFocus:
        yield container
    elif container is not None:
        yield from _iterate_tab_stops(container.layout())
