import shutil

import numpy as np
import pytest
from file_driver import CallBlocker
from PySide6.QtWidgets import QFileDialog, QMessageBox

from modescope.engine.examples import EXAMPLES
from modescope.engine.files import project_file, reading
from modescope.engine.files.project_file import load_project
from modescope.gui.files import autosave

pytest_plugins = ["file_driver"]


@pytest.fixture
def edited_driver(file_driver):
    """80 points from a file, and one that was drawn."""
    file_driver.open_file(file_driver.write_two_clusters())
    file_driver.add_point()
    return file_driver


def count_saved_points(path):
    return len(load_project(path).dataset)


def test_save_writes_a_project_and_never_modifies_the_data_file(edited_driver):
    data_path = edited_driver.directory / "groups.csv"
    before = data_path.read_bytes()
    edited_driver.document.change_settings(sigma=0.8)
    edited_driver.export_file("Save", "groups.csv")
    project = edited_driver.directory / "groups.csv.modescope"
    assert data_path.read_bytes() == before
    assert not edited_driver.document.has_unsaved_changes
    assert project.name in edited_driver.window.windowTitle()
    edited_driver.add_point(3, 3)
    edited_driver.trigger_action("Save")
    edited_driver.wait_until_idle()
    edited_driver.trigger_action("Two dimensions")
    edited_driver.open_file(project)
    assert (len(edited_driver.document.dataset), edited_driver.document.analysis.method.sigma) == (82, 0.8)


def test_appended_suffix_does_not_overwrite_without_a_prompt(edited_driver):
    existing_path = edited_driver.write_file("work.modescope", "precious")
    edited_driver.trigger_action("Save as")
    edited_driver.choose_file_name("work")
    assert "“work.modescope” already exists" in edited_driver.answer_message_box("Choose another name")
    assert existing_path.read_text() == "precious"
    edited_driver.choose_file_name("work")
    edited_driver.answer_message_box("Replace")
    edited_driver.wait_until_idle()
    assert count_saved_points(existing_path) == 81


@pytest.mark.parametrize(("answer", "title"), [("Cancel", "groups.csv"), ("Don’t save", EXAMPLES[0].title)])
def test_opening_over_unsaved_changes_prompts(edited_driver, answer, title):
    edited_driver.trigger_action(EXAMPLES[0].title)
    assert "“groups.csv”" in edited_driver.answer_message_box(answer)
    assert edited_driver.document.title == title


def test_closing_saves_first_and_then_closes(edited_driver):
    assert not edited_driver.window.close()
    edited_driver.answer_message_box("Save")
    edited_driver.choose_file_name("kept")
    edited_driver.wait_until(lambda: not edited_driver.window.isVisible())
    assert count_saved_points(edited_driver.directory / "kept.modescope") == 81


def test_window_stays_open_if_the_save_is_cancelled_or_fails(edited_driver, monkeypatch):
    def raise_disk_full(*_):
        raise OSError("No space left on device")

    edited_driver.window.close()
    edited_driver.answer_message_box("Save")
    edited_driver.wait_for_dialog(QFileDialog).reject()
    monkeypatch.setattr(project_file, "save_project", raise_disk_full)
    edited_driver.window.close()
    edited_driver.answer_message_box("Save")
    edited_driver.choose_file_name("kept")
    assert "No space left" in edited_driver.answer_message_box("OK")
    assert edited_driver.window.isVisible()
    assert edited_driver.document.has_unsaved_changes
    assert edited_driver.document.title == "groups.csv"


def test_an_edit_during_a_save_is_still_unsaved(edited_driver, monkeypatch):
    blocker = CallBlocker(monkeypatch, project_file, "save_project")
    edited_driver.window.close()
    edited_driver.answer_message_box("Save")
    edited_driver.choose_file_name("kept")
    edited_driver.add_point(3, 3)
    blocker.release()
    assert "“kept.modescope”" in edited_driver.answer_message_box("Save")
    edited_driver.wait_until(lambda: not edited_driver.window.isVisible())
    assert count_saved_points(edited_driver.directory / "kept.modescope") == 82


def test_edit_during_a_load_triggers_the_save_prompt(file_driver, monkeypatch):
    file_driver.open_file(file_driver.write_two_clusters())
    blocker = CallBlocker(monkeypatch, reading, "read_file")
    file_driver.file_actions.open_path(file_driver.write_two_clusters("next.csv"))
    file_driver.add_point()
    blocker.release()
    file_driver.answer_message_box("Cancel")
    assert len(file_driver.document.dataset) == 81


