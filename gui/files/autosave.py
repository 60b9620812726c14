"""Backs up unsaved work to disk, so that it can be restored after the process is killed."""

import json
import secrets
import shutil
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from PySide6.QtCore import QLockFile, QObject, QStandardPaths, QTimer

from modescope.engine.project.model import Project
from modescope.gui.controllers.session import Session
from modescope.gui.workers.errors import format_error
from modescope.gui.workers.worker import Job

# The delay from a change to its backup. All changes within it share one write.
AUTOSAVE_DELAY_MS = 1000
# Large datasets are backed up less often, so that writing takes at most this fraction of the time.
_MAX_DUTY_CYCLE = 0.1


@dataclass(frozen=True)
class BackupMetadata:
    title: str
    path: Path | None
    modified_time: float


class Backup:
    """A directory with one backup, owned by the window that holds its lock. Process exit releases the lock."""

    def __init__(self, directory: Path) -> None:
        self._directory, self._metadata_path = directory, directory / "origin.json"
        self.project_path = directory / "work.modescope"
        self._lock = QLockFile(f"{directory}.lock")
        # Otherwise any lock is considered stale after 30 seconds.
        self._lock.setStaleLockTime(0)

    @staticmethod
    def create() -> Backup:
        backup = Backup(get_backup_directory() / secrets.token_hex(8))
        get_backup_directory().mkdir(parents=True, exist_ok=True, mode=0o700)
        if not backup._lock.tryLock(0):
            raise OSError(f"Cannot write in {get_backup_directory()}.")
        backup._directory.mkdir()
        return backup

    @staticmethod
    def lock_orphaned_backups() -> list[tuple[Backup, BackupMetadata]]:
        """Lock and return, newest first, the backups that no running window owns."""
        backups = []
        for backup in map(Backup, get_backup_directory().glob("*/")):
            if not backup._lock.tryLock(0):
                continue
            try:
                modified_time = backup.project_path.stat().st_mtime
            except FileNotFoundError:
                # The process ended before its first write was complete, so there is no work to restore.
                backup.delete()
            except OSError:
                backup.release_lock()
            else:
                backups.append((backup, backup._read_metadata(modified_time)))
        return sorted(backups, key=lambda item: -item[1].modified_time)

    def write_project(self, project: Project, title: str, path: Path | None) -> None:
        """Call this on a worker thread."""
        from modescope.engine.core.atomic import write_atomically
        from modescope.engine.files.project_file import save_project

        save_project(self.project_path, project)
        with write_atomically(self._metadata_path) as temporary_path:
            temporary_path.write_text(json.dumps({"title": title, "path": path and str(path)}), encoding="utf-8")

    def release_lock(self) -> None:
        """Keep the backup, so that a later start can offer it."""
        self._lock.unlock()

    def delete(self) -> None:
        shutil.rmtree(self._directory, ignore_errors=True)
        self.release_lock()

    def _read_metadata(self, modified_time: float) -> BackupMetadata:
        """The work does not depend on origin.json, so it is offered as untitled if that file is unreadable."""
        with suppress(OSError, ValueError):
            match json.loads(self._metadata_path.read_bytes()):
                case {"title": str(title), "path": str() | None as path}:
                    return BackupMetadata(title, Path(path) if path else None, modified_time)
        return BackupMetadata("Untitled", None, modified_time)


def get_backup_directory() -> Path:
    return Path(QStandardPaths.writableLocation(QStandardPaths.StandardLocation.AppLocalDataLocation), "unsaved")


class Autosave(QObject):
    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self._session, self._document, self._worker = session, session.document, session.create_worker()
        self._backup: Backup | None = None
        self._warning = ""
        self._timer = QTimer(self, singleShot=True, interval=AUTOSAVE_DELAY_MS)
        self._timer.timeout.connect(self._write_backup)
        self._document.history.indexChanged.connect(self._schedule_backup)
        self._document.history.cleanChanged.connect(self._schedule_backup)
        self._document.opened.connect(self.discard_backup)

    def attach_backup(self, backup: Backup) -> None:
        """Mark restored work as unsaved, and keep its backup, so that it is always on disk."""
        self._backup = backup
        self._document.history.resetClean()

    def discard_backup(self) -> None:
        self._timer.stop()
        self._timer.setInterval(AUTOSAVE_DELAY_MS)
        self._worker.cancel()
        if self._backup is not None:
            self._backup.delete()
            self._backup = None

    def _schedule_backup(self) -> None:
        if not self._document.has_unsaved_changes:
            self.discard_backup()
        elif not self._timer.isActive():
            self._timer.start()

    def _write_backup(self) -> None:
        if self._worker.is_busy or self._document.is_in_gesture:
            self._timer.start()
            return
        try:
            backup = self._backup = self._backup or Backup.create()
        except OSError as error:
            self._show_warning(error)
            return
        project, title, path = self._document.to_project(), self._document.title, self._document.path

        def write_backup() -> float:
            start_time = time.perf_counter()
            backup.write_project(project, title, path)
            return time.perf_counter() - start_time

        self._worker.enqueue_job(Job(write_backup, self._handle_backup_written, self._show_warning))

    def _handle_backup_written(self, elapsed_seconds: float) -> None:
        self._withdraw_warning()
        self._timer.setInterval(max(AUTOSAVE_DELAY_MS, round(1000 * elapsed_seconds / _MAX_DUTY_CYCLE)))

    def _show_warning(self, error: Exception) -> None:
        if not self._warning:
            self._warning = f"Unsaved work cannot be backed up, so save it often. {format_error(error)}"
            self._session.message_posted.emit(self._warning)

    def _withdraw_warning(self) -> None:
        if self._warning:
            self._session.message_withdrawn.emit(self._warning)
            self._warning = ""
