"""Decodes text files as editors and spreadsheets save them."""

import re
from typing import NamedTuple

from recordsmith.errors import DataError, UsageError

# Left to choose among all that it knows, chardet garbles short German tables.
_DOCUMENTED = (
    *("ascii", "utf-8", "utf-8-sig", "cp1252"),
    *("utf-16", "utf-16-le", "utf-16-be", "utf-32", "utf-32-le", "utf-32-be"),
)
_PADDING = "[\0\x1a\ufeff]|ï»¿"
"""Fixed-width exports, DOS, and joined files with byte-order marks leave these characters."""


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
    """Decode a whole file, and refuse a byte that does not fit the encoding that was given."""
    if encoding is None:
        encoding = _encoding_of(content)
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
    """Decode any bytes, and spell out those that do not fit, as in \\x81."""
    text = content.decode(encoding or _encoding_of(content), "backslashreplace")
    return re.sub(_PADDING, "", text)


def _encoding_of(content: bytes) -> str:
    import chardet

    found = chardet.detect(
        content, max_bytes=len(content) + 1, include_encodings=_DOCUMENTED, compat_names=False
    )
    return found["encoding"] or "cp1252"  # It names none for bytes that it takes for binary.
