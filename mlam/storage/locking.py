"""A lock between the processes and threads that write to one local directory."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

lazy from filelock import FileLock, Timeout

from mlam.progress import console

# Delta ignores files whose names start with an underscore.
LOCK_FILE = "_mlam.lock"
_SILENT_WAIT_SECONDS = 2


@contextmanager
def lock_directory(directory: Path) -> Iterator[None]:
    """Hold the lock of `directory`. It is re-entrant, and released when the process dies."""
    lock = FileLock(directory / LOCK_FILE, is_singleton=True)
    with ExitStack() as stack:
        try:
            stack.enter_context(lock.acquire(timeout=_SILENT_WAIT_SECONDS))
        except Timeout:
            console.print(f"Waiting for another writer of {directory} ...")
            stack.enter_context(lock.acquire())
        yield
