"""Reads files from a web server, which serves them by name and lists nothing."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any
from urllib.parse import urlsplit

from recordsmith.errors import UsageError
from recordsmith.storage.base import Entry, cannot_list
from recordsmith.storage.clients import call
from recordsmith.storage.remote import RemoteStore, describe
from recordsmith.storage.retrying import status_of


class WebStore(RemoteStore):
    def info(self, path: str) -> Entry | None:
        try:
            return call(path, lambda system, url: _ask(system, url, path))
        except FileNotFoundError:
            return None

    def entries(self, folder: str) -> list[Entry]:
        """List nothing, since an index page may be refused, partial, or about something else."""
        return []

    def lock(self, path: str) -> AbstractContextManager[Callable[[], None]]:
        raise UsageError(
            "a dataset cannot be written to a web server",
            advice="Write it to a folder or a bucket, and serve that.",
        )


def _ask(system: Any, url: str, shown: str) -> Entry | None:
    try:
        row = system.info(url)
    except FileNotFoundError as error:
        request = getattr(error.__cause__, "request_info", None)
        if request and status_of(error) == 403 and _names_folder(str(request.url)):
            raise cannot_list(shown) from error
        raise
    if row.get("mimetype") == "text/html":
        if _names_folder(row["url"]):
            raise cannot_list(shown)
        if urlsplit(url).path.endswith((".json", ".txt")):
            return None  # Some sites answer with a page for any name that they lack.
    return describe(system, row)


def _names_folder(url: str) -> bool:
    """Return whether a URL ends in a slash, as it does after a server redirects to a folder."""
    return urlsplit(url).path.rpartition("/")[2] == ""
