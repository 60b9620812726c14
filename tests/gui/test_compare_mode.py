"""Colours, layers and the active side, across Compare, undo and saved projects."""

import numpy as np
import pytest
from gui_driver import wait_until

from modescope.engine.cli import outputs
from modescope.engine.cluster.mean_shift.method import MeanShiftMethod
from modescope.engine.scene.theme import LIGHT_THEME
from modescope.engine.scene.view import Layer, View
from modescope.gui.files import exporter
from modescope.main import run_command

pytest_plugins = ["file_driver"]

GROUPS = np.repeat(range(4), [50, 40, 30, 20])
CENTRES = np.array([[0.0, 0], [4, 0], [12, 0], [19, 0]])
POINTS = CENTRES[GROUPS] + np.random.default_rng(0).normal(scale=0.25, size=(140, 2))
DEFAULT_LAYERS = View().layers


def get_point_colours(driver, side_index=None):
    """Return each point's palette index, as the canvas has drawn it."""
    driver.wait_for_result()
    canvas = driver.canvas if side_index is None else driver.window.canvas_area.canvases[side_index]
    return canvas.frame.state.palette_indices[canvas.frame.state.labels].tolist()


def get_drawn_layers(driver):
    driver.wait_for_result()
    return [canvas.frame.state.view.layers for canvas in driver.window.canvas_area.canvases if canvas.isVisible()]


def toggle_compare(driver):
    driver.document.set_compare_mode(len(driver.document.analyses) == 1)
    driver.wait_for_result()


def get_legend_colours(scene):
    return [entry.colour for entry in scene.legend if "(n = " in entry.text]


@pytest.fixture
def recoloured_driver(driver):
    """Four clusters whose colours are not those of a first fit, because the largest was the last to appear."""
    driver.open_points(POINTS[50:], MeanShiftMethod(sigma=0.7))
    driver.document.add_points(POINTS[:50])
    assert driver.wait_for_result().colouring.palette_indices.tolist() == [3, 0, 1, 2]
    return driver


def test_both_sides_colour_an_identical_clustering_alike(recoloured_driver):
    driver, expected = recoloured_driver, get_point_colours(recoloured_driver)
    toggle_compare(driver)
    assert get_point_colours(driver, 0) == get_point_colours(driver, 1) == expected
    for sigma in (30, 0.05, 0.6):
        driver.type_into("σ", sigma)
        driver.wait_for_result()
    assert get_point_colours(driver, 0) == get_point_colours(driver, 1) == expected
    driver.select_method("kernel-kmeans")
    driver.document.change_settings(sigma=2.0, n_clusters=4)
    assert get_point_colours(driver, 1) == expected
    toggle_compare(driver)
    assert get_point_colours(driver) == expected


def test_undo_and_redo_restore_each_clusterings_colours(recoloured_driver):
    driver, history = recoloured_driver, [get_point_colours(recoloured_driver)]
    for sigma in (0.05, 2.5, 30, 0.1, 4):
        driver.type_into("σ", sigma)
        history.append(get_point_colours(driver))
    for expected in history[-2::-1]:
        driver.document.history.undo()
        assert get_point_colours(driver) == expected
    for expected in history[1:]:
        driver.document.history.redo()
        assert get_point_colours(driver) == expected


def test_colours_do_not_jump_during_or_after_a_gesture_that_splits_clusters_again(recoloured_driver):
    driver, expected = recoloured_driver, get_point_colours(recoloured_driver)
    driver.type_into("σ", 30)
    previous = np.array(get_point_colours(driver))
    driver.document.begin_gesture()
    for sigma in np.geomspace(30, 0.7, 15):
        driver.document.change_settings(sigma=float(sigma))
        current = np.array(get_point_colours(driver))
        # Each cluster of the last frame passes its colour to one of its parts.
        assert set(current[current == previous]) == set(previous)
        previous = current
    assert previous.tolist() == expected
    driver.document.end_gesture()
    assert get_point_colours(driver) == expected


def test_registered_colours_wait_for_the_end_of_a_gesture_and_are_then_inherited(driver):
    driver.open_points(POINTS, MeanShiftMethod(sigma=0.7))
    expected = get_point_colours(driver)
    driver.document.begin_gesture()
    # The first group merges with the last, which leaves with its colour when the first is taken apart.
    ids = np.arange(50)
    for positions in (POINTS[:50] + CENTRES[3], POINTS[:50] + CENTRES[3] + (ids[:, None] % 5) * 40, POINTS[:50]):
        driver.document.move_points(ids, positions)
        before_release = get_point_colours(driver)
    assert before_release != expected
    driver.document.end_gesture()
    assert get_point_colours(driver) == expected
    driver.document.add_points(CENTRES[:1])
    assert get_point_colours(driver)[:-1] == expected


