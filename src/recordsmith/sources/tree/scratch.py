"""Makes local copies of compressed or remote files, which cannot be read at random in place."""

import os
import threading
from collections.abc import Callable
from typing import BinaryIO, NamedTuple, TypeVar, cast

from isal import isal_zlib

T = TypeVar("T")

INFLATE_ERROR = cast(type[Exception], isal_zlib.error)  # Its stub calls it an instance.
_filling = threading.RLock()


class Blob(NamedTuple):
    """A local file, which `fill` makes on any machine where it is not there yet."""

    location: str
    fill: Callable[[BinaryIO], object] | None = None

    def path(self) -> str:
        if self.fill and not os.path.exists(self.location):
            with _filling:
                if not os.path.exists(self.location):
                    self.write(self.fill)
        return self.location

    def write(self, fill: Callable[[BinaryIO], T]) -> T:
        os.makedirs(os.path.dirname(self.location), exist_ok=True)
        partial = f"{self.location}.{os.urandom(4).hex()}"
        with open(partial, "w+b") as file:
            result = fill(file)
        os.replace(partial, self.location)
        return result


def spool(scratch: str, fill: Callable[[BinaryIO], object]) -> Blob:
    """Return a scratch file that `fill` makes. Its name is ours, so no archive can steer it."""
    return Blob(os.path.join(scratch, os.urandom(8).hex()), fill)


def copy(source: BinaryIO, target: BinaryIO, most: int | None = None) -> None:
    left = float("inf") if most is None else most
    while left and (block := source.read(int(min(left, 1 << 20)))):
        target.write(block)
        left -= len(block)
