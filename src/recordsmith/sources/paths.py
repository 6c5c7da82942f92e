"""Paths within a tree. A folder is written so that a name can follow it: '' or 'train/cat/'."""

import posixpath
import re
from collections.abc import Iterable

from recordsmith.images.identify import has_picture_extension


def stem_of(path: str) -> str:
    return posixpath.splitext(posixpath.basename(path))[0]


def without_extension(name: str) -> str:
    """Only a picture's is taken off, since an id may hold dots."""
    return name.rpartition(".")[0] if has_picture_extension(name) else name


def folder_of(path: str) -> str:
    return path[: path.rfind("/") + 1]


def common_folder(paths: Iterable[str]) -> str:
    """The innermost that holds all of these files or folders."""
    return folder_of(posixpath.commonprefix([*paths]))


def without_root(path: str) -> str:
    """A manifest holds no absolute path."""
    return posixpath.basename(path) if re.match("/|[A-Za-z]:/|.*://", path) else path