def test_each_side_has_its_own_layers_through_undo(recoloured_driver):
    driver, boxes = recoloured_driver, recoloured_driver.window.parameter_dock.layer_toggles.check_boxes
    toggle_compare(driver)
    driver.click(boxes[Layer.BASINS])
    driver.press_keys("O")
    assert not boxes[Layer.BASINS].isChecked()
    driver.click(boxes[Layer.TRAJECTORIES])
    expected = [DEFAULT_LAYERS - {Layer.TRAJECTORIES}, DEFAULT_LAYERS | {Layer.BASINS}]
    assert get_drawn_layers(driver) == expected
    driver.press_keys("O")
    assert boxes[Layer.BASINS].isChecked() and boxes[Layer.TRAJECTORIES].isChecked()
    toggle_compare(driver)
    assert get_drawn_layers(driver) == expected[1:]
    driver.document.history.undo()
    assert (get_drawn_layers(driver), driver.document.active_index) == (expected, 1)
    driver.document.history.undo()
    assert get_drawn_layers(driver) == expected[:1]
    assert not boxes[Layer.BASINS].isChecked()
    driver.document.history.redo()
    assert get_drawn_layers(driver) == expected


def test_exported_figure_has_each_sides_layers(recoloured_driver, file_driver, monkeypatch):
    scenes = []
    monkeypatch.setattr(exporter, "render_figure_png", lambda panels, *_: scenes.extend(panels) or b"")
    toggle_compare(recoloured_driver)
    recoloured_driver.click(recoloured_driver.window.parameter_dock.layer_toggles.check_boxes[Layer.CENTRES])
    file_driver.trigger_action("Copy figure")
    wait_until(lambda: scenes)
    assert [any(entry.text == "mode" for entry in scene.legend) for scene in scenes] == [True, False]


@pytest.mark.parametrize(
    ("method_name", "settings"),
    [
        ("mean-shift", {"sigma": 0.06}),
        ("mean-shift", {"sigma": 0.7, "min_cluster_size": 25}),
        ("mean-shift", {"sigma": 0.7, "min_cluster_size": 99}),
        ("svc", {"sigma": 0.8, "outlier_share": 0.1}),
        ("kernel-kmeans", {"sigma": 0.3, "n_clusters": 7}),
    ],
)
def test_reopened_project_has_its_active_side_layers_and_colours(recoloured_driver, file_driver, method_name, settings):
    def get_window_state():
        layers = get_drawn_layers(driver)
        return (
            driver.document.active_index,
            layers,
            [controller.final_result.colouring.palette_indices.tolist() for controller in driver.session.controllers],
        )

    driver = recoloured_driver
    toggle_compare(driver)
    driver.click(driver.window.parameter_dock.layer_toggles.check_boxes[Layer.BASINS])
    driver.select_method(method_name)
    driver.document.change_settings(**settings)
    expected = get_window_state()
    path = file_driver.export_file("Save as", "a.modescope")
    driver.open_points(POINTS[:3], MeanShiftMethod(sigma=1.0))
    file_driver.open_file(path)
    assert get_window_state() == expected
    assert expected[0] == 1 and driver.window.parameter_dock.method_buttons[method_name].isChecked()


def test_command_plots_the_active_side_with_its_layers_and_colours(recoloured_driver, file_driver, monkeypatch):
    def run_plot_command(*arguments):
        assert run_command(["cluster", *map(str, arguments), "--plot", str(file_driver.directory / "plot.png")]) == 0
        return scenes.pop()

    driver, scenes, write_figure = recoloured_driver, [], outputs.write_figure
    monkeypatch.setattr(
        outputs, "write_figure", lambda path, panels: scenes.extend(panels) or write_figure(path, panels)
    )
    toggle_compare(driver)
    driver.type_into("σ", 2.2)
    driver.click(driver.window.parameter_dock.layer_toggles.check_boxes[Layer.CENTRES])
    expected = [LIGHT_THEME.get_cluster_colour(index) for index in driver.wait_for_result().colouring.palette_indices]
    assert len(expected) == 3 and expected != list(LIGHT_THEME.cluster_colours[:3])
    project = file_driver.export_file("Save as", "a.modescope")
    # Another sample of the same populations, with its columns swapped.
    other_points = CENTRES[GROUPS] + np.random.default_rng(1).normal(scale=0.25, size=(140, 2))
    table = file_driver.write_file("other.csv", "y,x\n" + "".join(f"{y},{x}\n" for x, y in other_points))
    for scene in (
        run_plot_command(project),
        run_plot_command(table, "--settings", project),
        run_plot_command(project, "--method", "mean-shift"),
    ):
        assert "σ = 2.2" in scene.caption
        assert get_legend_colours(scene) == expected
        assert all(entry.text != "mode" for entry in scene.legend)
