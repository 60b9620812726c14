"""Progress callbacks."""

from collections.abc import Callable

from modescope.engine.core.parallel import raise_if_cancelled

type ProgressCallback = Callable[[float], None]
"""Takes the fraction of the work that is done."""


def make_progress_reporter(progress: ProgressCallback | None) -> ProgressCallback:
    """Return a callback that checks for cancellation, then forwards the fraction to `progress` if it is not None."""

    def report(fraction: float) -> None:
        raise_if_cancelled()
        if progress is not None:
            progress(fraction)

    return report
