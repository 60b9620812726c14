"""Conversion between the upper bound C on each β and the outlier fraction p = 1/(nC)."""

# 1/n, multiplied by n again, may round to just under 1.
_ROUNDING_TOLERANCE = 1e-12


def compute_outlier_fraction(upper_bound: float, count: int) -> float:
    """Return p for a given C and `count` points."""
    if not upper_bound * count >= 1 - _ROUNDING_TOLERANCE:
        minimum = f"1/{count} = {1 / count:.12g}"
        raise ValueError(
            f"C must be at least {minimum} for {count:,} points, so that β can sum to 1, not {upper_bound}."
        )
    return min(1 / (upper_bound * count), 1.0)


def compute_upper_bound(outlier_fraction: float, count: int) -> float:
    """Return C for a given p and `count` points, clamped to 1, since no β can exceed 1."""
    return 1 / max(outlier_fraction * count, 1.0)


def is_unconstrained(upper_bound: float) -> bool:
    """Return whether C >= 1 up to rounding, so that no β is bounded and there are no outliers."""
    return upper_bound >= 1 - _ROUNDING_TOLERANCE


def compute_feasible_fraction(upper_bound: float, count: int) -> float:
    """Return p for `count` points, with C raised to 1/count if it is lower. C >= 1 gives p = 0."""
    return 0.0 if is_unconstrained(upper_bound) else compute_outlier_fraction(max(upper_bound, 1 / count), count)
