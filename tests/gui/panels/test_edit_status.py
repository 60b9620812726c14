"""Edits to a file's rows are counted, exported and reverted."""

import numpy as np
import pytest

from modescope.engine.data.edits import reassign_roles
from modescope.main import run_command

pytest_plugins = ["file_driver"]

POINTS = [[0, 0], [1, 0], [0, 1], [8, 8], [9, 8], [8, 9]]
DESCRIPTION = "1 row moved, 1 erased, 1 added"


@pytest.fixture
def status(file_driver, driver):
    file_driver.open_file(file_driver.write_file("six.csv", "x,y\n" + "".join(f"{x}.0,{y}.0\n" for x, y in POINTS)))
    file_driver.wait_for_result()
    status = file_driver.window.status_bar.edit_status
    assert not status.isVisible()
    driver.drag_mouse((1, 0), (2, 1))
    driver.select_tool("Erase")
    driver.drag_mouse((9, 8))
    driver.select_tool("Draw")
    driver.drag_mouse((7, 7))
    file_driver.wait_until(lambda: status.isVisible() and status.label.text() == DESCRIPTION)
    return status


@pytest.mark.parametrize("menu_item", ["Save points", "Export labels"])
def test_exports_have_an_edited_column_until_the_edits_are_reverted(file_driver, status, menu_item):
    file_driver.export_file(menu_item, "edited.csv")
    assert [row[-1] for row in file_driver.read_csv_rows("edited.csv")] == ["edited", "", "moved", "", "", "", "added"]
    file_driver.trigger_action("Revert edits")
    file_driver.wait_until(lambda: not status.isVisible())
    file_driver.export_file(menu_item, "reverted.csv")
    header, *rows = file_driver.read_csv_rows("reverted.csv")
    assert "edited" not in header
    assert [row[:2] for row in rows] == [[f"{x}.0", f"{y}.0"] for x, y in POINTS]


@pytest.mark.parametrize("is_rescaled", [False, True])
def test_reopened_project_reverts_its_edits_in_one_undo_step(file_driver, driver, status, is_rescaled):
    document = file_driver.document
    if is_rescaled:
        document.replace_dataset(reassign_roles(document.dataset, document.dataset.roles, True), "Change columns")
    edited_coordinates = document.dataset.coordinates
    path = file_driver.export_file("Save", "work.modescope")
    file_driver.trigger_action("Two dimensions")
    file_driver.wait_until(lambda: not status.isVisible())
    file_driver.open_file(path)
    file_driver.wait_until(lambda: status.isVisible() and status.label.text() == DESCRIPTION)
    driver.click(status.button)
    file_driver.wait_until(lambda: not status.isVisible())
    assert document.dataset.coordinates.tolist() == POINTS
    assert document.has_unsaved_changes
    driver.press_keys("Ctrl+Z")
    file_driver.wait_until(status.isVisible)
    np.testing.assert_array_equal(document.dataset.coordinates, edited_coordinates)


@pytest.mark.parametrize("flags", [[], ["--sigma", "1.5"]])
def test_command_counts_and_marks_the_edits_of_a_project(file_driver, status, capsys, flags):
    path = file_driver.export_file("Save", "work.modescope")
    assert run_command(["cluster", str(path), "--labels", str(file_driver.directory / "labels.csv"), *flags]) == 0
    assert f"Edited: {DESCRIPTION}\n" in capsys.readouterr().out
    assert [row[-1] for row in file_driver.read_csv_rows("labels.csv")] == ["edited", "", "moved", "", "", "", "added"]


def test_exported_edited_column_is_carried_when_the_export_is_opened(file_driver, status):
    path = file_driver.export_file("Save points", "edited.csv")
    file_driver.document.history.setClean()
    file_driver.open_file(path)
    assert file_driver.document.dataset.roles == ("coordinate", "coordinate", "carried")


def test_drawing_on_an_empty_canvas_is_not_an_edit(file_driver, driver):
    driver.select_tool("Draw")
    driver.drag_mouse((0, 0), (1, 1))
    file_driver.export_file("Export labels", "drawn.csv")
    assert file_driver.read_csv_rows("drawn.csv")[0] == ["x", "y", "cluster"]
    assert not file_driver.window.status_bar.edit_status.isVisible()
