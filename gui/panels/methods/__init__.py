"""One panel for each method. A new one is added here."""

from modescope.gui.panels.methods.base import MethodPanel
from modescope.gui.panels.methods.kernel_kmeans import KernelKMeansPanel
from modescope.gui.panels.methods.mean_shift import MeanShiftPanel
from modescope.gui.panels.methods.svc import SvcPanel

_PANEL_CLASSES: tuple[type[MethodPanel], ...] = (MeanShiftPanel, SvcPanel, KernelKMeansPanel)
METHOD_PANELS = {panel.method.name: panel for panel in _PANEL_CLASSES}
