"""Writing files completely or not at all."""

import errno
import logging
import os
import secrets
import shutil
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from modescope.engine.core.parallel import raise_if_cancelled

_logger = logging.getLogger(__name__)


class WriteError(OSError):
    """A file could not be written. Any older file of that name is as it was."""

    def __init__(self, path: str | Path, cause: str) -> None:
        super().__init__(f"Cannot write {path}: {cause}.")
        self.path, self.cause = Path(path), cause


@dataclass(frozen=True)
class _StagedFile:
    path: str | Path
    """As the user gave it, for messages."""
    target_path: Path
    """`path` with its symbolic links resolved."""
    temporary_path: Path


@contextmanager
def write_atomically(path: str | Path) -> Iterator[Path]:
    """Yield an empty file with the same suffix to write to, which replaces `path` if the block ends without error.

    An older file keeps its permissions, and a link keeps pointing at it. Any OSError names `path` and the cause.
    """
    with _stage_file(path) as staged:
        yield staged.temporary_path
        _commit_files([staged])


def write_files_atomically(writers: Mapping[Path, Callable[[Path], None]]) -> None:
    """Call each writer with a temporary file, as `write_atomically` would, then replace either every path or none."""
    with ExitStack() as stack:
        files = []
        for path, write in writers.items():
            files.append(stack.enter_context(_stage_file(path)))
            write(files[-1].temporary_path)
        _commit_files(files)


def check_writable(path: str | Path) -> None:
    """Raise now what `write_atomically` would raise at its start."""
    with _stage_file(path):
        pass


@contextmanager
def _stage_file(path: str | Path) -> Iterator[_StagedFile]:
    """Create an empty temporary file in the target's directory, and remove it afterwards unless it was committed."""
    target = Path(os.path.realpath(path))
    staged = _StagedFile(path, target, _make_temporary_path(target.parent, Path(path).suffix))
    try:
        with _translate_errors(staged):
            _check_replaceable(target)
            staged.temporary_path.touch(exist_ok=False)
            # There may be no older file, and some network and memory-card file systems have no permissions to set.
            with suppress(OSError):
                shutil.copymode(target, staged.temporary_path)
            yield staged
    finally:
        _remove_file(staged.temporary_path)


def _commit_files(files: Sequence[_StagedFile]) -> None:
    """Sync every file, then rename each over its target. If a rename fails, undo the earlier ones."""
    for staged in files:
        with _translate_errors(staged), staged.temporary_path.open("r+b") as written:
            os.fsync(written)
    # The last cancellation point: the renames must all happen.
    raise_if_cancelled()
    with ExitStack() as stack:
        for staged in files:
            stack.enter_context(_translate_errors(staged))
            # Nothing can fail after the last rename, so it needs no backup.
            if staged is files[-1]:
                staged.temporary_path.replace(staged.target_path)
            else:
                stack.enter_context(_replace_with_rollback(staged))
    for directory in {staged.target_path.parent for staged in files}:
        _sync_directory(directory)
    _logger.debug("Wrote %s", ", ".join(str(staged.path) for staged in files))


@contextmanager
def _replace_with_rollback(staged: _StagedFile) -> Iterator[None]:
    """Rename the temporary file over its target, and undo that if the block raises."""
    backup = _make_temporary_path(staged.target_path.parent)
    try:
        if existed := staged.target_path.exists():
            try:
                backup.hardlink_to(staged.target_path)
            except OSError:
                # FAT and some network file systems have no hard links.
                staged.target_path.copy(backup)
        staged.temporary_path.replace(staged.target_path)
    except BaseException:
        _remove_file(backup)
        raise
    try:
        yield
    except BaseException:
        if existed:
            backup.replace(staged.target_path)
        else:
            staged.target_path.unlink()
        raise
    _remove_file(backup)


def _sync_directory(directory: Path) -> None:
    """Make the renames in `directory` survive a power failure."""
    try:
        descriptor = os.open(directory, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
    except OSError as error:
        # Windows and some network file systems cannot. The files are complete and in place all the same.
        _logger.debug("Cannot sync %s: %s", directory, error)


def _make_temporary_path(directory: Path, suffix: str = "") -> Path:
    return directory / f".modescope-{secrets.token_hex(6)}{suffix}"


def _remove_file(path: Path) -> None:
    with suppress(OSError):
        path.unlink()


@contextmanager
def _translate_errors(staged: _StagedFile) -> Iterator[None]:
    """Raise any OSError as a WriteError that names the user's path instead of the temporary one."""
    try:
        yield
    except WriteError as error:
        if error.path != staged.temporary_path:
            raise
        raise WriteError(staged.path, error.cause) from error
    except OSError as error:
        raise WriteError(staged.path, error.strerror or str(error)) from error


def _check_replaceable(target: Path) -> None:
    """Refuse what a rename would replace though a plain write would not, and what a rename would fail on."""
    if not target.parent.is_dir():
        raise FileNotFoundError(errno.ENOENT, "Its folder does not exist")
    if target.is_dir():
        raise IsADirectoryError(errno.EISDIR, "It is a folder")
    if target.exists() and not target.is_file():
        raise OSError(errno.EINVAL, "It is not an ordinary file")
    if target.exists() and not os.access(target, os.W_OK):
        raise PermissionError(errno.EACCES, "It is read-only")
    # This fails for a name that is too long, a loop of links, or a file that Excel has locked.
    with suppress(FileNotFoundError):
        os.close(os.open(target, os.O_WRONLY))
