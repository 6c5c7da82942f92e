"""Describes an image as a lock or a manifest remembers it; see docs/format.md."""

import re
from typing import Any, NamedTuple

NO_DIGEST = 0
"""A file has this digest if it could not be read, or if its digest was never kept."""
_DIGEST = re.compile("[0-7][0-9a-f]{15}")


class Mention(NamedTuple):
    """A name in a file of --exclude."""

    file: str
    """The file is named without its folder."""
    name: str


class KnownImage(NamedTuple):
    name: str
    file_digest: int = NO_DIGEST
    """The bytes in the source had this digest."""
    stored_digest: int = NO_DIGEST
    """The image in the record has this digest."""
    split: str = ""
    label: str = ""
    """The name of the class only serves to tell copies apart."""
    excluded_by: tuple[Mention, ...] = ()
    is_gone: bool = False
    repeat: int = 0
    """This many earlier images have the same name and the same file."""

    def to_json(self) -> list[Any]:
        digests = digest_text(self.file_digest), digest_text(self.stored_digest)
        row = [self.name, *digests, self.split, self.label]
        if not (self.excluded_by or self.is_gone or self.repeat):
            return row
        notes = {"excluded": self.excluded_by, "gone": self.is_gone, "repeat": self.repeat}
        return [*row, {key: value for key, value in notes.items() if value}]


def digest_text(digest: int) -> str:
    return "" if digest == NO_DIGEST else f"{digest:016x}"


def parse_digest(text: str) -> int:
    if text and not _DIGEST.fullmatch(text):
        raise ValueError(f"{text!r:.40} is not a digest")
    return int(text, 16) if text else NO_DIGEST


def parse_known_image(row: object) -> KnownImage:
    """Raise ValueError for anything that `KnownImage.to_json` does not give."""
    match row:
        case [str(name), str(file), str(stored), str(split), str(label), *notes] if len(notes) < 2:
            image = KnownImage(name, parse_digest(file), parse_digest(stored), split, label)
            return _with_notes(image, notes[0]) if notes else image
    raise ValueError("an image needs a name, two digests, a split and a class")


def _with_notes(image: KnownImage, notes: object) -> KnownImage:
    match isinstance(notes, dict) and {"excluded": [], "gone": False, "repeat": 0} | notes:
        case {"excluded": list(rows), "gone": bool(gone), "repeat": int(repeat), **rest}:
            if not rest and 0 <= repeat < 2**32:
                mentions = tuple(map(_parse_mention, rows))
                return image._replace(excluded_by=mentions, is_gone=gone, repeat=repeat)
    raise ValueError("an image's notes can only be 'excluded', 'gone' and 'repeat'")


def _parse_mention(row: object) -> Mention:
    match row:
        case [str(file), str(name)]:
            return Mention(file, name)
    raise ValueError("'excluded' lists pairs of a file and a name")
