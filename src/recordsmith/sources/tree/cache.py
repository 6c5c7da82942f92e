"""Keeps the results of one pass over the images in scratch space, for the next pass to reuse.

Any result can be missing, as on another machine or a full disk. Its reader then makes it anew.
"""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import NamedTuple

from recordsmith import storage
from recordsmith.sources.tree.files import Numbers
from recordsmith.sources.tree.scratch import Blob

Place = tuple[int, int, int]
"""A place is the number of a file, an offset in it, and a length."""
NOWHERE: Place = (0, 0, 0)

_MOST_BYTES = 4 << 30
"""Much more would not stay in the page cache, and a disk can be slower than the decoders."""
_MOST_BYTES_EACH = 1 << 20
_SHARE_OF_FREE_SPACE = 0.1


class Cache(NamedTuple):
    scratch: str = ""
    most_bytes: int = 0
    """A larger result is not kept."""

    @classmethod
    def for_items(cls, count: int, scratch: str) -> "Cache":
        """Give each item an equal share of the space, so that workers need not agree on a total."""
        free = None
        with suppress(OSError):
            free = storage.store_for(scratch).free_bytes(os.path.dirname(scratch))
        total = min(_MOST_BYTES, int((free or 0) * _SHARE_OF_FREE_SPACE))
        return cls(scratch, min(_MOST_BYTES_EACH, total // max(1, count)))

    @contextmanager
    def writing(self) -> Iterator[Callable[[bytes], Place]]:
        """Yield a function that keeps a result. All go into one file when the block ends."""
        number, results = int.from_bytes(os.urandom(7)), list[bytes]()

        def keep(result: bytes) -> Place:
            if len(result) > self.most_bytes:
                return NOWHERE
            offset = sum(map(len, results))
            results.append(result)
            return number, offset, len(result)

        yield keep
        if any(results):
            with suppress(OSError):
                Blob(self._path(number)).write(lambda file: file.writelines(results))

    def read(self, place: Place) -> bytes:
        """Return the result at a place, or b'' if it is missing."""
        number, offset, length = place
        with suppress(OSError):
            if length and len(result := storage.read(self._path(number), offset, length)) == length:
                return result
        return b""

    def _path(self, number: int) -> str:
        return os.path.join(self.scratch, f"{number:x}.cache")


@dataclass(frozen=True)
class Cached:
    """The results for some items, with a row of `places` for each."""

    cache: Cache
    places: Numbers

    def take(self, numbers: Numbers) -> "Cached":
        return Cached(self.cache, self.places[numbers])

    def results(self) -> Iterator[bytes]:
        return map(self.cache.read, self.places.tolist())
