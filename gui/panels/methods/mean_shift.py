"""The panel for mean shift."""

from collections.abc import Callable
from functools import partial

import numpy as np
from PySide6.QtCore import Qt
from PySide6.QtWidgets import QMenu, QPushButton

from modescope.engine.cluster.mean_shift.method import MeanShiftMethod
from modescope.engine.core.types import Floats
from modescope.engine.density.bandwidth import decompose_bandwidth_matrix
from modescope.engine.density.kernels import KERNELS
from modescope.engine.scene.view import Layer
from modescope.engine.tuning.bandwidth_rules import compute_normal_reference_matrix
from modescope.gui.controllers.session import Session
from modescope.gui.dialogs.bandwidth_matrix import BandwidthMatrixDialog
from modescope.gui.panels.methods.base import MAX_INTEGER_SETTING, MethodPanel
from modescope.gui.panels.methods.kernel_profile_plot import KernelProfilePlot
from modescope.gui.widgets.actions import make_action
from modescope.gui.workers.worker import Job


class MeanShiftPanel(MethodPanel):
    method = MeanShiftMethod
    tooltip = "Mean shift: every point climbs the density, and those that reach one peak are a cluster"
    layers = {
        Layer.DENSITY: ("Density", "Shade the estimated density"),
        Layer.CONTOURS: ("Contours", "Draw lines of equal density"),
        Layer.TRAJECTORIES: ("Paths", "Draw the paths by which some of the points climb"),
        Layer.CENTRES: ("Modes", "Mark the peak of each cluster"),
        Layer.BASINS: ("Basins", "Colour every place by the mode that it climbs to"),
        Layer.ARROWS: ("Arrows", "Draw the mean-shift vector across the plot. Long arrows are shortened."),
    }
    tab_titles = ("Sweep", "Convergence", "Table", "Score")

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self._worker = session.create_worker()
        for signal in (self.document.dataset_replaced, self.document.analyses_changed):
            signal.connect(self._worker.cancel)
        titles = {name: kernel.title for name, kernel in KERNELS.items()}
        self.add_combo_box(
            "kernel", "Kernel", "How a point's weight falls off with distance", titles, resets_auto_sigma=True
        )
        _, kernel_form = self.add_section(
            "Kernel profile and shape", "The profile k, its slope g, and a bandwidth matrix H"
        )
        self.profile_plot = KernelProfilePlot(session)
        kernel_form.form.addRow(self.profile_plot)
        self.shape_button = kernel_form.add_row(
            "Shape", "A round kernel, or one stretched by a bandwidth matrix H", QPushButton()
        )
        self.shape_button.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.shape_button.setMenu(self._build_shape_menu())
        kernel_form.add_integer_box(
            "max_iter", "Max. iterations", "A path that needs more is marked as not converged", (1, 100_000)
        )
        postprocessing_form = self.add_postprocessing_section(
            "Merge minor modes, and call small or sparse clusters noise, without running again"
        )
        prominence_tip = "Merge a mode into its neighbour unless it stands out by this share of the highest mode"
        postprocessing_form.add_percentage_box(
            "min_prominence", "Min. prominence", f"{prominence_tip}, in the square root of the density"
        )
        count_tip = "Merge the least prominent modes until this many are left"
        postprocessing_form.add_integer_box(
            "n_clusters", "Max. clusters", count_tip, (0, MAX_INTEGER_SETTING), optional=True
        )
        postprocessing_form.add_integer_box(
            "min_cluster_size",
            "Min. cluster size",
            "Smaller clusters become noise",
            (0, MAX_INTEGER_SETTING),
            optional=True,
        )
        postprocessing_form.add_percentage_box(
            "min_density", "Min. density", "Points under this share of the highest density become noise"
        )

    def refresh(self) -> None:
        super().refresh()
        self.profile_plot.set_kernel(KERNELS[self.get_setting("kernel")])
        self.shape_button.setText("Round" if self.get_setting("shape") is None else "Matrix H")
        self.shape_button.setEnabled(self.get_setting("sigma") is not None and not self.document.plane.is_line)

    def _build_shape_menu(self) -> QMenu:
        menu = QMenu(self, toolTipsVisible=True)

        def add_item(text: str, tooltip: str, callback: Callable[[], None]) -> None:
            menu.addAction(make_action(menu, text, tooltip, callback))

        add_item("Round", "Use the same width in every direction", lambda: self.change_settings(shape=None))
        add_item(
            "Drag an ellipse on the plot",
            "Show the kernel with handles",
            lambda: self._set_bandwidth_matrix(self._get_bandwidth_matrix()),
        )
        add_item("Type H, or a width for each axis…", "Enter the numbers yourself", self._open_matrix_dialog)
        menu.addSeparator()
        rule_tip = "The H that would best estimate the {}, were the data one Gaussian"
        add_item("Normal reference", rule_tip.format("density"), partial(self._apply_normal_reference, 0))
        add_item(
            "Normal reference for the gradient",
            rule_tip.format("density's slope"),
            partial(self._apply_normal_reference, 1),
        )
        return menu

    def _get_bandwidth_matrix(self) -> Floats:
        shape = self.get_setting("shape")
        matrix: Floats = np.eye(len(self.document.plane.basis)) if shape is None else np.array(shape)
        return float(self.get_setting("sigma")) ** 2 * matrix

    def _set_bandwidth_matrix(self, matrix: Floats) -> None:
        sigma, shape = decompose_bandwidth_matrix(matrix)
        self.change_settings(sigma=sigma, shape=shape)

    def _open_matrix_dialog(self) -> None:
        dialog = BandwidthMatrixDialog(self.document.dataset, self._get_bandwidth_matrix(), self)
        dialog.matrix_entered.connect(self._set_bandwidth_matrix)
        dialog.open()

    def _apply_normal_reference(self, derivative: int) -> None:
        if len(self.document.dataset):
            task = partial(
                compute_normal_reference_matrix, self.document.dataset.cloud, self.get_setting("kernel"), derivative
            )
            self._worker.replace_jobs(Job(task, self._set_bandwidth_matrix, self.session.report_error))
