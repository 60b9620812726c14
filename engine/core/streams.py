"""Helpers for generators that yield progress and return a result."""

from collections.abc import Generator
from typing import Any


def run_to_completion[T](stream: Generator[Any, None, T]) -> T:
    """Exhaust `stream`, discarding what it yields, and return its result."""
    while True:
        try:
            next(stream)
        except StopIteration as end:
            result: T = end.value
            return result
