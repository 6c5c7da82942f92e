"""Turns names from records into file names that are unique and safe on any system."""

import re
import unicodedata

from recordsmith.sources.tree.inventory import is_clutter
from recordsmith.text import to_bytes

_FORBIDDEN = r'[\x00-\x1f\x7f/\\:*?"<>|\ud800-\udfff]'
_DEVICES = r"(con|prn|aux|nul|com\d|lpt\d)(\..*)?"
_LONGEST = 180
"""This many bytes leave room for a number and an extension within the usual 255."""


def safe_name(name: str) -> str:
    name = unicodedata.normalize("NFC", re.sub(_FORBIDDEN, "_", name))
    name = to_bytes(name)[:_LONGEST].decode(errors="ignore")
    name = re.sub(r"[. ]$", "_", name)  # Windows drops these.
    is_taken = not name or is_clutter(name) or re.fullmatch(_DEVICES, name.lower())
    return f"_{name}" if is_taken else name


class UniqueNames:
    """Hands out paths that differ even where the file system ignores case."""

    def __init__(self) -> None:
        self._next_number: dict[str, int] = {}

    def claim(self, stem: str, extension: str = "") -> str:
        path = stem + extension
        key = path.casefold()
        while path.casefold() in self._next_number:
            self._next_number[key] += 1
            path = f"{stem}-{self._next_number[key]}{extension}"
        self._next_number[path.casefold()] = 1
        return path
