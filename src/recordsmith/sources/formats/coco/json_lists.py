"""Streams the lists in a JSON object, so that a file of gigabytes needs little memory."""

import io
import json
import re
from collections.abc import Iterator
from itertools import repeat
from typing import Any, BinaryIO

from recordsmith.errors import DataError
from recordsmith.text import byte_size

_CHUNK = 1 << 20
_LONGEST_ITEM = 1 << 26
_BATCH = 1 << 16
_SPACE = re.compile(r"[ \t\r\n]*")
_NEXT_OBJECT = re.compile(r',[ \t\r\n]*(\{[ \t\r\n]*"\w*)')
"""This matches from a comma to the first key of the object after it."""
_DECODER = json.JSONDecoder()


def list_items(file: BinaryIO, head: bytes, where: str) -> Iterator[tuple[str, Any]]:
    """Yield each list's items, each with the list's key. `head` is how the file begins."""
    with io.TextIOWrapper(file, json.detect_encoding(head), "surrogateescape") as decoded:
        text = _Text(decoded, where)
        for _ in text.members("{", "}"):
            key = text.value()
            text.expect(":")
            if text.peek() == "[":
                for _ in text.members("[", "]"):
                    yield from zip(repeat(key), text.values())
            else:
                text.value()
        if text.peek():
            raise text.error("more follows the end of the object")


class _Text:
    def __init__(self, file: io.TextIOWrapper, where: str) -> None:
        self._file, self._where = file, where
        self._text, self._at, self._line = "", 0, 1

    def members(self, opening: str, closing: str) -> Iterator[None]:
        """Pause before each member of an object or list, for the caller to read it."""
        self.expect(opening)
        if self.peek() != closing:
            yield
            while self.peek() == ",":
                self._at += 1
                yield
        self.expect(closing)

    def peek(self) -> str:
        if (sign := self._text[self._at : self._at + 1]) > " ":
            return sign
        while True:
            self._at = _SPACE.match(self._text, self._at).end()  # type: ignore[union-attr]
            if self._at < len(self._text) or not self._read_on():
                return self._text[self._at : self._at + 1]

    def expect(self, sign: str) -> None:
        if (found := self.peek()) != sign:
            raise self.error(f"'{sign}' is missing" if found else "it is cut off")
        self._at += 1

    def value(self) -> Any:
        self.peek()
        while True:
            try:
                value, end = _DECODER.raw_decode(self._text, self._at)
            except json.JSONDecodeError as error:
                offset = error.pos - self._at
                if not self._read_on():
                    raise self.error(error.msg.removesuffix(" at").lower(), offset) from None
            except (RecursionError, ValueError):
                raise self.error("it nests too deeply, or holds too long a number") from None
            else:
                length = end - self._at
                if end + 2 < len(self._text) or not self._read_on():  # '1e-' could go on.
                    self._at += length
                    return value

    def values(self) -> Iterator[Any]:
        """Yield the next item of a list, and the objects after it that lie whole in the buffer."""
        yield self.value()
        while objects := self._batch():
            yield from objects
        while opening := _NEXT_OBJECT.match(self._text, self._at):
            try:
                value, self._at = _DECODER.raw_decode(self._text, opening.start(1))
            except (RecursionError, ValueError):
                return
            yield value

    def _batch(self) -> list[Any]:
        """Parse the next objects of a list in one call, or return none.

        The batch ends before a later object that begins like the first. If that guess cuts an item
        in two, the text does not parse.
        """
        if not (opening := _NEXT_OBJECT.match(self._text, self._at)):
            return []
        start = opening.start(1)
        end = self._text.rfind(opening[0], start, start + _BATCH)
        if end < 0:
            return []
        try:
            objects, length = _DECODER.raw_decode(f"[{self._text[start:end]}]")
        except (RecursionError, ValueError):
            return []
        self._at = start + length - len("[]")  # The list itself may have ended sooner.
        return list(objects)

    def error(self, reason: str, offset: int = 0) -> DataError:
        line = self._line + self._text.count("\n", 0, self._at + offset)
        if len(self._text) - self._at > _LONGEST_ITEM:
            reason += f", or an item is longer than {byte_size(_LONGEST_ITEM)}"
        return DataError(
            f"{self._where}, line {line} cannot be read as JSON: {reason}",
            advice="Export or download it again.",
        )

    def _read_on(self) -> bool:
        self._line += self._text.count("\n", 0, self._at)
        self._text, self._at = self._text[self._at :], 0
        if len(self._text) > _LONGEST_ITEM:
            return False
        try:
            more = self._file.read(max(_CHUNK, len(self._text)))
        except UnicodeError:
            raise self.error("it is cut off within a letter") from None
        self._text += more
        return bool(more)
