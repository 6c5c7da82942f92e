"""Decodes a source's tables and class files, and says how, so that none is garbled unseen."""

import codecs
import re

from recordsmith import storage
from recordsmith.text import from_os_name, shortened
from recordsmith.textfile import check_encoding, read_text

_UTF8 = ("ascii", "utf-8", "utf-8-sig")


class Texts:
    def __init__(self, encoding: str | None) -> None:
        if encoding is not None:
            check_encoding(encoding)
        self._encoding = encoding
        self.notes: list[str] = []
        """The files that are not UTF-8."""
        self.doubts: list[str] = []
        """Warnings about those whose encoding could only be guessed."""

    def decode(self, content: bytes, where: str) -> str:
        text, encoding = read_text(content, where, self._encoding)
        name = from_os_name(storage.split(where)[1].partition("?")[0])
        codec = codecs.lookup(encoding).name
        if codec not in _UTF8:
            self.notes.append(f"{name} read as {encoding}")
        # Any bytes pass for Windows-1252, so only the user can tell whether they are.
        if codec == "cp1252" and not self._encoding and not text.isascii():
            word = next(w[0] for w in re.finditer(r"[^\t-\r ,;|]+", text) if not w[0].isascii())
            self.doubts.append(
                f"{name} is not UTF-8, and was read as Windows-1252: '{shortened(word, 40)}'. "
                "If that is garbled, name its encoding, as in --text-encoding gbk"
            )
        return text
