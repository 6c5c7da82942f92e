"""Stores objects behind fsspec URLs, and reads the files of web servers."""

import errno
import io
import os
import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager, suppress
from typing import Any, BinaryIO
from urllib.parse import urlsplit

import fsspec
import xxhash

from recordsmith.errors import MachineError, UsageError
from recordsmith.storage.base import Entry, R, T, cannot_list
from recordsmith.storage.clients import bucket_kind, call, connect, status_of
from recordsmith.storage.lease import Lease

_CALLS_AT_ONCE = 16
_READ_AHEAD = 8 << 20
_STAMP_KEYS = ("ETag", "etag", "generation", "md5Hash", "LastModified", "mtime", "created")

_known_buckets: set[str] = set()


class RemoteStore:
    def info(self, path: str) -> Entry | None:
        def ask(system: Any, name: str) -> Entry:
            try:
                return describe(system, system.info(name))
            except FileNotFoundError:
                if bucket_kind(path) != "gcs" or "/" in name.strip("/"):
                    raise
            # gcsfs says so of an empty bucket too, where our role covers only its objects.
            system.ls(name)
            return Entry(name.strip("/"), "folder")

        try:
            return call(path, ask)
        except FileNotFoundError:
            return None

    def entries(self, folder: str) -> list[Entry]:
        def children(system: Any, name: str) -> list[Entry]:
            found = system.ls(name, detail=True)
            # Consoles mark a folder with an empty object of the folder's own name.
            rows = [row for row in found if row["name"].strip("/") != name.strip("/")]
            return [describe(system, row) for row in rows]

        try:
            return call(folder, children)
        except (FileNotFoundError, NotADirectoryError):
            return []

    def open(self, path: str) -> BinaryIO:
        entry = self.info(path)
        if entry is None:
            raise FileNotFoundError(errno.ENOENT, "no such object", path)
        return io.BufferedReader(_RangeReader(self, path, entry.size), _READ_AHEAD)

    def read(self, path: str, start: int = 0, size: int | None = None) -> bytes:
        if size == 0:
            return b""
        # Without a range, s3fs first asks for the size.
        is_range = bool(start or size) or bucket_kind(path) == "s3"
        span = {"start": start, "end": size and start + size} if is_range else {}
        content = call(path, lambda system, name: _download(system, name, span))
        if size is not None and len(content) > size:
            # The server sent it all. For each part of a large file, that would take for ever.
            if start and len(content) > _READ_AHEAD:
                raise MachineError(
                    f"{path}: the server cannot send part of a file", advice="Download it first."
                )
            return content[start : start + size]
        return content

    def read_many(self, paths: Sequence[str], size: int | None = None) -> list[bytes]:
        return self.each(lambda path: self.read(path, 0, size), paths)

    def each(self, operation: Callable[[T], R], items: Iterable[T]) -> list[R]:
        threads = ThreadPoolExecutor(_CALLS_AT_ONCE)
        try:
            return list(threads.map(operation, items))
        finally:
            threads.shutdown(cancel_futures=True)

    @contextmanager
    def create(self, path: str) -> Iterator[BinaryIO]:
        # fsspec uploads a file that an exception closed, cut short. A finished local copy
        # avoids that, and lets a failed upload start again.
        with tempfile.TemporaryFile() as spool:
            try:
                yield spool
                spool.flush()
            except OSError as error:
                # That disk is the full one.
                error.filename = error.filename or tempfile.gettempdir()
                raise
            call(path, lambda system, name: _upload(spool, system, name))

    def move(self, old: str, new: str) -> None:
        target = connect(new)[1]
        call(old, lambda system, name: _copy_or_rename(system, name, target))
        self.delete(old)

    def delete(self, path: str) -> None:
        with suppress(FileNotFoundError):
            call(path, lambda system, name: system.rm_file(name))

    def make_folder(self, folder: str) -> None:
        # An object store needs no folders, and asking for one could make a bucket.
        if bucket_kind(folder):
            self._require_bucket("/".join(folder.split("/")[:3]))
        elif not getattr(connect(folder)[0], "async_impl", False):
            call(folder, lambda system, name: system.makedirs(name, exist_ok=True))

    def _require_bucket(self, bucket: str) -> None:
        """Refuse a bucket that does not exist, since some stores would create a mistyped one."""
        with suppress(PermissionError):  # The keys may be good for one prefix only.
            if bucket not in _known_buckets and self.info(bucket) is None:
                raise UsageError(f"{bucket} does not exist", advice="Make the bucket first.")
        _known_buckets.add(bucket)

    def remove_folder(self, folder: str) -> None:
        system, name = connect(folder)
        if not getattr(system, "async_impl", False):
            with suppress(OSError):
                system.rmdir(name)

    def sync_folder(self, folder: str) -> None:
        """Do nothing, since an object is durable once its upload has returned."""

    def free_bytes(self, folder: str) -> int | None:
        return None

    def lock(self, path: str) -> AbstractContextManager[Callable[[], None]]:
        def put(content: bytes, mode: str) -> None:
            call(path, lambda system, name: _put(system, name, content, mode))

        self.make_folder(path.rpartition("/")[0])
        return Lease(path, self, put).held()


