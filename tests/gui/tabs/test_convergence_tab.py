import numpy as np
import pyqtgraph as pg
import pytest
from gui_driver import wait_until
from tab_driver import make_three_clusters, open_tab, wait_for_tab

from modescope.engine.cluster.mean_shift.method import MeanShiftMethod


def get_curve_values(chart):
    [curve] = [item for item in chart.findChild(pg.PlotWidget).items() if isinstance(item, pg.PlotCurveItem)]
    return curve.getData()[1]


def test_probe_densities_and_step_lengths_are_plotted(driver):
    points = make_three_clusters()
    driver.open_points(points, MeanShiftMethod(sigma=1.0))
    tab = open_tab(driver, "Convergence")
    assert "Probe tool" in tab.notice_label.text()
    driver.select_tool("Probe")
    driver.drag_mouse((1.5, 1.0))
    wait_until(lambda: not tab.notice_label.text())
    wait_for_tab(driver)
    offsets = points - driver.document.view.probe
    kernels = np.exp(-(offsets**2).sum(axis=1) / 2)
    assert get_curve_values(tab.density_chart)[0] == pytest.approx(kernels.mean() / (2 * np.pi), rel=1e-4)
    assert 10 ** get_curve_values(tab.step_length_chart)[0] == pytest.approx(
        np.linalg.norm(kernels @ offsets) / kernels.sum(), rel=1e-4
    )
    assert tab.termination_label.text().startswith("Converged")
    assert tab.cluster_label.text() == f"In cluster {driver.clustering.labels[0]}"


@pytest.mark.parametrize(
    ("kernel", "query", "expected_prefix"),
    [("epanechnikov", 0.2, "Stopped exactly"), ("nonconvex", 0.0, "Cycling"), ("gaussian", 500.0, "No point in reach")],
)
def test_the_tab_shows_the_termination_reason(driver, kernel, query, expected_prefix):
    driver.open_points([[0], [1]], MeanShiftMethod(sigma=1.0, kernel=kernel), probe=(query,))
    tab = open_tab(driver, "Convergence")
    wait_until(tab.termination_label.text)
    assert tab.termination_label.text().startswith(expected_prefix)
