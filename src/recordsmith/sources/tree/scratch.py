"""Makes local copies of compressed or remote files, which cannot be read at random in place."""

import os
import threading
from collections.abc import Callable
from typing import BinaryIO, NamedTuple, TypeVar

T = TypeVar("T")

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
