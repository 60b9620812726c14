"""A backup is deleted only after the user has saved or discarded its work."""

import errno
from pathlib import Path

import numpy as np
import pytest
from PySide6.QtWidgets import QMessageBox

from modescope.engine.data.dataset import Dataset
from modescope.gui.files import autosave
from modescope.gui.model.document import create_project

pytest_plugins = ["file_driver"]


@pytest.fixture
def backup_path():
    """The project file of a backup that no window owns."""
    backup = autosave.Backup.create()
    backup.write_project(create_project(Dataset.from_points(np.eye(2))), "two.csv", None)
    backup.release_lock()
    return backup.project_path


def inject_io_error(monkeypatch, method_name, file_name):
    method = getattr(Path, method_name)

    def call_or_fail(path, *arguments, **keywords):
        if path.name == file_name:
            raise OSError(errno.EIO, "Input/output error")
        return method(path, *arguments, **keywords)

    monkeypatch.setattr(Path, method_name, call_or_fail)


@pytest.mark.parametrize("content", ["read error", "missing", "", '{"title": "tw', "[]", "{}", '{"title":1,"path":2}'])
def test_backup_with_unreadable_metadata_is_restored_as_untitled(file_driver, backup_path, monkeypatch, content):
    origin_path = backup_path.with_name("origin.json")
    if content == "read error":
        inject_io_error(monkeypatch, "read_bytes", origin_path.name)
    elif content == "missing":
        origin_path.unlink()
    else:
        origin_path.write_text(content)
    file_driver.file_actions.open_initial_document(None)
    assert "“Untitled”" in file_driver.answer_message_box("Restore")
    file_driver.wait_until(lambda: file_driver.document.dataset.coordinates.tolist() == [[1, 0], [0, 1]])
    assert backup_path.exists()


def test_backup_that_cannot_be_accessed_is_kept_for_the_next_start(backup_path, monkeypatch):
    with monkeypatch.context() as patch:
        inject_io_error(patch, "stat", backup_path.name)
        assert autosave.Backup.lock_orphaned_backups() == []
    [(backup, metadata)] = autosave.Backup.lock_orphaned_backups()
    backup.release_lock()
    assert metadata.title == "two.csv"


def test_backup_that_fails_to_load_is_kept(file_driver, backup_path):
    backup_path.write_bytes(backup_path.read_bytes()[:100])
    file_driver.file_actions.open_initial_document(None)
    file_driver.answer_message_box("Restore")
    assert "damaged" in file_driver.answer_message_box("OK")
    assert file_driver.window.close()
    assert backup_path.exists()


def test_directory_without_a_project_is_removed(file_driver, backup_path):
    backup_path.unlink()
    file_driver.file_actions.open_initial_document(None)
    file_driver.wait_until_idle()
    assert not file_driver.find_dialogs(QMessageBox)
    assert not backup_path.parent.exists()


def test_backup_warning_clears_once_a_backup_succeeds(file_driver, monkeypatch):
    file_driver.open_file(file_driver.write_two_clusters())
    with monkeypatch.context() as patch:
        patch.setattr(autosave, "get_backup_directory", lambda: file_driver.write_file("regular file", "") / "unsaved")
        file_driver.add_point()
        file_driver.wait_until(lambda: "cannot be backed up" in file_driver.window.banner.label.text())
    file_driver.add_point(3, 3)
    file_driver.wait_until(lambda: not file_driver.window.banner.isVisible())
