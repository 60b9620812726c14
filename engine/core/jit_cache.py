"""The disk cache of JIT functions.

numba's own cache cannot recover from a corrupt file, can pair its index with another process's code, ignores changes
to callees and constants in other files, and initialises the whole compiler before it loads anything (0.5 s). It has no
public hook for any of these, so this module uses its private API, and pyproject.toml bounds its version.

Each overload is one file, with no index: a checksum, then the pickled machine code. The checksum also covers the
fingerprint of the compiler's inputs, so a stale, truncated, corrupt or half-written file is simply a cache miss.
"""

import hashlib
import logging
import os
import pickle
import sys
from functools import cached_property
from pathlib import Path
from typing import Any

import llvmlite.binding
import numba
import numpy as np
from numba.core.caching import CompileResultCacheImpl, NullCache
from numba.core.compiler_lock import global_compiler_lock
from numba.core.runtime._nrt_python import c_helpers
from numba.core.serialize import dumps

from modescope.engine.core.jit_fingerprint import compute_fingerprint

_logger = logging.getLogger(__name__)

_TOOLCHAIN_VERSIONS = sys.version, numba.__version__, llvmlite.__version__, np.__version__
_CHECKSUM_SIZE = hashlib.sha256().digest_size
# Short, because Windows limits the length of a path. A collision only causes cache misses.
_NAME_DIGEST_SIZE = 8

# Cached code needs no more of numba's runtime than the addresses of these C functions.
for _name, _address in c_helpers.items():
    llvmlite.binding.add_symbol(_name if _name.startswith("_") else f"NRT_{_name}", _address)

if sys.platform != "win32":
    # A child forked while another thread compiles would inherit the lock with no thread to release it.
    os.register_at_fork(
        before=global_compiler_lock.acquire,
        after_in_parent=global_compiler_lock.release,
        after_in_child=global_compiler_lock.release,
    )


class JitCache(NullCache):  # type: ignore[misc]
    """The cache of one numba dispatcher, which calls it with the compiler lock held."""

    def __init__(self, dispatcher: Any) -> None:
        self._dispatcher = dispatcher

    def load_overload(self, signature: Any, context: Any) -> Any:
        """Return the compile result for `signature`, or None to have it compiled."""
        try:
            path, fingerprint = self._locate_entry(signature, context.codegen())
            contents = path.read_bytes()
        except OSError as error:
            _logger.debug("Compiling %s: %s", self._dispatcher.__name__, error)
            return None
        checksum, payload = contents[:_CHECKSUM_SIZE], contents[_CHECKSUM_SIZE:]
        if checksum != _compute_checksum(fingerprint, payload):
            _logger.debug("Compiling %s: %s is stale or corrupt", self._dispatcher.__name__, path)
            return None
        return self._serializer.rebuild(context, pickle.loads(payload))

    def save_overload(self, signature: Any, result: Any) -> None:
        """Store `result` if possible. After a failure it is compiled again by the next process."""
        try:
            path, fingerprint = self._locate_entry(signature, result.codegen)
            if self._serializer.check_cachable(result):
                payload = dumps(self._serializer.reduce(result))
                path.parent.mkdir(parents=True, exist_ok=True)
                # Unlinking also replaces an entry that is read-only, or that another process is still writing.
                path.unlink(missing_ok=True)
                path.write_bytes(_compute_checksum(fingerprint, payload) + payload)
        except OSError as error:
            _logger.info("Cannot cache %s: %s", self._dispatcher.__name__, error)

    @cached_property
    def _serializer(self) -> Any:
        """numba's serializer, whose locator picks NUMBA_CACHE_DIR, `__pycache__` or the user's cache directory."""
        try:
            return CompileResultCacheImpl(self._dispatcher.py_func)
        except RuntimeError as error:
            raise OSError("No cache directory is writable") from error

    def _locate_entry(self, signature: Any, codegen: Any) -> tuple[Path, bytes]:
        """Return the path and the fingerprint of an overload. A new version overwrites the old one's file."""
        function = self._dispatcher.py_func
        variant = compute_fingerprint(sys.implementation.cache_tag, codegen.magic_tuple(), signature)
        name = f"{Path(function.__code__.co_filename).stem}.{function.__name__}-{variant[:_NAME_DIGEST_SIZE].hex()}.nbc"
        fingerprint = compute_fingerprint(_TOOLCHAIN_VERSIONS, variant, self._dispatcher)
        return Path(self._serializer.locator.get_cache_path(), name), fingerprint


def _compute_checksum(fingerprint: bytes, payload: bytes) -> bytes:
    return hashlib.sha256(fingerprint + payload).digest()
