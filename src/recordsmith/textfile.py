"""Text files as editors and spreadsheets save them."""

import codecs
import re

_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),  # Before UTF-16, whose mark it begins with.
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)
_PADDING = "[\0\x1a\ufeff]"
"""Left by fixed-width exports, by DOS, and by joining files that each have a mark."""


def decode_text(content: bytes) -> str:
    """UTF-8, UTF-16 or UTF-32, with a mark or without; anything else is Windows-1252."""
    return re.sub(_PADDING, "", _decoded(content))


def _decoded(content: bytes) -> str:
    for mark, encoding in _MARKS:
        if content.startswith(mark):
            return content.decode(encoding, "replace")
    # In UTF-16, zero bytes keep to the odd or to the even places; padding falls on both.
    even, odd = content[0:512:2].count(0), content[1:512:2].count(0)
    if 8 * abs(odd - even) > len(content[:512]):
        return content.decode("utf-16-le" if odd > even else "utf-16-be", "replace")
    try:
        return content.decode("utf-8-sig")
    except UnicodeDecodeError:
        return content.removeprefix(codecs.BOM_UTF8).decode("cp1252", "surrogateescape")
