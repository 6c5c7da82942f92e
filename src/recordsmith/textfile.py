"""Text files as editors and spreadsheets save them."""

import re
from typing import NamedTuple

from recordsmith.errors import DataError, UsageError

# Left to choose among all that it knows, chardet garbles short German tables.
_DETECTED = (
    *("ascii", "utf-8", "utf-8-sig", "cp1252"),
    *("utf-16", "utf-16-le", "utf-16-be", "utf-32", "utf-32-le", "utf-32-be"),
)
_PADDING = "[\0\x1a\ufeff]|ï»¿"
"""Left by fixed-width exports, by DOS, and by joining files that each have a mark."""


class TextFile(NamedTuple):
    text: str
    encoding: str


def check_encoding(name: str) -> None:
    try:
        "a".encode(name)
    except (LookupError, TypeError, ValueError):
        raise UsageError(
            f"--text-encoding takes a name such as utf-8, gbk, shift_jis or cp1251; not {name!r}"
        ) from None


def read_text(content: bytes, where: str, encoding: str | None = None) -> TextFile:
    """The bytes must fit an encoding that is given."""
    if encoding is None:
        encoding = _detect(content)
        return TextFile(decode_text(content, encoding), encoding)
    try:
        return TextFile(re.sub(_PADDING, "", content.decode(encoding)), encoding)
    except UnicodeDecodeError as error:
        line = decode_text(content[: error.start], encoding).count("\n") + 1
        raise DataError(
            f"{where}, line {line}: the byte 0x{content[error.start]:02x} does not fit "
            f"--text-encoding {encoding}",
            advice="Give the encoding that it was saved in; or save all tables and class files "
            "as UTF-8, and leave the option out.",
        ) from error


def decode_text(content: bytes, encoding: str | None = None) -> str:
    """Never fails: a byte that does not fit is spelled out, as \\x81."""
    return re.sub(_PADDING, "", content.decode(encoding or _detect(content), "backslashreplace"))


def _detect(content: bytes) -> str:
    import chardet

    # Two things mislead it: 'BMW' begins like a BMP file, and padded lines look like UTF-16.
    sample = re.sub(rb"\0(?<=[ -~]{3}\0)(?=[\r\n])", b" ", content.lower())
    found = chardet.detect(
        sample, max_bytes=len(sample) + 1, include_encodings=_DETECTED, compat_names=False
    )
    return found["encoding"] or "cp1252"
