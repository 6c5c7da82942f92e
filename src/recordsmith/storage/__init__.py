"""Puts paths and URLs behind one small interface. A location is a plain string."""

import os
import posixpath
import re
from contextlib import AbstractContextManager, suppress
from typing import BinaryIO

from recordsmith.errors import UsageError
from recordsmith.options import PathLike
from recordsmith.storage.base import Entry, Kind, Store, cannot_list, is_web
from recordsmith.storage.local import LocalStore

__all__ = ["Entry", "Kind", "Store", "cannot_list", "is_web"]

_LOCAL = LocalStore()


def is_url(location: str) -> bool:
    return "://" in location and re.match(r"[a-zA-Z][\w+.:-]+://", location) is not None


def locate(path: PathLike) -> str:
    """Return the location that a user's path or URL stands for."""
    if not isinstance(path, str | bytes | os.PathLike):
        raise UsageError(f"a path or a URL is needed, not {path!r:.60}")
    location = os.fsdecode(path).removeprefix("file://")
    if is_url(location) or os.path.lexists(location):
        return location
    return os.path.expanduser(location)


def store_for(location: str) -> Store:
    if not is_url(location):
        return _LOCAL
    from recordsmith.storage.remote import (
        RemoteStore,  # fsspec takes 0.1 s to import.
        WebStore,
    )

    return WebStore() if is_web(location) else RemoteStore()


def is_private(location: str) -> bool:
    """Return whether only this process can see the location."""
    return location.startswith("memory://")


def absolute(location: str) -> str:
    return location if is_url(location) else os.path.abspath(location)


def join(folder: str, name: str) -> str:
    if not is_url(folder):
        return os.path.join(folder, name)
    path, query = _without_query(folder)
    return posixpath.join(path, name) + query


def split(location: str) -> tuple[str, str]:
    """Return the folder ('' for the current one) and the name, with any web address's query."""
    if not is_url(location):
        return os.path.split(location)
    path, query = _without_query(location)
    if is_web(path) and path.count("/") == 2:  # A host is not a file, and has no neighbours.
        return path, query
    folder, _, name = path.rpartition("/")
    return (folder + "/" if folder.endswith(":/") else folder), name + query


def _without_query(url: str) -> tuple[str, str]:
    """Split the query off a web address. In a bucket, '?' is a character like any other."""
    path = url.partition("?")[0] if is_web(url) else url
    return path, url[len(path) :]


def info(location: str) -> Entry | None:
    return store_for(location).info(location)


def entries(folder: str) -> list[Entry]:
    return store_for(folder).entries(folder)


def read(location: str, start: int = 0, size: int | None = None) -> bytes:
    return store_for(location).read(location, start, size)


def open_file(location: str) -> BinaryIO:
    return store_for(location).open(location)


def create(location: str) -> AbstractContextManager[BinaryIO]:
    return store_for(location).create(location)


def write(location: str, content: bytes) -> None:
    with create(location) as file:
        file.write(content)


def save(path: PathLike, content: bytes) -> None:
    """Write a file that the user named, with any folders that it lacks."""
    location = locate(path)
    if not is_url(location) and os.path.exists(location):
        if not os.path.isfile(location) or os.path.islink(location):
            # /dev/stdout must not be renamed over, and its reader may leave early.
            with suppress(BrokenPipeError), open(location, "wb") as stream:
                stream.write(content)
            return
    else:
        store_for(location).make_folder(split(location)[0])
    write(location, content)


def sha256(location: str) -> str:
    import hashlib

    digest = hashlib.sha256()
    with open_file(location) as file:
        while block := file.read(1 << 20):
            digest.update(block)
    return digest.hexdigest()
