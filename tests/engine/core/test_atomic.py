import errno
import os
import stat
import sys
import threading
from pathlib import Path

import pytest

from modescope.engine.core.atomic import WriteError, check_writable, write_atomically, write_files_atomically
from modescope.engine.core.parallel import Cancelled, cancel_on

EXISTING_FILES = {"first.csv": "older first", "last.csv": "older last"}


@pytest.fixture
def writers(tmp_path):
    """Writers for three files, of which the second does not exist yet."""
    for name, text in EXISTING_FILES.items():
        (tmp_path / name).write_text(text)
    return {tmp_path / name: lambda path: path.write_text("newer") for name in ("first.csv", "new.csv", "last.csv")}


def read_directory(directory):
    return {path.name: path.read_text() for path in directory.iterdir()}


def fail_on_call(monkeypatch, name, failing_index):
    """Make one call of `os.<name>` fail."""
    original, calls = getattr(os, name), []

    def call(*arguments, **options):
        calls.append(arguments)
        if len(calls) == failing_index + 1:
            raise OSError(errno.EIO, "Input/output error")
        return original(*arguments, **options)

    monkeypatch.setattr(os, name, call)


def test_all_files_are_replaced_and_no_other_remains(tmp_path, writers):
    write_files_atomically(writers)
    assert read_directory(tmp_path) == {path.name: "newer" for path in writers}


@pytest.mark.parametrize("index", range(3))
@pytest.mark.parametrize("operation", ["fsync", "replace"])
def test_failure_at_any_step_replaces_no_file(tmp_path, monkeypatch, writers, operation, index):
    fail_on_call(monkeypatch, operation, index)
    with pytest.raises(WriteError, match=f"{list(writers)[index].name}: Input/output error"):
        write_files_atomically(writers)
    assert read_directory(tmp_path) == EXISTING_FILES


def test_rollback_works_without_hard_links(tmp_path, monkeypatch, writers):
    fail_on_call(monkeypatch, "link", 0)
    fail_on_call(monkeypatch, "replace", 2)
    with pytest.raises(WriteError):
        write_files_atomically(writers)
    assert read_directory(tmp_path) == EXISTING_FILES


@pytest.mark.parametrize("operation", ["fsync", "replace"])
def test_cancellation_takes_effect_before_the_first_rename_or_not_at_all(tmp_path, monkeypatch, writers, operation):
    stop, original = threading.Event(), getattr(os, operation)
    monkeypatch.setattr(os, operation, lambda *arguments: (stop.set(), original(*arguments)))
    with cancel_on(stop):
        if operation == "fsync":
            with pytest.raises(Cancelled):
                write_files_atomically(writers)
            assert read_directory(tmp_path) == EXISTING_FILES
        else:
            write_files_atomically(writers)
            assert read_directory(tmp_path) == {path.name: "newer" for path in writers}


@pytest.mark.skipif(sys.platform == "win32", reason="Windows cannot sync a directory.")
def test_file_is_synced_before_the_rename_and_its_directory_after(tmp_path, monkeypatch):
    path, syncs = tmp_path / "out.csv", []
    monkeypatch.setattr(os, "fsync", lambda file: syncs.append((is_directory(file), path.exists())))
    with write_atomically(path) as temporary:
        temporary.write_text("newer")
    assert syncs == [(False, False), (True, True)]


def is_directory(file):
    return isinstance(file, int) and stat.S_ISDIR(os.fstat(file).st_mode)


def test_name_that_is_too_long_is_refused_before_writing(tmp_path):
    with pytest.raises(WriteError):
        check_writable(Path(tmp_path, "x" * 300 + ".csv"))
    assert read_directory(tmp_path) == {}
