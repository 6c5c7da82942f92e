"""Compresses with ISA-L, which is several times as fast as zlib."""

from isal import isal_zlib

_FIRST_BYTES = 8


class Deflater:
    """A compressor of one stream, which gives the same bytes in every process.

    ISA-L's main loop hashes its own address in place of a stream's third byte. A few first bytes
    that are flushed by themselves keep it out of that code.
    """

    def __init__(self, level: int, window_bits: int = isal_zlib.MAX_WBITS) -> None:
        self._stream = isal_zlib.compressobj(level, isal_zlib.DEFLATED, window_bits)
        self._has_begun = False

    def compress(self, data: bytes | memoryview, /) -> bytes:
        if self._has_begun or not data:
            return self._stream.compress(data)
        self._has_begun = True
        start = self._stream.compress(data[:_FIRST_BYTES])
        start += self._stream.flush(isal_zlib.Z_SYNC_FLUSH)
        return start + self._stream.compress(data[_FIRST_BYTES:])

    def flush(self) -> bytes:
        return self._stream.flush()
