"""Filling a new or empty folder with files, all or none."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager

from recordsmith import storage
from recordsmith.errors import DataError


@contextmanager
def filling(folder: str) -> Iterator[str]:
    """Where to write. Locally, the files appear under `folder` only once all are there."""
    entry = storage.info(folder)
    if not folder or (entry and (entry.kind != "folder" or storage.entries(folder))):
        raise DataError(f"{folder} is in the way", advice="Unpack into a new or empty folder.")
    if storage.is_url(folder):
        yield folder
        return
    # An existing folder may be a mount point or somebody's working folder, so it is kept.
    home = folder if entry else os.path.dirname(os.path.abspath(folder))
    hidden = os.path.join(home, f".unpacking-{os.urandom(4).hex()}")
    os.makedirs(hidden)
    try:
        yield hidden
        for name in os.listdir(hidden) if entry else ():
            os.rename(os.path.join(hidden, name), os.path.join(folder, name))
        if not entry:
            os.rename(hidden, folder)
    finally:
        shutil.rmtree(hidden, ignore_errors=True)
