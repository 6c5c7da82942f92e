"""What a place that holds files must be able to do."""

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
    """Changes when a file does. Of a folder it is the identity, which shows up loops; 0 if none."""
    place: int = 0
    """Where an archive keeps this member."""


class Store(Protocol):
    """Every method raises OSError when the machine is at fault."""

    def info(self, path: str) -> Entry | None:
        """None if nothing is there."""

    def entries(self, folder: str) -> list[Entry]:
        """In no particular order; empty if there is no such folder."""

    def open(self, path: str) -> BinaryIO: ...

    def read(self, path: str, start: int = 0, size: int | None = None) -> bytes: ...

    def read_many(self, paths: Sequence[str], size: int | None = None) -> list[bytes]:
        """Whole files, or the first `size` bytes of each."""

    def each(self, operation: Callable[[T], R], items: Iterable[T]) -> list[R]:
        """Independent operations on this store, overlapped where each is mostly waiting."""

    def create(self, path: str) -> AbstractContextManager[BinaryIO]:
        """The file appears, whole and durable, only if the block ends without an error."""

    def move(self, old: str, new: str) -> None:
        """Replaces `new`. After a crash both names may exist, but never neither."""

    def delete(self, path: str) -> None:
        """Does nothing if the file is not there."""

    def make_folder(self, folder: str) -> None: ...

    def remove_folder(self, folder: str) -> None:
        """Does nothing unless the folder is empty."""

    def sync_folder(self, folder: str) -> None:
        """Make the moves and deletions so far survive a power cut."""

    def free_bytes(self, folder: str) -> int | None: ...

    def lock(self, path: str) -> AbstractContextManager[Callable[[], None]]:
        """Held by one living process at a time; raises `busy` for the others.

        Gives a function that raises `lost` if the lock is no longer ours.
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
