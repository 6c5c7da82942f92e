"""Knows the files that a job reads under all their names, so that it never replaces one."""

import os
import posixpath
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from recordsmith import storage
from recordsmith.dataset.naming import Output
from recordsmith.errors import UsageError

_SCHEME_ALIASES = {"s3a": "s3", "gcs": "gs"}


def identity(location: str) -> tuple[int, int] | str:
    """Return a key that all names of one file share, through links, mounts or another case."""
    location = location.removeprefix("local://")
    if storage.is_url(location):
        scheme, _, path = location.partition("://")
        return f"{_SCHEME_ALIASES.get(scheme, scheme)}://{posixpath.normpath(path.lstrip('/'))}"
    with suppress(OSError):
        status = os.stat(location)
        if status.st_ino:  # Some network drives number no file.
            return status.st_dev, status.st_ino
    return os.path.normcase(os.path.realpath(location))


class Inputs:
    def __init__(self, paths: Iterable[str | None]) -> None:
        self._paths: dict[tuple[int, int] | str, str] = {}
        self.add(paths)

    def add(self, paths: Iterable[str | None]) -> None:
        self._paths |= {identity(path): path for path in paths if path}

    def protect(self, output: Output, names: Iterable[str]) -> None:
        """Refuse if one of these files of the output is an input."""
        for name in names:
            if path := self._paths.get(identity(output.path(name))):
                raise UsageError(
                    f"{output.location} would replace its own input, {path}",
                    advice="Choose another name or folder; an input is never touched.",
                )

    def check_apart_from(self, output: Output, splits: Iterable[str]) -> None:
        """Refuse, before any work, an output whose names alone show that it would harm an input."""
        pattern, staging = output.shard_pattern(splits), identity(output.path(output.staging_name))
        for path in self._paths.values():
            real = Path(path if storage.is_url(path) else os.path.realpath(path))
            names = storage.split(path)[1], real.name
            self.protect(
                output, (n for n in names if n == output.manifest_name or pattern.fullmatch(n))
            )
            folders = [storage.split(path)[0]] if storage.is_url(path) else [real, *real.parents]
            if staging in (identity(str(folder)) for folder in folders):
                raise UsageError(
                    f"{path} lies in {output.staging_name}, which this run would empty",
                    advice="Choose another OUTPUT.",
                )