def test_closing_does_not_wait_for_a_load(file_driver, monkeypatch):
    CallBlocker(monkeypatch, reading, "read_file")
    file_driver.file_actions.open_path(file_driver.write_two_clusters())
    assert file_driver.window.close()


@pytest.mark.parametrize(("answer", "count"), [("Save", 82), ("Don’t save", 81)])
def test_reopening_the_open_project_shows_the_current_file_contents(edited_driver, answer, count):
    project = edited_driver.export_file("Save", "work.modescope")
    edited_driver.add_point(3, 3)
    edited_driver.file_actions.open_path(project)
    edited_driver.answer_message_box(answer)
    edited_driver.wait_until_idle()
    assert len(edited_driver.document.dataset) == count_saved_points(project) == count


def find_backups():
    return sorted(autosave.get_backup_directory().glob("*/origin.json"))


@pytest.fixture
def restarted_driver(edited_driver):
    """The next start after a kill, which leaves the backup without a running owner."""
    edited_driver.wait_until(find_backups)
    directory = find_backups()[0].parent
    shutil.copytree(directory, directory.with_name("left"))
    edited_driver.trigger_action("Two dimensions")
    edited_driver.answer_message_box("Don’t save")
    edited_driver.file_actions.open_initial_document(None)
    return edited_driver


def test_backup_is_offered_after_a_kill_and_kept_until_saved(restarted_driver):
    assert "“groups.csv”" in restarted_driver.answer_message_box("Restore")
    restarted_driver.wait_until_idle()
    assert (restarted_driver.document.title, len(restarted_driver.document.dataset)) == ("groups.csv", 81)
    assert restarted_driver.document.has_unsaved_changes
    assert len(find_backups()) == 1
    restarted_driver.export_file("Save", "safe.modescope")
    assert not find_backups()


def test_postponed_backup_is_offered_again_until_discarded(restarted_driver):
    restarted_driver.answer_message_box("Later")
    restarted_driver.file_actions.open_initial_document(None)
    restarted_driver.answer_message_box("Discard")
    assert not list(autosave.get_backup_directory().iterdir())


def test_backup_of_a_running_window_is_not_offered_and_is_deleted_on_close(edited_driver):
    edited_driver.wait_until(find_backups)
    assert autosave.Backup.lock_orphaned_backups() == []
    assert find_backups()
    edited_driver.window.close()
    edited_driver.answer_message_box("Don’t save")
    assert not edited_driver.window.isVisible()
    assert not list(autosave.get_backup_directory().iterdir())


def test_warning_is_shown_if_the_backup_cannot_be_written(file_driver, monkeypatch):
    monkeypatch.setattr(autosave, "get_backup_directory", lambda: file_driver.write_file("in the way", "") / "unsaved")
    file_driver.open_file(file_driver.write_two_clusters())
    file_driver.add_point()
    file_driver.wait_until(lambda: any("cannot be backed up" in message for message in file_driver.messages))
    assert not file_driver.find_dialogs(QMessageBox)


def test_saving_commits_a_sigma_that_is_still_being_typed(edited_driver, driver, qtbot):
    edited_driver.wait_for_result()
    path = edited_driver.export_file("Save", "work.modescope")
    edited_driver.window.activateWindow()
    edited_driver.wait_until(edited_driver.window.isActiveWindow)
    box = driver.find_control("σ")
    box.setFocus()
    box.selectAll()
    qtbot.keyClicks(box, "0.123")
    edited_driver.trigger_action("Save")
    edited_driver.wait_until_idle()
    assert load_project(path).analyses[0].method.sigma == 0.123


def test_dialog_that_opens_during_a_gesture_ends_the_gesture(edited_driver, driver):
    driver.select_tool("Spray")
    driver.press_mouse((2.5, 2.5))
    assert edited_driver.document.is_in_gesture
    edited_driver.trigger_action("Save")
    edited_driver.wait_until(lambda: not edited_driver.document.is_in_gesture)
    edited_driver.wait_for_dialog().reject()


def test_auto_follows_a_large_edit_and_its_undo_in_a_reopened_project(file_driver):
    file_driver.open_file(file_driver.write_two_clusters())
    file_driver.wait_for_result()
    sigma = file_driver.document.analysis.method.sigma
    file_driver.open_file(file_driver.export_file("Save", "work.modescope"))
    file_driver.wait_for_result()
    file_driver.document.add_points(np.random.default_rng(1).normal((100, 0), 8, (24, 2)))
    file_driver.wait_until(lambda: file_driver.document.analysis.method.sigma not in (None, sigma))
    file_driver.document.history.undo()
    file_driver.wait_until(lambda: file_driver.document.analysis.method.sigma == sigma)