def describe(system: Any, row: dict[str, Any]) -> Entry:
    name = row["name"].rstrip("/").rpartition("/")[2]
    if row["type"] == "directory":
        return Entry(name, "folder")
    stamp = next((str(row[key]) for key in _STAMP_KEYS if row.get(key)), os.urandom(8).hex())
    size = _count_bytes(system, row["name"]) if row["size"] is None else row["size"]
    return Entry(name, "file", size, xxhash.xxh3_64_intdigest(stamp.encode()) >> 1)


def _count_bytes(system: Any, name: str) -> int:
    """Measure a file by reading it, for a server that does not tell the size."""
    with system.open(name, "rb", block_size=0) as stream:
        return sum(map(len, iter(lambda: stream.read(_READ_AHEAD), b"")))


def _put(system: Any, name: str, content: bytes, mode: str) -> None:
    try:
        system.pipe_file(name, content, mode=mode)
    except OSError as error:
        if status_of(error) != 501:
            raise
        system.pipe_file(name, content)  # No conditional writes here; the lease reads it back.


def _download(system: Any, name: str, span: dict[str, int | None]) -> bytes:
    try:
        return bytes(system.cat_file(name, **span))
    except Exception as error:
        # Stores refuse a range that begins at the end, as every range of an empty object does.
        if span and status_of(error) == 416:
            return b""
        raise


def _copy_or_rename(system: Any, old: str, new: str) -> None:
    try:
        system.cp_file(old, new)
    except NotImplementedError:  # Such as SFTP. Elsewhere `mv` would take the name for a glob.
        system.mv(old, new)


def _upload(spool: BinaryIO, system: Any, name: str) -> None:
    size = spool.seek(0, os.SEEK_END)
    spool.seek(0)
    if size <= _READ_AHEAD:
        system.pipe_file(name, spool.read())
        return
    # S3 takes at most 10,000 parts. Without autocommit, closing the file publishes nothing.
    part = max(2 * _READ_AHEAD, size // 5000)
    file = system.open(name, "wb", block_size=part, autocommit=False)
    try:
        while block := spool.read(_READ_AHEAD):
            file.write(block)
        if isinstance(file, fsspec.spec.AbstractBufferedFile):
            file.close()
        file.commit()
    except BaseException:
        with suppress(Exception):
            file.discard()
        raise


class _RangeReader(io.RawIOBase):
    """A file that is read by ranges, so a dropped connection costs only one range."""

    def __init__(self, store: RemoteStore, url: str, size: int) -> None:
        self._store, self._url, self._size = store, url, size
        self._position = 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET, /) -> int:
        self._position = (0, self._position, self._size)[whence] + offset
        return self._position

    def readinto(self, buffer: Any, /) -> int:
        content = self._take(len(buffer))
        buffer[: len(content)] = content
        return len(content)

    def readall(self) -> bytes:
        return self._take(self._size)  # The inherited one would ask for 8 KiB at a time.

    def _take(self, most: int) -> bytes:
        wanted = max(0, min(most, self._size - self._position))
        content = self._store.read(self._url, self._position, wanted)
        if len(content) < wanted:  # Or it would pass for a cut file, and be blamed on the data.
            raise OSError(errno.EIO, "it shrank while it was read", self._url)
        self._position += wanted
        return content


class WebStore(RemoteStore):
    """A web server, which serves files by name and lists nothing."""

    def info(self, path: str) -> Entry | None:
        try:
            return call(path, lambda system, url: _ask(system, url, path))
        except FileNotFoundError:
            return None

    def entries(self, folder: str) -> list[Entry]:
        """List nothing, since an index page may be refused, partial, or about something else."""
        return []

    def lock(self, path: str) -> AbstractContextManager[Callable[[], None]]:
        raise UsageError(
            "a dataset cannot be written to a web server",
            advice="Write it to a folder or a bucket, and serve that.",
        )


def _ask(system: Any, url: str, shown: str) -> Entry | None:
    try:
        row = system.info(url)
    except FileNotFoundError as error:
        request = getattr(error.__cause__, "request_info", None)
        if request and status_of(error) == 403 and _names_folder(str(request.url)):
            raise cannot_list(shown) from error
        raise
    if row.get("mimetype") == "text/html":
        if _names_folder(row["url"]):
            raise cannot_list(shown)
        if urlsplit(url).path.endswith((".json", ".txt")):
            return None  # Some sites answer with a page for any name that they lack.
    return describe(system, row)


def _names_folder(url: str) -> bool:
    """Return whether a URL ends in a slash, as it does after a server redirects to a folder."""
    return urlsplit(url).path.rpartition("/")[2] == ""
