"""A lock on a directory, which ends with its process however that ends."""

import logging
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

_POLL_SECONDS = 0.05
_log = logging.getLogger("hamembed.hardware")

if sys.platform == "win32":
    import msvcrt

    def _take(descriptor: int) -> None:
        msvcrt.locking(descriptor, msvcrt.LK_NBLCK, 1)

else:
    import fcntl

    def _take(descriptor: int) -> None:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)


@contextmanager
def locking(directory: Path) -> Iterator[None]:
    """Wait until no other thread or process holds the lock, and hold it."""
    with (directory / "lock").open("a") as file:
        if not _try(file.fileno()):
            _log.info("Waiting for another run that is using %s.", directory)
            while not _try(file.fileno()):
                time.sleep(_POLL_SECONDS)
        yield


def _try(descriptor: int) -> bool:
    try:
        _take(descriptor)
    except (BlockingIOError, PermissionError):  # the second is Windows' word for it
        return False
    return True
