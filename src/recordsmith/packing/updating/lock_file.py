"""Reads and writes the file of --lock, a ledger as lines of JSON; see docs/format.md."""

import io
import json
import os
from array import array
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
from xxhash import xxh3_128_intdigest

from recordsmith import storage
from recordsmith.dataset.known_images import (
    KnownImage,
    digest_text,
    parse_digest,
    parse_known_image,
)
from recordsmith.dataset.manifest import parse_settings
from recordsmith.dataset.naming import in_split_order, is_split_name
from recordsmith.errors import DataError, UsageError
from recordsmith.identity import combined, repeat_numbers
from recordsmith.options import TASKS
from recordsmith.packing.updating.labels import Labels
from recordsmith.packing.updating.ledger import KnownImages, Ledger
from recordsmith.packing.updating.recognising import text_digests

LOCK_VERSION = 1
_VERSION_KEY = "recordsmith_lock"
_CONFLICT_MARKERS = (b"<<<<<<<", b"|||||||", b"=======", b">>>>>>>")
_BYTE_ORDER_MARK = b"\xef\xbb\xbf"
_to_json = json.JSONEncoder(ensure_ascii=False, separators=(",", ":")).encode


class Lock(NamedTuple):
    """The lock as this pack found it."""

    path: str
    ledger: Ledger | None
    """There is no ledger if the file does not exist yet."""
    checksum: int | None

    def save(self, content: bytes) -> None:
        """Replace the file in one step, unless it already says the same."""
        present = None
        if storage.info(self.path):
            with storage.open_file(self.path) as file:
                present = _checksum(file)
        if present == _checksum(io.BytesIO(content)):
            return
        if present != self.checksum:
            raise DataError(
                f"{self.path} changed while the images were packed; nothing was published",
                advice="Run the same command again.",
            )
        # Behind a link it is the link's target that must be replaced.
        storage.save(
            self.path if storage.is_url(self.path) else os.path.realpath(self.path), content
        )


def read_lock(path: str) -> Lock:
    entry = storage.info(path)
    if entry is None:
        return Lock(path, None, None)
    if entry.kind != "file":
        raise UsageError(f"--lock {path} is a {entry.kind}", advice="Give the name of a file.")
    content = storage.read(path)
    return Lock(path, parse_lock(content, path), _checksum(io.BytesIO(content)))


def _lines(file: Iterable[bytes]) -> Iterator[tuple[int, bytes]]:
    """Yield the lines that are not empty, without what a checkout or an editor on Windows adds."""
    for number, line in enumerate(file, 1):
        if plain := line.removeprefix(_BYTE_ORDER_MARK).strip():
            yield number, plain


def _checksum(file: Iterable[bytes]) -> int:
    """Return a sum of the lines' digests, which a merge that reorders lines does not change."""
    return sum(xxh3_128_intdigest(line) for _, line in _lines(file))


def lock_bytes(ledger: Ledger) -> bytes:
    labels = ledger.labels
    facts = {
        _VERSION_KEY: LOCK_VERSION,
        "task": labels.task,
        "settings": ledger.settings and ledger.settings.to_json(),
        "splits": in_split_order(ledger.splits),
        "shares": ledger.shares,
        "label_offset": ledger.label_offset,
        "group_column": ledger.group_column,
    }
    head: list[Any] = [{key: value} for key, value in facts.items() if value]
    head += [{"class": [label, labels.classes.get(label)]} for label in labels.table]
    groups = ({"group": [digest_text(key), split]} for key, split in sorted(ledger.groups.items()))
    content = io.BytesIO()
    content.writelines(
        map(_line, chain(head, groups, _sorted_rows(ledger.images), [{"end": True}]))
    )
    return content.getvalue()


def _sorted_rows(images: KnownImages) -> Iterator[list[Any]]:
    """Yield the images' rows in order, without holding all their lines in memory at once."""
    repeats = repeat_numbers(combined([text_digests(images.names), images.file_digests]))
    order = np.argsort(images.file_digests, kind="stable")
    order = order[np.argsort(np.fromiter(images.names, object)[order], kind="stable")]
    for row in order:
        yield images[int(row)]._replace(repeat=int(repeats[row])).to_json()


def _line(value: object) -> bytes:
    """Escape whatever an editor, a terminal or UTF-8 would not leave as it is."""
    text = _to_json(value)
    if not text.isprintable():
        text = "".join(one if one.isprintable() else json.dumps(one)[1:-1] for one in text)
    return text.encode() + b"\n"


