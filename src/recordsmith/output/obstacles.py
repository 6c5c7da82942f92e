"""Finds what would stop the publishing half-way, while the old dataset still stands."""

import errno
import os
from collections.abc import Collection

from recordsmith import storage
from recordsmith.dataset.naming import Output
from recordsmith.errors import DataError, UsageError


def check_disk(output: Output, staging: str, new: Collection[str], old: Collection[str]) -> None:
    """Raise if the disk would refuse to move staged files to the `new` names or to delete `old`."""
    names = {part for name in new for part in name.split("/")}
    _try_name(max(names, key=lambda name: len(os.fsencode(name))), staging)
    if storage.is_url(staging):
        return
    for name in new:
        folder, path = output.path(os.path.dirname(name)) or ".", output.path(name)
        if os.path.isdir(path):
            raise obstacle(f"{path} is a folder")
        if os.path.lexists(os.path.normpath(folder)) and not os.path.isdir(folder):
            raise obstacle(f"{folder} is no folder, and the output needs one of that name")
        if os.path.isdir(folder) and os.stat(folder).st_dev != os.stat(staging).st_dev:
            raise obstacle(f"{folder} is on another disk than the rest of the output")
    for folder in {output.path(os.path.dirname(name)) or "." for name in (*new, *old)}:
        if os.path.isdir(folder) and not os.access(folder, os.W_OK | os.X_OK):
            raise PermissionError(errno.EACCES, os.strerror(errno.EACCES), folder)


def obstacle(message: str) -> DataError:
    return DataError(message, advice="Choose another OUTPUT.")


def _try_name(name: str, staging: str) -> None:
    """Make a file to test its name, since limits differ and may count bytes or characters."""
    path = storage.join(staging, name)
    try:
        storage.write(path, b"")
    except OSError as error:
        if error.errno not in (errno.ENAMETOOLONG, errno.EINVAL):
            raise
        raise UsageError(
            f"the output needs the name {name}, which is refused: {error.strerror}",
            advice="Choose a shorter or plainer OUTPUT.",
        ) from error
    storage.store_for(path).delete(path)
