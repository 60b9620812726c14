"""Offers to restore the backups of processes that were killed."""

import time
from functools import partial

from PySide6.QtWidgets import QWidget

from modescope.gui.dialogs.messages import ButtonRole, MessageButton, ask_question
from modescope.gui.files.autosave import Autosave, Backup, BackupMetadata
from modescope.gui.files.opener import DocumentOpener


def prompt_for_recovery(window: QWidget, opener: DocumentOpener, autosave: Autosave) -> None:
    """Offer each backup, newest first, until one is restored. The rest are kept for the next start."""
    backups = Backup.lock_orphaned_backups()

    def restore_backup(backup: Backup, metadata: BackupMetadata) -> None:
        for other, _ in backups:
            other.release_lock()
        opener.restore_backup(
            backup.project_path, metadata.path, metadata.title, lambda: autosave.attach_backup(backup)
        )

    def skip_backup(backup: Backup, keep: bool) -> None:
        if keep:
            backup.release_lock()
        else:
            backup.delete()
        prompt_for_next()

    def prompt_for_next() -> None:
        if not backups:
            return
        backup, metadata = backups.pop(0)
        timestamp = time.strftime("%Y-%m-%d at %H:%M", time.localtime(metadata.modified_time))
        ask_question(
            window,
            f"Modescope ended before “{metadata.title}” was saved.\n\nRestore it as it stood on {timestamp}?",
            MessageButton(
                "&Restore",
                ButtonRole.AcceptRole,
                "Open the work that was not saved",
                partial(restore_backup, backup, metadata),
            ),
            MessageButton(
                "&Discard", ButtonRole.DestructiveRole, "Delete it for good", partial(skip_backup, backup, keep=False)
            ),
            MessageButton(
                "&Later", ButtonRole.RejectRole, "Ask at the next start", partial(skip_backup, backup, keep=True)
            ),
        )

    prompt_for_next()
