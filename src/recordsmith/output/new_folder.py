"""Fills a new or empty folder with files, all of them or none."""

import hashlib
import json
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from recordsmith import storage
from recordsmith.errors import DataError

_HIDDEN = ".unpacking"
_FILES, _MOVES = "files", "moves.json"


@contextmanager
def filling(folder: str) -> Iterator[str]:
    """Yield the folder to write in. Local files appear in `folder` only once all are there."""
    if storage.is_url(folder) or not folder:
        _require_empty(folder)
        yield folder
        return
    hidden = _hidden_folder(folder)
    if not (hidden / _MOVES).exists():
        _require_empty(folder)
    store = storage.store_for(folder)
    try:
        # The lock tells a killed run's folder, which is cleared, from a living one's.
        with store.lock(str(hidden / "lock")):
            _clear(hidden, Path(folder))
            _require_empty(folder)
            try:
                (hidden / _FILES).mkdir()
                yield str(hidden / _FILES)
                _move_in(hidden, folder)
            finally:
                _clear(hidden, Path(folder))
    finally:
        store.remove_folder(str(hidden))


def _hidden_folder(folder: str) -> Path:
    # An existing folder may be a mount point or somebody's working folder, so it is kept.
    if os.path.isdir(folder):
        return Path(folder, _HIDDEN)
    parent, name = os.path.split(os.path.abspath(folder))
    return Path(parent, f"{_HIDDEN}-{hashlib.sha256(os.fsencode(name)).hexdigest()[:16]}")


def _require_empty(folder: str) -> None:
    advice, entry = "Unpack into a new or empty folder.", storage.info(folder)
    if not folder or (entry and entry.kind != "folder"):
        raise DataError(f"{folder} is in the way", advice=advice)
    for name in sorted(child.name for child in storage.entries(folder)) if entry else ():
        if name != _HIDDEN:
            raise DataError(f"{folder} is in the way: it holds {name}", advice=advice)


def _move_in(hidden: Path, folder: str) -> None:
    if not os.path.isdir(folder):
        os.rename(hidden / _FILES, folder)
        return
    _require_empty(folder)  # A rename would replace a file that has come since.
    moves = {path.name: _fingerprint(path) for path in (hidden / _FILES).iterdir()}
    storage.write(str(hidden / _MOVES), json.dumps(moves).encode())
    for name in moves:
        os.rename(hidden / _FILES / name, Path(folder, name))
    (hidden / _MOVES).unlink()


def _clear(hidden: Path, folder: Path) -> None:
    """Undo an unfinished run. What it had moved in stays if somebody has changed it since."""
    with suppress(FileNotFoundError):
        moves = json.loads((hidden / _MOVES).read_bytes())
        for path in list(folder.iterdir()):
            if path.name in moves and moves[path.name] == _fingerprint(path):
                os.rename(path, hidden / _FILES / path.name)
        (hidden / _MOVES).unlink()
    shutil.rmtree(hidden / _FILES, ignore_errors=True)
    for path in hidden.glob("*.partial"):
        path.unlink()


def _fingerprint(top: Path) -> str:
    """Return a digest of the name, size and time of a file, or of all the files in a folder."""
    digest = hashlib.sha256()
    for path in sorted(top.rglob("*")) if top.is_dir() else [top]:
        status = path.lstat()
        digest.update(ascii((path.name, status.st_size, status.st_mtime_ns)).encode())
    return digest.hexdigest()
