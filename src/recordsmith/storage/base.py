"""Defines the interface of a place that holds files."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractContextManager
from typing import BinaryIO, Literal, NamedTuple, Protocol, TypeVar

from recordsmith.errors import DataError, MachineError, UsageError

T = TypeVar("T")
R = TypeVar("R")
Kind = Literal["file", "folder", "dead link", "special file"]


class Entry(NamedTuple):
    name: str
    kind: Kind
    size: int = 0
    stamp: int = 0
    """A file's stamp changes with the file. A folder's identifies it, to reveal loops, or is 0."""
    place: int = 0
    """An archive keeps the member at this place."""


class Store(Protocol):
    """A place that holds files. Every method raises OSError when the machine is at fault."""

    def info(self, path: str) -> Entry | None:
        """Return the entry at the path, or None if nothing is there."""

    def entries(self, folder: str) -> list[Entry]:
        """Return a folder's entries in any order, and none if there is no such folder."""

    def open(self, path: str) -> BinaryIO: ...

    def read(self, path: str, start: int = 0, size: int | None = None) -> bytes: ...

    def read_many(self, paths: Sequence[str], size: int | None = None) -> list[bytes]:
        """Return the contents of the files, or the first `size` bytes of each."""

    def each(self, operation: Callable[[T], R], items: Iterable[T]) -> list[R]:
        """Apply `operation` to each item, several at once if the store makes them wait."""

    def create(self, path: str) -> AbstractContextManager[BinaryIO]:
        """Open a new file. It appears, whole and durable, only if the block does not raise."""

    def move(self, old: str, new: str) -> None:
        """Move `old` over `new`. After a crash both names may exist, but never neither."""

    def delete(self, path: str) -> None:
        """Delete the file if it exists."""

    def make_folder(self, folder: str) -> None: ...

    def remove_folder(self, folder: str) -> None:
        """Remove the folder if it is empty."""

    def sync_folder(self, folder: str) -> None:
        """Make the moves and deletions so far survive a power cut."""

    def free_bytes(self, folder: str) -> int | None: ...

    def lock(self, path: str) -> AbstractContextManager[Callable[[], None]]:
        """Take a lock, or raise `busy` if another living process holds it.

        The context gives a function that raises `lost` if the lock is no longer ours.
        """


def is_web(location: str) -> bool:
    return location.startswith(("http://", "https://"))


def cannot_list(url: str) -> UsageError:
    return UsageError(
        f"{url} is a folder or a glob, and a web server's files cannot be listed",
        advice="Give the URL of a file: a manifest, each shard, or an archive of images.",
    )


def busy(lock: str) -> DataError:
    return DataError(
        f"another run is already writing this output (it holds {lock})",
        advice="Wait until it ends, or choose another OUTPUT.",
    )


def lost(lock: str) -> MachineError:
    return MachineError(
        f"this run no longer holds {lock}; nothing was published",
        advice="Unless another run has taken over, run the same command again.",
    )
