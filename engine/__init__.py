"""The computational engine, with no GUI dependency.

The estimators are imported lazily, because scikit-learn takes a second or more to import.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from modescope.engine.estimators import KernelDensity, KernelKMeans, MeanShift, SupportVectorClustering
else:

    def __getattr__(name: str) -> type:
        if name in __all__:
            return getattr(import_module("modescope.engine.estimators"), name)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


__all__ = ["KernelDensity", "KernelKMeans", "MeanShift", "SupportVectorClustering"]


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
