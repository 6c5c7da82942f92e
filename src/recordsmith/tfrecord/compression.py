"""Shards as one gzip or zlib stream: telling, writing and strict reading."""

import zlib
from collections.abc import Callable
from typing import Literal, NamedTuple, Protocol

from recordsmith.tfrecord.framing import declared_length

Compression = Literal["none", "gzip", "zlib"]

GZIP_MAGIC = b"\x1f\x8b\x08"
_WINDOW_BITS = {"gzip": 31, "zlib": 15}
_INPUT_BYTES = 1 << 17
_TENSORFLOW_BUFFER = 1 << 18


def guess_compression(head: bytes) -> Compression:
    """From a file's first bytes. 'none' also for a file that is no shard at all."""
    # A plain shard can begin like gzip or zlib by chance, so its header's checksum goes first.
    if declared_length(head) is not None:
        return "none"
    if head.startswith(GZIP_MAGIC):
        return "gzip"
    is_deflate = len(head) >= 2 and head[0] & 0x0F == 8 and head[0] >> 4 <= 7
    if is_deflate and int.from_bytes(head[:2]) % 31 == 0 and head[4:8] != bytes(4):
        return "zlib"
    return "none"


class Compressor(Protocol):
    def compress(self, data: bytes, /) -> bytes: ...

    def flush(self) -> bytes: ...


class _Unchanged:
    def compress(self, data: bytes, /) -> bytes:
        return data

    def flush(self) -> bytes:
        return b""


def compressor(compression: Compression) -> Compressor:
    """Makes one stream: TensorFlow can lose records where a file has several."""
    if compression == "none":
        return _Unchanged()
    from isal import isal_zlib

    return isal_zlib.compressobj(2, isal_zlib.DEFLATED, _WINDOW_BITS[compression])


class StreamFault(NamedTuple):
    kind: Literal["corrupt", "truncated", "risky"]
    message: str
    offset: int
    """In the decompressed data."""


class Inflater:
    """Gives all that can be decompressed, and notes in `faults` what was wrong on the way."""

    def __init__(self, read: Callable[[int], bytes], compression: Compression) -> None:
        self.faults: list[StreamFault] = []
        self._read, self._compression = read, compression
        self._stream = zlib.decompressobj(_WINDOW_BITS[compression])
        self._input = b""
        self._bytes_in = self._bytes_out = self._stream_start = 0
        self._ended = False

    def read(self, size: int) -> bytes:
        """Fewer than `size` bytes only at the end."""
        parts = []
        while size > 0 and not self._ended:
            parts.append(self._next_stream() if self._stream.eof else self._inflate(size))
            size -= len(parts[-1])
        return b"".join(parts)

    def _more_input(self) -> bytes:
        data = self._read(_INPUT_BYTES)
        self._bytes_in += len(data)
        return data

    def _inflate(self, size: int) -> bytes:
        data = self._input or self._more_input()
        before = self._stream.copy()
        try:
            output = self._stream.decompress(data, size)
        except zlib.error as error:
            output = _salvage(before, data)
            self._bytes_out += len(output)
            reason = str(error).rpartition(": ")[2]
            self._end("corrupt", f"the {self._compression} stream is damaged ({reason})")
            return output
        self._bytes_out += len(output)
        self._input = self._stream.unused_data if self._stream.eof else self._stream.unconsumed_tail
        if not data and not output and not self._stream.eof:
            self._end("truncated", f"the {self._compression} stream ends before its trailer")
        return output

    def _next_stream(self) -> bytes:
        if len(self._input) < 16:
            self._input += self._more_input()
        if not self._input:
            self._ended = True
        elif guess_compression(self._input[:16]) != self._compression:
            self._end("corrupt", f"stray bytes follow the end of the {self._compression} stream")
        else:
            fault = StreamFault(*self._verdict_on_joint(), self._bytes_out)
            if all(fault.message != known.message for known in self.faults):
                self.faults.append(fault)
            self._stream = zlib.decompressobj(_WINDOW_BITS[self._compression])
            self._stream_start = self._bytes_out
        return b""

    def _verdict_on_joint(self) -> tuple[Literal["corrupt", "risky"], str]:
        if self._compression == "zlib":
            return "corrupt", "several zlib streams are joined; TensorFlow reads only the first"
        # TensorFlow takes a step of inflating that gives no output for the end of the file. That
        # happens at an empty member, and where a member's last bytes spill into its next buffer.
        spill = (self._bytes_in - len(self._input)) % _TENSORFLOW_BUFFER
        is_spilt = 0 < spill <= 16 and self._bytes_in > _TENSORFLOW_BUFFER
        if self._bytes_out == self._stream_start or is_spilt:
            return "corrupt", "gzip members are joined in a way that TensorFlow reads short"
        return "risky", "several gzip members are joined; some buffer sizes make TensorFlow stop"

    def _end(self, kind: Literal["corrupt", "truncated"], message: str) -> None:
        self.faults.append(StreamFault(kind, message, self._bytes_out))
        self._ended = True


def _salvage(stream: "zlib._Decompress", data: bytes) -> bytes:
    """What precedes the damage. zlib drops the output of the call that fails."""
    parts = []
    for position in range(len(data)):
        try:
            parts.append(stream.decompress(data[position : position + 1]))
        except zlib.error:
            break
    return b"".join(parts)
