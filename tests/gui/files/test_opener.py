import numpy as np
import pytest
import xlsxwriter
from file_driver import CallBlocker
from PySide6.QtCore import QMimeData, QPointF, Qt, QUrl
from PySide6.QtGui import QDragEnterEvent, QDropEvent
from PySide6.QtWidgets import QApplication, QFileDialog, QMenu, QTableView

from modescope.engine.examples import EXAMPLES
from modescope.engine.files import reading
from modescope.gui.dialogs.import_table import ImportDialog

pytest_plugins = ["file_driver"]

CLEAN = "d [µm],e [µm]\n1.5,2.5\n3.5,4\n"
AMBIGUOUS = "a\tb\n1,234\t5,678\n2,345\t6,789\n"


@pytest.mark.parametrize(
    "content",
    [
        "d [µm];e [µm]\n1,5;2,5\n3,5;4\n",
        f"My survey\n\n{CLEAN},\n\n",
        CLEAN.encode("utf-8-sig"),
        CLEAN.replace(",", "\t").encode("utf-16"),
        CLEAN.encode("cp1252"),
    ],
)
def test_common_csv_dialects_open_without_a_prompt(file_driver, content):
    file_driver.write_file("saved.csv", content)
    file_driver.trigger_action("Open")
    file_driver.choose_file_name("saved.csv")
    file_driver.wait_until_idle()
    assert not file_driver.find_dialogs()
    assert file_driver.document.plane.axis_names == ("d [µm]", "e [µm]")
    assert file_driver.document.dataset.coordinates.tolist() == [[1.5, 2.5], [3.5, 4]]


def test_skipped_rows_and_non_numeric_cells_are_reported(file_driver):
    file_driver.open_file(file_driver.write_file("gaps.csv", "x,y\n1,2\nNA,3\n4,oops\n5,6\n7,9\n"))
    assert len(file_driver.document.dataset) == 3
    assert "Skipped 2 rows" in file_driver.messages[-1]
    assert "“oops” on line 4" in file_driver.messages[-1]


@pytest.mark.parametrize(
    ("name", "content"), [("empty.csv", b""), ("binary.csv", bytes(range(256)) * 4), ("cut.modescope", b"PK\x03\x04")]
)
def test_failed_open_names_the_file_and_keeps_the_document(file_driver, name, content):
    file_driver.open_file(file_driver.write_two_clusters())
    file_driver.add_point()
    before = file_driver.document.dataset
    file_driver.file_actions.open_path(file_driver.write_file(name, content))
    assert name in file_driver.answer_message_box("OK")
    assert file_driver.document.dataset is before
    assert file_driver.document.has_unsaved_changes
    assert not file_driver.find_dialogs()


def test_a_cancelled_open_changes_nothing(file_driver, monkeypatch):
    before, blocker = file_driver.document.dataset, CallBlocker(monkeypatch, reading, "read_file")
    file_driver.file_actions.open_path(file_driver.write_two_clusters())
    file_driver.wait_until(blocker.call_started.is_set)
    assert file_driver.status_text == "Opening groups.csv"
    file_driver.file_actions.cancel_task()
    blocker.release()
    assert file_driver.status_text == ""
    file_driver.export_file("Save as", "after.modescope")
    assert file_driver.document.dataset is before


@pytest.mark.parametrize(("separator", "expected"), [("Comma", [1.234, 5.678]), ("Point", [1234, 5678])])
def test_ambiguous_file_prompts_and_previews_the_selected_option(file_driver, separator, expected):
    file_driver.file_actions.open_path(file_driver.write_file("unclear.txt", AMBIGUOUS))
    dialog = file_driver.wait_for_dialog(ImportDialog)
    assert "“1,234”" in file_driver.get_dialog_text(dialog)
    file_driver.select_option(dialog, "Decimal mark", separator)
    file_driver.wait_until(lambda: dialog.dataset)
    [preview] = [view for view in dialog.findChildren(QTableView) if view is not dialog.roles_view]
    assert preview.model().index(0, 0).data() == str(expected[0])
    file_driver.press_button(dialog, "Import")
    assert file_driver.document.dataset.coordinates[0].tolist() == expected


