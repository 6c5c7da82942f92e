"""Calls to an object store: tried again while the trouble may pass, then raised as OSError."""

import errno
import random
import time
from collections.abc import Callable
from typing import TypeVar

from recordsmith.errors import RecordsmithError

T = TypeVar("T")

PAUSES = (0.2, 0.5, 1.0, 2.0, 4.0)
"""Seconds before each new attempt. The stores' own clients retry too, inside one attempt."""

_FINAL = (
    FileNotFoundError,
    FileExistsError,
    PermissionError,
    IsADirectoryError,
    NotADirectoryError,
    NotImplementedError,
    ValueError,
    TypeError,
)


def retried(url: str, call: Callable[[], T]) -> T:
    pauses = iter(PAUSES)
    while True:
        try:
            return call()
        except (RecordsmithError, MemoryError):
            raise
        except Exception as error:  # Each store's client has errors of its own.
            pause = next(pauses, None)
            if pause is None or _is_final(error):
                raise _as_os_error(url, error) from error
            # The jitter keeps many workers from coming back at the same moment.
            time.sleep(pause * random.uniform(0.5, 1.0))


def _is_final(error: Exception) -> bool:
    return (
        isinstance(error, _FINAL)
        or "Credentials" in type(error).__name__
        or getattr(error, "errno", None) == errno.ENOSPC
    )


def _as_os_error(url: str, error: Exception) -> OSError:
    if isinstance(error, FileNotFoundError):
        return FileNotFoundError(errno.ENOENT, "no such object or bucket", url)
    if isinstance(error, FileExistsError):
        return FileExistsError(errno.EEXIST, "already exists", url)
    code = errno.EACCES if isinstance(error, PermissionError) else errno.EIO
    return OSError(code, str(error) or type(error).__name__, url)
