"""Detects, writes and strictly reads shards that are one gzip or zlib stream."""

import io
import re
import zlib
from collections.abc import Callable
from typing import Literal, NamedTuple, Protocol

from recordsmith.tfrecord.framing import declared_length
from recordsmith.tfrecord.wire import read_varint

Compression = Literal["none", "gzip", "zlib"]

GZIP_MAGIC = b"\x1f\x8b\x08"
_WINDOW_BITS = {"gzip": 31, "zlib": 15}
_OTHER_COMPRESSIONS = {
    b"\xff\x06\0\0sNaPpY": "Snappy",
    b"\x28\xb5\x2f\xfd": "Zstandard",
    b"\x04\x22\x4d\x18": "LZ4",
    b"\xfd7zXZ": "xz",
    b"BZh91AY": "bzip2",
}
_INPUT_BYTES = 1 << 17
_TENSORFLOW_BUFFER = 1 << 18


def guess_compression(head: bytes) -> Compression:
    """Return the compression that a file's first bytes show, or 'none', even for a non-shard."""
    # A plain shard can begin like gzip or zlib by chance, so its header's checksum goes first.
    if declared_length(head) is not None:
        return "none"
    if head.startswith(GZIP_MAGIC):
        return "gzip"
    is_deflate = len(head) >= 2 and head[0] & 0x0F == 8 and head[0] >> 4 <= 7
    if is_deflate and int.from_bytes(head[:2]) % 31 == 0 and head[4:8] != bytes(4):
        return "zlib"
    return "none"


def other_wrapping(head: bytes, size: int) -> str | None:
    """Return a message if a file may hold records in a form that we do not read, or else None."""
    if head.startswith(b"PK\x03\x04") or head[257:263] in (b"ustar\0", b"ustar "):
        return "is an archive, not a TFRecord file; unpack it first"
    if _is_tensorflows_snappy(head, size):
        return (
            "is compressed with Snappy, which is not supported; read it with "
            'tf.data.TFRecordDataset(path, "SNAPPY"), and write it plain or as gzip'
        )
    for magic, name in _OTHER_COMPRESSIONS.items():
        if head.startswith(magic):
            return f"is compressed with {name}, which is not supported; decompress it first"
    return None


def _is_tensorflows_snappy(head: bytes, size: int) -> bool:
    """Return whether a file begins like TensorFlow's Snappy, which has no signature.

    A block's packed size comes first, then its full size, and then a literal.
    """
    match = re.match(rb"(....)([\x80-\xff]{0,3}[\x01-\x7f])(.)", head, re.DOTALL)
    if not match or match[3][0] & 3:
        return False
    packed, full = int.from_bytes(match[1]), read_varint(match[2], 0)[0]
    return full // 22 < packed <= min(size - 4, 32 + full + full // 6)  # Snappy's own bounds.


class Compressor(Protocol):
    def compress(self, data: bytes, /) -> bytes: ...

    def flush(self) -> bytes: ...


class _Unchanged:
    def compress(self, data: bytes, /) -> bytes:
        return data

    def flush(self) -> bytes:
        return b""


def compressor(compression: Compression) -> Compressor:
    """Return a compressor of one stream, since TensorFlow can lose records in a file of several."""
    if compression == "none":
        return _Unchanged()
    from recordsmith.deflater import Deflater

    return Deflater(2, _WINDOW_BITS[compression])


class StreamFault(NamedTuple):
    kind: Literal["corrupt", "truncated", "risky"]
    message: str
    offset: int
    """The offset counts decompressed bytes."""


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
        """Return `size` decompressed bytes, or fewer only at the end."""
        output = io.BytesIO()  # Joining parts would need a large record's size twice.
        while (missing := size - output.tell()) > 0 and not self._ended:
            output.write(self._next_stream() if self._stream.eof else self._inflate(missing))
        return output.getvalue()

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
    """Return the output before the damage, which zlib drops if it comes in the call that fails."""
    parts = []
    for position in range(len(data)):
        try:
            parts.append(stream.decompress(data[position : position + 1]))
        except zlib.error:
            break
    return b"".join(parts)