def test_import_applies_the_sheet_and_the_missing_value(file_driver):
    with xlsxwriter.Workbook(file_driver.directory / "book.xlsx") as workbook:
        for name, rows in (("One", [[1, 2], [3, 5]]), ("Two", [[7, 8], [-9, 2], [4, 4]])):
            sheet = workbook.add_worksheet(name)
            for row_index, row in enumerate([["x", "y"], *rows]):
                sheet.write_row(row_index, 0, row)
    file_driver.trigger_action("Import with options")
    file_driver.choose_file_name("book.xlsx")
    dialog = file_driver.wait_for_dialog(ImportDialog)
    file_driver.wait_until(lambda: dialog.dataset)
    assert not file_driver.find_control(dialog, "Separator").isVisible()
    file_driver.select_option(dialog, "Sheet or variable", "Two")
    file_driver.enter_text(dialog, "Missing number", "-9")
    file_driver.press_button(dialog, "Import")
    file_driver.wait_until(lambda: file_driver.document.title == "book.xlsx")
    assert file_driver.document.dataset.coordinates.tolist() == [[7, 8], [4, 4]]


def test_encoding_is_named_and_can_be_changed_in_the_import_dialog(file_driver):
    file_driver.open_file(
        file_driver.write_file("cities.csv", "город,x,y\nМосква,1.5,2\nКазань,3.5,4\n".encode("cp1251"))
    )
    assert "Cyrillic (cp1251)" in file_driver.messages[-1]
    file_driver.write_file("mac.csv", "Größe,y\n1.5,2\n3.5,4\n".encode("mac-roman"))
    file_driver.trigger_action("Import with options")
    file_driver.choose_file_name("mac.csv")
    dialog = file_driver.wait_for_dialog(ImportDialog)
    file_driver.select_option(dialog, "Encoding", "UTF-8")
    file_driver.wait_until(lambda: "Line 1 is not valid in the encoding UTF-8" in file_driver.get_dialog_text(dialog))
    assert not dialog.accept_button.isEnabled()
    encodings = file_driver.find_control(dialog, "Encoding")
    while encodings.currentData() != "mac-roman":
        file_driver.qtbot.keyClick(encodings, Qt.Key.Key_Down)
    file_driver.press_button(dialog, "Import")
    file_driver.wait_until(lambda: file_driver.document.title == "mac.csv")
    assert file_driver.document.plane.axis_names == ("Größe", "y")


def test_manual_roles_persist_after_a_change_of_options(file_driver):
    file_driver.write_file("three.csv", "a,b,c\n1.5,2,3\n4,-9,6\n-9,8,1\n")
    file_driver.trigger_action("Import with options")
    file_driver.choose_file_name("three.csv")
    dialog = file_driver.wait_for_dialog(ImportDialog)
    file_driver.wait_until(lambda: dialog.dataset)
    dialog.roles_view.selectRow(1)
    file_driver.press_button(dialog, "Carried")
    file_driver.enter_text(dialog, "Missing number", "-9")
    file_driver.press_button(dialog, "Import")
    file_driver.wait_until(lambda: file_driver.document.title == "three.csv")
    assert file_driver.document.dataset.coordinates.tolist() == [[1.5, 3], [4, 6]]


def test_invalid_options_show_an_error_and_can_be_reverted(file_driver):
    file_driver.write_two_clusters()
    file_driver.trigger_action("Import with options")
    file_driver.choose_file_name("groups.csv")
    dialog = file_driver.wait_for_dialog(ImportDialog)
    file_driver.select_option(dialog, "Separator", "Semicolon")
    file_driver.wait_until(lambda: not dialog.accept_button.isEnabled())
    assert "No column holds numbers" in file_driver.get_dialog_text(dialog)
    file_driver.qtbot.keyClick(file_driver.find_control(dialog, "Separator"), Qt.Key.Key_Up)
    file_driver.press_button(dialog, "Import")
    file_driver.wait_until(lambda: file_driver.document.title == "groups.csv")
    assert len(file_driver.document.dataset) == 80


def test_pasted_cells_count_as_unsaved_changes(file_driver):
    file_driver.paste_text("x\ty\tkind\n1\t2\ta\n3\t5\ta\n")
    file_driver.wait_until_idle()
    assert file_driver.document.dataset.coordinates.tolist() == [[1, 2], [3, 5]]
    assert file_driver.document.has_unsaved_changes


