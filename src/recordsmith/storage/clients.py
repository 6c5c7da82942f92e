"""Calls fsspec's client for a URL, retries while the trouble may pass, and then raises OSError."""

import errno
import random
import re
import string
import time
from collections.abc import Callable, Iterator
from typing import Any
from urllib.parse import quote, urlsplit

import fsspec

from recordsmith.errors import MachineError, RecordsmithError, UsageError, missing_extra
from recordsmith.storage.base import T, is_web

_BUCKET_EXTRAS = {"s3": "s3", "s3a": "s3", "gs": "gcs", "gcs": "gcs"}
PAUSES = (0.2, 0.5, 1.0, 2.0, 4.0)
"""Each new attempt waits this many seconds. The clients also retry inside one attempt."""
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


def bucket_kind(url: str) -> str | None:
    """Return 's3' or 'gcs' for a bucket's URL. These are also the names of the extras."""
    return _BUCKET_EXTRAS.get(url.partition("://")[0])


def call(url: str, operation: Callable[[Any, str], T]) -> T:
    system, name = connect(url)

    def attempt() -> T:
        system.invalidate_cache()  # Cached listings would hide what other processes wrote.
        return operation(system, name)

    return retried(url, attempt)


def connect(url: str) -> tuple[Any, str]:
    try:
        return (_web_client(), _as_sent(url)) if is_web(url) else _store_client(url)
    except ImportError as error:
        if extra := "http" if is_web(url) else bucket_kind(url):
            raise missing_extra(extra, url.partition("://")[0] + "://") from error
        raise MachineError(f"{url}: {error}") from error
    except UsageError:
        raise
    except ValueError as error:
        raise UsageError(f"{url}: {error}") from error


def _store_client(url: str) -> tuple[Any, str]:
    protocol, _, path = url.partition("://")
    if bucket_kind(url) and re.match(r"(?!arn:)([^/]*|[^/]*:.*)@", path):
        raise UsageError(
            f"{protocol}:// URLs cannot carry credentials",
            advice="Give them as the store's own tools take them, such as AWS_ACCESS_KEY_ID.",
        )
    # fsspec would take a name with '::' in it for a chain of file systems.
    is_odd_name = "::" in path and "://" not in path
    system, name = fsspec.core.url_to_fs(url.replace("::", "__") if is_odd_name else url)
    return system, system._strip_protocol(url) if is_odd_name else name


def _web_client() -> Any:
    """Return an HTTP client that does not requote URLs, since that would void their signatures."""
    given = {**fsspec.config.conf.get("http", {}), **fsspec.config.conf.get("https", {})}
    return fsspec.filesystem(
        "http",
        encoded=True,
        client_kwargs={**given.get("client_kwargs", {}), "requote_redirect_url": False},
        # A server that compresses its answer ignores the range.
        headers={**given.get("headers", {}), "Accept-Encoding": "identity"},
    )


def _as_sent(url: str) -> str:
    """Escape only what a request cannot hold, such as spaces."""
    import yarl

    origin = "{}://{}".format(*urlsplit(url))
    rest = re.sub("%(?![0-9a-fA-F]{2})", "%25", url[len(origin) :])
    return str(yarl.URL(origin)) + quote(rest, string.punctuation, errors="surrogateescape")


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
