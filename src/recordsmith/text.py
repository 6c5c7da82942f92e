"""Words numbers and shapes for messages, and makes other people's text safe to show."""

import os
import re
import sys
import unicodedata
from collections.abc import Collection, Iterable, Sequence
from typing import Any

Json = dict[str, Any]

# Controls, line separators, the overrides that reorder text, undecodable bytes, non-characters.
_UNPRINTABLE = "[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]"
# A spreadsheet runs what begins like a formula, also in full-width signs, and rewrites what looks
# like a number or a date.
_NOT_PLAIN_TEXT = r"\s*['=+\-@\uff1d\uff0b\uff0d\uff20]|\s|[\d.,:/eE%+\- ]+\Z|(?i:true|false)\Z"
_LONGEST_FILE_NAME = 256
_SECRET_VARIABLES = ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN")


def printable(text: str) -> str:
    """Spell out every character that a terminal would obey or that XML forbids."""
    return text if text.isprintable() else re.sub(_UNPRINTABLE, _escape, text)


def _escape(match: re.Match[str]) -> str:
    code = ord(match[0])
    if 0xDC80 <= code <= 0xDCFF:  # A byte of a file name that is not UTF-8.
        code -= 0xDC00
    return f"\\x{code:02x}" if code < 0x100 else f"\\u{code:04x}"


def guarded(text: str) -> str:
    """Return a cell that stays this very text in a spreadsheet, and on one line."""
    return without_formula(printable(text))


def without_formula(text: str) -> str:
    """Put an apostrophe before a text that a spreadsheet would run or rewrite."""
    return f"'{text}" if re.match(_NOT_PLAIN_TEXT, text) else text


def unguarded(cell: str) -> str:
    """Remove the apostrophe that `without_formula` adds, and no other."""
    return cell[1:] if cell[:1] == "'" and without_formula(cell[1:]) == cell else cell


def redacted(text: str) -> str:
    """Hide passwords and signatures in URLs, and cloud keys that a server echoed."""
    if "://" in text:
        text = re.sub(r"(://)[^/\s:@]*:[^\s@]*@", r"\1***@", text)
        text = re.sub(r"(://[^\s?]*)\?[^\s'\"]*=[^\s'\"]*", r"\1?***", text)
    for variable in _SECRET_VARIABLES:
        secret = os.environ.get(variable, "")
        if len(secret) >= 16:  # Shorter ones are dummies, such as "test".
            text = text.replace(secret, "***")
    return text


def from_bytes(name: bytes) -> str:
    """Decode a stored name, so that `to_bytes` restores even bytes that are not UTF-8."""
    return name.decode("utf-8", "surrogateescape")


def to_bytes(name: str) -> bytes:
    return name.encode("utf-8", "surrogateescape")


def nfc(name: str) -> str:
    """Return the name in composed Unicode, since macOS stores an accent apart from its letter."""
    return name if name.isascii() else unicodedata.normalize("NFC", name)


def to_os_name(name: str) -> str:
    """Return a name for the file system, spelled in UTF-8 if the locale lacks a letter of it."""
    try:
        os.fsencode(name)
    except UnicodeEncodeError:
        return os.fsdecode(to_bytes(name))
    return name


def from_os_name(name: str) -> str:
    """Decode a file's name or an argument, which Python leaves undecoded in the C locale."""
    return from_bytes(to_bytes(name)) if sys.getfilesystemencoding() == "ascii" else name


def counted(number: int, noun: str) -> str:
    """Return a count with its noun, such as '1 shard', '3,670 images' or '5 classes'."""
    ending = "" if number == 1 else "es" if noun.endswith(("s", "x")) else "s"
    return f"{number:,} {noun}{ending}"


def byte_size(size: float) -> str:
    for unit in ("bytes", "KiB", "MiB", "GiB"):
        if size < 1024:
            return f"{size:,.0f} bytes" if unit == "bytes" else f"{size:,.1f} {unit}"
        size /= 1024
    return f"{size:,.1f} TiB"


def dimensions(shape: Sequence[int | None]) -> str:
    return "×".join("?" if side is None else str(side) for side in shape)


def listed(names: Iterable[object], most: int = 5) -> str:
    """Return the first few names, as in 'a, b, c and 7 more'."""
    words = [printable(str(name)) for name in names]
    rest = f" and {len(words) - most:,} more" if len(words) > most else ""
    return ", ".join(words[:most]) + rest


def classes_line(classes: Collection[tuple[int, str]]) -> str:
    """Return the classes with their count, as in '2: 0 cat, 1 dog', or '' if there are none."""
    names = (name if name == str(label) else f"{label} {name}" for label, name in classes)
    return f"{len(classes):,}: {listed(names, 10)}" if classes else ""


def width_of(text: str) -> int:
    """Return a text's width in terminal cells: a Chinese letter takes two, and an accent none."""
    if text.isascii():
        return len(text)
    wide = sum(unicodedata.east_asian_width(letter) in "WF" for letter in text)
    return len(text) + wide - sum(unicodedata.combining(letter) > 0 for letter in text)


def shortened(text: str, width: int) -> str:
    return text if len(text) <= width else text[: width - 1] + "…"


def path_tail(path: str, width: int) -> str:
    """Drop leading folders until the path fits `width`, but keep the file's own name."""
    starts = [slash.start() for slash in re.finditer("/", path)]
    if len(path) <= width or not starts:
        return shortened(path, _LONGEST_FILE_NAME)
    start = next((n for n in starts if len(path) - n < width), starts[-1])
    return "…" + shortened(path[start:], _LONGEST_FILE_NAME)