def test_a_dropped_file_opens_and_is_never_moved(file_driver):
    data = QMimeData()
    data.setUrls([QUrl.fromLocalFile(file_driver.write_two_clusters())])
    drag = QPointF(300, 300), Qt.DropAction.MoveAction | Qt.DropAction.CopyAction, data, Qt.MouseButton.LeftButton
    for event_type in (QDragEnterEvent, QDropEvent):
        event = event_type(*drag, Qt.KeyboardModifier.ShiftModifier)
        QApplication.sendEvent(file_driver.window.windowHandle(), event)
        assert event.isAccepted()
        assert event.dropAction() == Qt.DropAction.CopyAction
    file_driver.wait_until_idle()
    assert file_driver.document.title == "groups.csv"


def test_recent_files_and_their_directory_are_stored(file_driver):
    first_path = file_driver.write_two_clusters("R&D.csv")
    file_driver.open_file(first_path)
    file_driver.open_file(file_driver.write_two_clusters())
    [recent] = [menu for menu in file_driver.window.findChildren(QMenu) if menu.title() == "Open &recent"]
    recent.aboutToShow.emit()
    assert [action.text() for action in recent.actions()[:2]] == ["groups.csv", "R&&D.csv"]
    recent.actions()[1].trigger()
    file_driver.wait_until_idle()
    assert file_driver.document.path == first_path
    file_driver.trigger_action("Open")
    assert file_driver.wait_for_dialog(QFileDialog).directory().absolutePath() == file_driver.directory.as_posix()


def test_new_starts_an_empty_plane_or_line_with_nothing_to_export(file_driver):
    for command, dimensions in (("One dimension", 1), ("Two dimensions", 2)):
        file_driver.trigger_action(command)
        file_driver.wait_until_idle()
        assert file_driver.document.dataset.coordinates.shape == (0, dimensions)
        assert not file_driver.find_action("Export labels").isEnabled()
    file_driver.add_point()
    assert file_driver.find_action("Export labels").isEnabled()


def test_an_example_opens_with_its_note(file_driver):
    file_driver.trigger_action(EXAMPLES[1].title)
    file_driver.wait_until_idle()
    assert (file_driver.document.title, file_driver.document.note) == (EXAMPLES[1].title, EXAMPLES[1].spec.note)
    assert not file_driver.document.has_unsaved_changes


def test_generator_opens_a_new_project_or_adds_points_within_the_view(file_driver):
    file_driver.trigger_action("Generate points")
    dialog = file_driver.wait_for_dialog()
    file_driver.select_option(dialog, "Shape", "Rings")
    file_driver.enter_text(dialog, "Points", "250")
    file_driver.press_button(dialog, "Generate")
    file_driver.wait_until_idle()
    assert (file_driver.document.title, len(file_driver.document.dataset)) == ("Rings", 250)

    file_driver.open_file(file_driver.write_file("far.csv", "x,y\n9000,9000\n9900,9500\n"))
    file_driver.wait_for_result()
    file_driver.wait_until(lambda: file_driver.session.viewports[0].extent[0] > 1000)
    left, right, bottom, top = file_driver.session.viewports[0].extent
    file_driver.trigger_action("Generate points")
    dialog = file_driver.wait_for_dialog()
    file_driver.press_button(dialog, "Add to the present points")
    file_driver.press_button(dialog, "Generate")
    file_driver.wait_until_idle()
    added = file_driver.document.dataset.coordinates[2:]
    assert len(added) == 600
    assert np.all((added > (left, bottom)) & (added < (right, top)))
    file_driver.document.history.undo()
    assert len(file_driver.document.dataset) == 2


def test_sentinel_is_read_as_missing_in_one_click(driver, file_driver):
    rows = [f"{-999 if row % 10 == 0 else row % 7 + 0.5},{row % 11 + 0.25}" for row in range(40)]
    file_driver.open_file(file_driver.write_file("sensor.csv", "\n".join(["a,b", *rows])))
    action_button = driver.window.banner.action_button
    assert (len(driver.document.dataset), action_button.text()) == (40, "Read -999 as missing")
    driver.click(action_button)
    file_driver.wait_until_idle()
    assert driver.document.dataset.skipped_rows.tolist() == [0, 10, 20, 30]
    assert not action_button.isVisible()
