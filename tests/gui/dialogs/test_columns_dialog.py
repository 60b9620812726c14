import numpy as np
from PySide6.QtCore import Qt
from PySide6.QtWidgets import QLineEdit

from modescope.engine.data.table import Role
from modescope.gui.dialogs.roles import ROLE_BY_SECTION

pytest_plugins = ["file_driver"]

TABLE = "name,x [cm],y [cm],mass [g]\na,1.5,2,-10\nb,3,5,20\nc,4,1,\nd,8,7,45\n"


def open_dialog(file_driver, text=TABLE):
    file_driver.open_file(file_driver.write_file("table.csv", text))
    file_driver.trigger_action("Columns")
    return file_driver.wait_for_dialog()


def click_role(file_driver, dialog, row, role):
    [section] = [section for section, section_role in ROLE_BY_SECTION.items() if section_role is role]
    position = dialog.roles_view.visualRect(dialog.roles_view.model().index(row, section)).center()
    file_driver.qtbot.mouseClick(dialog.roles_view.viewport(), Qt.MouseButton.LeftButton, pos=position)


def apply_dialog(file_driver, dialog):
    file_driver.press_button(dialog, "Apply")
    file_driver.wait_until(lambda: not file_driver.find_dialogs())
    return file_driver.document.dataset


def test_a_new_coordinate_keeps_edits_is_standardised_and_can_be_undone(file_driver):
    file_driver.open_file(file_driver.write_file("table.csv", TABLE))
    file_driver.document.move_points(np.array([0]), np.array([[0.25, 0.75]]))
    file_driver.trigger_action("Columns")
    dialog = file_driver.wait_for_dialog()
    click_role(file_driver, dialog, 3, Role.COORDINATE)
    dataset = apply_dialog(file_driver, dialog)
    assert dataset.coordinates.tolist() == [[0.25, 0.75, -10], [3, 5, 20], [8, 7, 45]]
    assert dataset.transform.is_standardised
    assert "Skipped 1 row" in file_driver.messages[-1]
    file_driver.document.history.undo()
    assert file_driver.document.dataset.coordinates.shape == (4, 2)


def test_manual_standardise_option_overrides_the_default(file_driver):
    dialog = open_dialog(file_driver)
    file_driver.press_button(dialog, "Standardise the coordinates")
    file_driver.press_button(dialog, "Standardise the coordinates")
    click_role(file_driver, dialog, 3, Role.COORDINATE)
    assert not apply_dialog(file_driver, dialog).transform.is_standardised


def test_invalid_roles_are_rejected_with_an_error(file_driver):
    dialog = open_dialog(file_driver)
    click_role(file_driver, dialog, 0, Role.COORDINATE)
    assert dialog.roles_model.roles[0] is Role.PASSTHROUGH
    click_role(file_driver, dialog, 3, Role.WEIGHT)
    file_driver.wait_until(lambda: not dialog.accept_button.isEnabled())
    assert "Weights must not be negative" in file_driver.get_dialog_text(dialog)
    file_driver.qtbot.keyClick(dialog.roles_view, Qt.Key.Key_Right)
    file_driver.qtbot.keyClick(dialog.roles_view, Qt.Key.Key_Space)
    apply_dialog(file_driver, dialog)
    assert not file_driver.document.has_unsaved_changes


def test_hundreds_of_columns_are_found_changed_together_and_reduced(file_driver):
    names = [f"{kind}{number}" for kind in ("gene", "probe") for number in range(200)]
    rows = np.random.default_rng(0).normal(size=(30, len(names)))
    dialog = open_dialog(file_driver, "\n".join([",".join(names), *(",".join(map(str, row)) for row in rows)]))
    [search_box] = [edit for edit in dialog.findChildren(QLineEdit) if edit.placeholderText() == "Find columns"]
    file_driver.qtbot.keyClicks(search_box, "PROBE")
    file_driver.qtbot.keyClick(dialog.roles_view, Qt.Key.Key_A, Qt.KeyboardModifier.ControlModifier)
    file_driver.press_button(dialog, "Carried")
    file_driver.press_button(dialog, "Cluster on principal components:")
    dataset = apply_dialog(file_driver, dialog)
    assert dataset.roles == (Role.COORDINATE,) * 200 + (Role.PASSTHROUGH,) * 200
    assert dataset.cloud.points.shape == (30, 2)


def test_naming_a_class_keeps_the_sigma_and_the_view(file_driver):
    file_driver.open_file(file_driver.write_file("table.csv", TABLE))
    file_driver.document.change_settings(sigma=0.3)
    file_driver.document.change_view(extent=(0.0, 5.0, 0.0, 5.0))
    file_driver.trigger_action("Columns")
    click_role(file_driver, dialog := file_driver.wait_for_dialog(), 0, Role.CLASS)
    dialog.accept()
    file_driver.wait_until(lambda: file_driver.document.dataset.roles[0] is Role.CLASS)
    assert (file_driver.document.analysis.method.sigma, file_driver.document.view.extent) == (0.3, (0, 5, 0, 5))
