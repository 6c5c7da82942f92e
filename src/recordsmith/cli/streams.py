"""Prepares standard output and error so that printing never ends a command."""

import codecs
import errno
import io
import sys
from typing import Any, TextIO

_PLAIN_SIGNS = {
    "×": "x",
    "…": "...",
    "—": "-",
    "−": "-",
    "±": "+/-",
    "∞": "inf",
    "→": "->",
    "²": "^2",
}
_PLAIN_SIGNS |= dict(zip("·▁▂▃▄▅▆▇█", " .:-=+*%#", strict=True))
_SPELL_OUT = "recordsmith-spell-out"


def prepare_streams() -> None:
    codecs.register_error(_SPELL_OUT, _spell_out)
    sys.stdout, sys.stderr = _prepared(sys.stdout), _prepared(sys.stderr)


def _prepared(stream: TextIO) -> TextIO:
    if not isinstance(stream, io.TextIOWrapper):
        return stream
    stream.reconfigure(errors=_SPELL_OUT)
    if stream.isatty() or stream not in (sys.__stdout__, sys.__stderr__):
        return stream
    pipe = io.BufferedWriter(_Pipe(stream.fileno(), "w", closefd=False))
    return io.TextIOWrapper(pipe, stream.encoding, _SPELL_OUT, line_buffering=True)


def _spell_out(error: UnicodeError) -> tuple[str, int]:
    """Replace what the encoding lacks: our own signs by ASCII, and anything else by an escape."""
    assert isinstance(error, UnicodeEncodeError)
    plain = error.object[error.start : error.end].translate(str.maketrans(_PLAIN_SIGNS))
    return plain.encode("ascii", "backslashreplace").decode(), error.end


class _Pipe(io.FileIO):
    """A pipe that drops further output once its reader has left, as `head` does."""

    def write(self, data: Any, /) -> int:
        try:
            return super().write(data)
        except OSError as error:
            # Windows reports a closed pipe as an invalid argument.
            is_closed = error.errno == errno.EINVAL and sys.platform == "win32"
            if not (is_closed or isinstance(error, ConnectionError)):
                raise
            return len(data)