def parse_lock(content: bytes, path: str) -> Ledger:
    parser = _Parser(path)
    images = KnownImages(parser.images(content))
    keys = combined([text_digests(images.names), images.file_digests, images.repeats])
    if len(twice := np.flatnonzero(repeat_numbers(keys))):
        first = parser.image_lines[int(np.argmax(keys == keys[twice[0]]))]
        raise DataError(
            f"{path}, line {parser.image_lines[twice[0]]}: {images.names[twice[0]]} is already on "
            f"line {first}",
            advice="Delete one of the two lines.",
        )
    facts, table = parser.facts, parser.classes
    return Ledger(
        where=path,
        labels=Labels(
            facts["task"],
            {label: name for label, name in table.items() if name is not None},
            {label: str(label) if name is None else name for label, name in table.items()},
        ),
        images=images,
        settings=facts.get("settings"),
        label_offset=facts.get("label_offset", 0),
        shares=facts.get("shares", {}),
        group_column=facts.get("group_column"),
        groups=parser.groups,
    )


@dataclass
class _Parser:
    path: str
    facts: dict[str, Any] = field(default_factory=dict)
    classes: dict[int, str | None] = field(default_factory=dict)
    groups: dict[int, str] = field(default_factory=dict)
    image_lines: "array[int]" = field(default_factory=lambda: array("q"))

    def images(self, content: bytes) -> Iterator[KnownImage]:
        """Yield the images, and note all other lines on the way."""
        number = 1
        for number, line in _lines(io.BytesIO(content)):
            if line.startswith(_CONFLICT_MARKERS):
                raise DataError(
                    f"{self.path}, line {number}: a merge has left a conflict here",
                    advice="Keep the lines of both sides and delete the markers, or take one "
                    "side's whole file. Then pack again.",
                )
            try:
                image = self._parse(line)
            except (ValueError, TypeError, KeyError, RecursionError) as error:
                raise self._damage(number, _reason(error)) from None
            if image:
                self.image_lines.append(number)
                yield image
        if not self.facts.keys() >= {"task", "end"}:
            lack = "it lacks the task" if "end" in self.facts else "it is cut off here"
            raise self._damage(number, lack)

    def _damage(self, line: int, reason: str) -> DataError:
        if _VERSION_KEY not in self.facts:
            return DataError(
                f"{self.path}, line {line}: this is not the beginning of a lock",
                advice="Restore the lock from version control, or give --lock an unused name.",
            )
        return DataError(
            f"{self.path}, line {line}: the lock is damaged: {reason}",
            advice="Restore it from version control, or delete it and make a new one from the last "
            "dataset with --like.",
        )

    def _parse(self, line: bytes) -> KnownImage | None:
        value = json.loads(line.decode())
        if "end" in self.facts:
            raise ValueError("there is more after its end")
        if _VERSION_KEY not in self.facts:
            self._note_version(value[_VERSION_KEY])
        elif isinstance(value, dict) and len(value) == 1:
            self._note(*value.popitem())
        else:
            image = parse_known_image(value)
            if image.split:  # An image that was excluded may never have had one.
                self._check_split(image.split)
            return image
        return None

    def _note_version(self, version: object) -> None:
        if type(version) is not int or version < 1:
            raise ValueError("it has no version")
        if version > LOCK_VERSION:
            raise DataError(
                f"{self.path} is a lock of version {version}; this release reads up to "
                f"{LOCK_VERSION}",
                advice="Upgrade recordsmith.",
            )
        self.facts[_VERSION_KEY] = version

    def _note(self, key: str, value: Any) -> None:
        match key, value:
            case "class", [int(label), str() | None as name] if 0 <= label < 2**63:
                _add(self.classes, int(label), name, f"the label {label}")
            case "group", [str(digest), str(split)]:
                self._check_split(split)
                _add(self.groups, parse_digest(digest), split, "this group")
            case "settings", dict():
                _add(self.facts, key, parse_settings(value), f"'{key}'")
            case _ if _is_fact(key, value):
                _add(self.facts, key, value, f"'{key}'")
            case _:
                raise ValueError(f"{key!r:.40} cannot be {value!r:.40}")

    def _check_split(self, split: str) -> None:
        if split not in self.facts.get("splits", ()):
            raise ValueError(f"{split!r:.40} is not one of its splits")


def _is_fact(key: str, value: object) -> bool:
    match key, value:
        case "task", str(task):
            return task in TASKS
        case "splits", list(names):
            return all(isinstance(name, str) and is_split_name(name) for name in names)
        case "shares", dict(shares):
            return all(isinstance(amount, str) for amount in shares.values())
        case "label_offset", int(offset):
            return type(offset) is int and abs(offset) <= 2**31
        case ("group_column", str()) | ("end", True):
            return True
    return False


def _add(table: dict[Any, Any], key: object, value: object, what: str) -> None:
    """Add an entry, and refuse a contradiction. Two branches may have added the same line."""
    if table.setdefault(key, value) != value:
        raise ValueError(f"an earlier line disagrees about {what}")


def _reason(error: Exception) -> str:
    if isinstance(error, json.JSONDecodeError | RecursionError):
        return "the line is not valid JSON"
    if isinstance(error, UnicodeDecodeError):
        return "the line is not UTF-8"
    return f"it lacks the key {error}" if isinstance(error, KeyError) else str(error)[:200]
