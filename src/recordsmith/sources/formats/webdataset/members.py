"""Gathers the members of WebDataset shards into samples: an image, and the values beside it."""

import json
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from recordsmith.errors import DataError
from recordsmith.sources.options import SourceOptions
from recordsmith.sources.tables.columns import find_column, is_wanted, label_places
from recordsmith.sources.tree.files import Files, Reader
from recordsmith.sources.tree.inventory import Inventory, Node
from recordsmith.storage import Entry
from recordsmith.text import listed

_MOST_FIELD_BYTES = 1 << 20
_NOTES = r"(?i)(.*/)?(_.*|readme|licen[sc]e|class(es|names)|labels|info|metadata)"
"""Such a key is about the whole shard, and is not a sample that has lost its image."""


class _Sample(NamedTuple):
    """Holds the files of one key by their fields, such as 'jpg' and 'cls'."""

    pictures: dict[str, Entry]
    others: dict[str, Entry]


class SampleIndex:
    """Collects the samples of shards. It holds only the values that a later step could want."""

    def __init__(self, options: SourceOptions) -> None:
        self.options = options
        self.names: dict[str, bool] = {}
        """Names the fields and their JSON's keys, and says whether their values are held."""
        self.faults: dict[int, str] = {}
        self.has_folders = False
        self._cells: dict[str, list[Any]] = defaultdict(list)
        self._count = 0

    def cells(self, name: str) -> list[Any]:
        cells = self._cells[name]
        cells += [None] * (self._count - len(cells))
        return cells

    def add(self, inventory: Inventory) -> Files:
        """Add a shard, and return its images, in its own order."""
        nodes = [*inventory.root.all()]
        self.has_folders |= sum(bool(node.pictures) for node in nodes) > 1
        samples = [sample for node in nodes for sample in _samples(inventory, node)]
        samples.sort(key=lambda s: min(f.place for f in (s.pictures or s.others).values()))
        images = []
        for sample, contents in _with_contents(inventory.tree.reader, samples):
            image = self._image(sample, inventory.tree.location)
            images.append(image or next(iter(sample.others.values())))
            if image is None:
                self.faults[self._count] = "its sample has no image"
            elif image.name in inventory.tree.repeated:
                self.faults[self._count] = "its tar file holds several samples under this key"
            for field, content in contents.items():
                self._add_field(field, content)
            self._count += 1
        return Files.of(images)

    def _image(self, sample: _Sample, where: str) -> Entry | None:
        pictures, given = sample.pictures, self.options.path_column
        if given and not self._count:
            find_column([*pictures], given, where)
        if given:
            return pictures.get(given.lower())
        if len(pictures) > 1:
            names = listed(file.name for file in pictures.values())
            raise DataError(
                f"{where}: a sample has several images: {names}",
                advice=f"Choose one, as in --path-column {next(iter(pictures))}",
            )
        return next(iter(pictures.values()), None)

    def _add_field(self, field: str, content: bytes | None) -> None:
        is_json = field.rpartition(".")[2] == "json"
        if content is None or not (is_json or self._is_held(field)):
            self.names.setdefault(field, self._is_held(field))
            return
        try:
            value = json.loads(content) if is_json else _text(content)
        except (ValueError, RecursionError):
            self.faults[self._count] = f"its .{field} is not {'JSON' if is_json else 'UTF-8 text'}"
            return
        for name, cell in value.items() if isinstance(value, dict) else [(field, value)]:
            if self._is_held(name) and len(self._cells[name]) <= self._count:
                self.cells(name).append(cell)

    def _is_held(self, name: str) -> bool:
        if name not in self.names:
            given = (
                None,
                *(self.options.label_columns or "").split(","),
                self.options.label_columns,
            )
            is_marked = name in ("json", "txt") or name.rpartition(".")[2] == "cls"
            is_label = is_marked or any(label_places([name], n) for n in given)
            self.names[name] = is_label or is_wanted(name, self.options)
        return self.names[name]


def _text(content: bytes) -> int | str:
    text = content.decode("utf-8-sig").strip()
    return int(text) if re.fullmatch("0|-?[1-9][0-9]{0,17}", text) else text


def _samples(inventory: Inventory, node: Node) -> list[_Sample]:
    pictures, names = node.pictures.entries(), set(node.pictures.names)
    entries = inventory.entries(node) if node.others else []
    others = [entry for entry in entries if entry.kind == "file" and entry.name not in names]
    has_dotted_keys = _has_dotted_keys(
        *([file.name.removeprefix(node.path) for file in files] for files in (pictures, others))
    )
    samples: dict[str, _Sample] = defaultdict(lambda: _Sample({}, {}))
    for file in (*pictures, *others):
        name = file.name.removeprefix(node.path)
        key, _, field = name.rpartition(".") if has_dotted_keys else name.partition(".")
        sample = samples[key or name]
        (sample.pictures if file.name in names else sample.others)[field.lower()] = file
    fields = {field for sample in samples.values() if sample.pictures for field in sample.others}
    return [
        sample
        for key, sample in samples.items()
        if sample.pictures or (fields & sample.others.keys() and not re.fullmatch(_NOTES, key))
    ]


def _has_dotted_keys(pictures: list[str], others: list[str]) -> bool:
    """The library ends a key at the first dot, but would make one sample of all 'cat.1.jpg'."""
    if not others:
        return any(re.match(r"[^.]*\.[0-9].*\.", name) for name in pictures)
    own, beside = ({name.rpartition(".")[0] for name in names} for names in (pictures, others))
    return own <= beside and (beside - own).isdisjoint(name.partition(".")[0] for name in own)


def _with_contents(
    reader: Reader, samples: Sequence[_Sample]
) -> Iterator[tuple[_Sample, dict[str, bytes | None]]]:
    """Yield the content of each field, or None for one that is too large to be a label."""
    for start in range(0, len(samples), 64):
        some = samples[start : start + 64]
        small = [f for s in some for f in s.others.values() if f.size <= _MOST_FIELD_BYTES]
        contents = dict(zip(small, reader.read(small), strict=True))
        for sample in some:
            yield sample, {field: contents.get(file) for field, file in sample.others.items()}
