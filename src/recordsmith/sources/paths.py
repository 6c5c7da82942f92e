"""Handles paths within a tree. A folder is written for a name to follow: '' or 'train/cat/'."""

import posixpath
import re
from collections.abc import Iterable

from recordsmith import storage
from recordsmith.images.identify import has_picture_extension
from recordsmith.text import from_os_name, nfc


def own_name(location: str) -> str:
    """Return the name of the file or folder at a location, even if that is given as '.'."""
    return from_os_name(storage.split(storage.absolute(location).rstrip("/"))[1])


def stem_of(path: str) -> str:
    return posixpath.splitext(posixpath.basename(path))[0]


def without_extension(name: str) -> str:
    """Take off only a picture's extension, since an id may hold dots."""
    return name.rpartition(".")[0] if has_picture_extension(name) else name


def image_id(path: str) -> str:
    """Return the part of an image's path that is the same however a list names the image."""
    return nfc(without_extension(path[max(path.rfind("/"), path.rfind("\\")) + 1 :]))


def folder_of(path: str) -> str:
    return path[: path.rfind("/") + 1]


def common_folder(paths: Iterable[str]) -> str:
    """Return the innermost folder that holds all of these files or folders."""
    return folder_of(posixpath.commonprefix([*paths]))


def without_root(path: str) -> str:
    """Cut an absolute path down to its file's name, since a manifest holds no absolute path."""
    return posixpath.basename(path) if re.match("/|[A-Za-z]:/|.*://", path) else path
