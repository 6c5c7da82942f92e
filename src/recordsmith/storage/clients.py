"""Finds fsspec's client for a URL, and the name by which that client knows the file."""

import re
import string
from collections.abc import Callable
from typing import Any
from urllib.parse import quote, urlsplit

import fsspec

from recordsmith.errors import MachineError, UsageError, missing_extra
from recordsmith.storage.base import T, is_web
from recordsmith.storage.retrying import retried

_BUCKET_EXTRAS = {"s3": "s3", "s3a": "s3", "gs": "gcs", "gcs": "gcs"}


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
