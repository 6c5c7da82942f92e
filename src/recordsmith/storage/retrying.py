"""Retries calls to an object store while the trouble may pass, and then raises OSError."""

import errno
import random
import time
from collections.abc import Callable, Iterator

from recordsmith.errors import RecordsmithError
from recordsmith.storage.base import T

PAUSES = (0.2, 0.5, 1.0, 2.0, 4.0)
"""These are the seconds before each new attempt. The clients also retry inside one attempt."""
_PATIENCE_SECONDS = 15
"""Retrying ends this long after the first failure, since each attempt can take many seconds."""

_REFUSALS = (401, 403, 405, 501)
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
    pauses = _pauses()
    while True:
        try:
            return call()
        except (RecordsmithError, MemoryError):
            raise
        except Exception as raised:  # Each store's client has errors of its own.
            error, pause = _unmasked(raised), next(pauses, None)
            if pause is None or _is_final(error):
                raise _as_os_error(url, error) from raised
            time.sleep(pause)


def _pauses() -> Iterator[float]:
    deadline = time.monotonic() + _PATIENCE_SECONDS
    for pause in PAUSES:
        # The jitter keeps many workers from coming back at the same moment.
        yield pause * random.uniform(0.5, 1.0)
        if time.monotonic() > deadline:
            return


def status_of(error: BaseException) -> int | None:
    """Return the HTTP status behind an error of aiohttp, gcsfs or s3fs, if there was an answer."""
    for one in (error, error.__cause__):
        status = getattr(one, "status", None) or getattr(one, "code", None)
        if isinstance(response := getattr(one, "response", None), dict):
            status = response.get("ResponseMetadata", {}).get("HTTPStatusCode")
        if isinstance(status, int):
            return status
    return None


def _unmasked(error: Exception) -> BaseException:
    """Return the real cause, where a client's error hides it."""
    if type(error) is OSError and str(error).startswith("Forbidden"):  # gcsfs's form of a 403.
        return PermissionError(errno.EACCES, str(error).partition("\n")[2] or "Forbidden")
    # For a web server, fsspec says 'not found' whatever went wrong.
    cause = error.__cause__
    if isinstance(error, FileNotFoundError) and cause and not isinstance(cause, FileNotFoundError):
        status = status_of(cause)
        if status not in (None, 404, 410) or isinstance(cause, OSError):
            return cause
    return error


def _is_final(error: BaseException) -> bool:
    return (
        isinstance(error, _FINAL)
        or status_of(error) in _REFUSALS
        or "Credentials" in type(error).__name__
        or getattr(error, "errno", None) == errno.ENOSPC
    )


def _as_os_error(url: str, error: BaseException) -> OSError:
    if isinstance(error, FileNotFoundError):
        return FileNotFoundError(errno.ENOENT, "no such object or bucket", url)
    if isinstance(error, FileExistsError):
        return FileExistsError(errno.EEXIST, "already exists", url)
    is_denied = isinstance(error, PermissionError) or status_of(error) in (401, 403)
    reason = getattr(error, "strerror", None) or str(error) or type(error).__name__
    return OSError(errno.EACCES if is_denied else errno.EIO, reason, url)
