"""Every clustering method, by name. A new one is added here."""

from modescope.engine.cluster.kernel_kmeans.method import KernelKMeansMethod
from modescope.engine.cluster.mean_shift.method import MeanShiftMethod
from modescope.engine.cluster.svc.method import SvcMethod
from modescope.engine.method import AnyMethod

_METHOD_CLASSES: tuple[type[AnyMethod], ...] = (MeanShiftMethod, SvcMethod, KernelKMeansMethod)
METHODS = {method.name: method for method in _METHOD_CLASSES}
