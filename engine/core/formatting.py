"""Formatting of counts, numbers and lists for messages."""

import math
import re
from collections.abc import Sequence

# A message names a few examples and counts the rest, so that it stays one line.
MAX_LISTED_ITEMS = 4
MAX_QUOTE_LENGTH = 40
# Outside this range the zeros are harder to count than an exponent is to read.
_FIXED_NOTATION_RANGE = 1e-5, 1e9


def format_count(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def format_significant(value: float, digits: int = 3) -> str:
    """Return "2163", "0.000048" or "4.8e-8": integer digits are never rounded away, and `float` parses it."""
    if not _FIXED_NOTATION_RANGE[0] <= abs(value) < _FIXED_NOTATION_RANGE[1]:
        return re.sub(r"e\+?(-?)0*", r"e\1", f"{value:.{digits}g}")
    decimals = digits - 1 - math.floor(math.log10(abs(value)))
    return f"{value:.{decimals}f}".rstrip("0").rstrip(".") if decimals > 0 else f"{value:.0f}"


def quote_text(text: str) -> str:
    printable = "".join(character if character.isprintable() else " " for character in text[:MAX_QUOTE_LENGTH])
    return f"“{printable}{'…' if len(text) > MAX_QUOTE_LENGTH else ''}”"


def format_list(items: Sequence[object], max_items: int = MAX_LISTED_ITEMS) -> str:
    """Return "a, b and c", or "a, b, c, d and 7 more"."""
    words = [str(item) for item in items[:max_items]]
    if len(items) > max_items:
        words.append(f"{len(items) - max_items:,} more")
    return " and ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))


def format_numbered_items(noun: str, numbers: Sequence[int]) -> str:
    """Return "line 3", or "lines 3 and 7"."""
    return f"{noun}{'' if len(numbers) == 1 else 's'} {format_list(numbers)}"
