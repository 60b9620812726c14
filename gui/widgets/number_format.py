"""Parses and formats the text of number boxes. A value is accepted as typed or rejected, never rounded or clamped."""

import math
import re
from contextlib import suppress
from dataclasses import dataclass

from modescope.engine.core.formatting import format_significant, quote_text

OFF_TEXT = "off"
_THOUSANDS_OR_DECIMALS = re.compile(r"[-+]?[1-9]\d{0,2},\d{3}")
_GROUPED_INTEGER = re.compile(r"[1-9]\d{0,2}([,\s]\d{3})+")
_INTEGER_WITH_POINT = re.compile(r"[1-9]\d{0,2}\.\d{3}")
# A value that is exact in this many digits, up to the error of a unit conversion, is taken to have been typed.
_TYPED_DIGITS, _CONVERSION_ERROR = 12, 1e-15
_STEP_FACTOR = 1.05


def parse_number(text: str) -> float:
    """Parse a finite number with a decimal point or a decimal comma."""
    text = text.strip().replace("\N{MINUS SIGN}", "-")
    if _THOUSANDS_OR_DECIMALS.fullmatch(text):
        raise ValueError(f"{quote_text(text)} is ambiguous. Type {text.replace(',', '')} or {text.replace(',', '.')}.")
    with suppress(ValueError):
        if math.isfinite(value := float(text.replace(",", "."))):
            return value
    raise ValueError(f"{quote_text(text)} is not a number.")


def format_number(value: float, digits: int) -> str:
    """Format a typed value in full, and a computed one to `digits` significant digits."""
    is_typed = math.isclose(float(f"{value:.{_TYPED_DIGITS}g}"), value, rel_tol=_CONVERSION_ERROR)
    return format_significant(value, _TYPED_DIGITS if is_typed else digits)


def _parse_integer(text: str) -> float:
    if _GROUPED_INTEGER.fullmatch(text):
        return float(re.sub(r"\D", "", text))
    if _INTEGER_WITH_POINT.fullmatch(text):
        raise ValueError(f"{quote_text(text)} is ambiguous. Type it without the point.")
    return parse_number(text)


@dataclass(frozen=True)
class NumberFormat:
    """The values that a box accepts, and how it shows them. By default, any positive number."""

    limits: tuple[float, float] | None = None
    """Inclusive."""
    step: float | None = None
    """What an arrow adds. None multiplies instead, and the box has no arrow buttons."""
    is_integer: bool = False
    unit: str = ""
    zero_text: str = ""
    """If given, 0 switches the setting off, and is shown as this text."""
    digits: int = 4

    def parse(self, name: str, text: str) -> float:
        """Return the value of `text`, or raise a ValueError that gives the box's `name` and its limits."""
        text = text.strip()
        if self.zero_text and text.casefold() in ("", self.zero_text.casefold()):
            return 0.0
        requirement = f"{name} must be {self._describe_valid_values()}"
        try:
            value = (_parse_integer if self.is_integer else parse_number)(text.removesuffix(self.unit).strip())
        except ValueError as error:
            raise ValueError(f"{requirement}. {error}") from error
        is_in_range = value > 0 if self.limits is None else self.limits[0] <= value <= self.limits[1]
        if not is_in_range or (self.is_integer and not value.is_integer()):
            raise ValueError(f"{requirement}, got {quote_text(text)}.")
        # Adding 0.0 turns -0.0, which NumPy rejects as a scale, into 0.0.
        return value + 0.0

    def format(self, value: float) -> str:
        return self.zero_text if self.zero_text and not value else self._format_quantity(value)

    def apply_steps(self, value: float, step_count: int) -> float:
        if self.step is None:
            return float(format_significant(value * _STEP_FACTOR**step_count, self.digits))
        low, high = self.limits or (-math.inf, math.inf)
        return min(max(float(format_significant(value + step_count * self.step, _TYPED_DIGITS)), low), high)

    def _format_quantity(self, value: float) -> str:
        return f"{f'{round(value):,}' if self.is_integer else format_number(value, self.digits)} {self.unit}".strip()

    def _describe_valid_values(self) -> str:
        if self.limits is None:
            return "a positive number"
        low, high = map(self._format_quantity, self.limits)
        return f"{'an integer' if self.is_integer else 'a number'} from {low} to {high}"


def build_integer_format(low: int, high: int, step: int = 1, unit: str = "", zero_text: str = "") -> NumberFormat:
    return NumberFormat((low, high), step, is_integer=True, unit=unit, zero_text=zero_text)
