"""What a loader must know of a split before its first batch: counts, shape, type and classes."""

from collections import Counter
from dataclasses import dataclass

from recordsmith.dataset.discovery import discover_one
from recordsmith.dataset.fetch import compression_of
from recordsmith.dataset.items import Item, RecordFault, ask_for_shape, decode_item, read_item
from recordsmith.dataset.manifest import OpenShape
from recordsmith.dataset.schema import ReadOptions, Schema, find_schema
from recordsmith.dataset.shelf import RecordFile, Shelf, damaged, sound_blocks
from recordsmith.errors import DataError, UsageError
from recordsmith.images.decode import read_header
from recordsmith.images.picture import BadImage
from recordsmith.images.settings import ImageSettings
from recordsmith.options import Datasets, Shape


@dataclass(frozen=True, kw_only=True)
class Census:
    name: str
    split: str
    files: tuple[RecordFile, ...]
    counts: tuple[int, ...]
    compressions: tuple[str, ...]
    schema: Schema
    shape: OpenShape
    dtype: str
    classes: dict[int, str]
    settings: ImageSettings | None = None
    """What `pack` did to the images; None for other people's records."""

    @property
    def channels(self) -> int:
        assert self.shape[2] is not None
        return self.shape[2]

    @property
    def depth(self) -> int:
        """Of a one-hot label."""
        return max(self.classes, default=-1) + 1

    def class_list(self) -> list[str]:
        """A label that no class has is called by its number."""
        return [self.classes.get(label, str(label)) for label in range(self.depth)]


def take_census(dataset: Datasets, split: str | None, options: ReadOptions) -> Census:
    """From the manifest; other people's records are read once for it."""
    shelf = discover_one(dataset)
    shelf.require_whole()
    files = tuple(shelf.files_of(split))
    schema = find_schema(shelf, options)
    manifest = shelf.manifest
    if not (manifest and manifest.settings and schema.is_ours):
        return _count(shelf, files, schema)
    return Census(
        name=shelf.name,
        split=files[0].split,
        files=files,
        counts=tuple(file.listed.records if file.listed else 0 for file in files),
        compressions=(manifest.compression,) * len(files),
        schema=schema,
        shape=(*manifest.shape[:2], manifest.settings.channels),
        dtype=manifest.settings.dtype,
        classes=manifest.classes,
        settings=manifest.settings,
    )


def _count(shelf: Shelf, files: tuple[RecordFile, ...], schema: Schema) -> Census:
    counts, shapes, labels, dtype = dict.fromkeys(files, 0), Counter[Shape](), set(), None
    # Without a class table, all splits must be seen for their labels to agree.
    for file in files if shelf.classes or not schema.label_key else shelf.files:
        for block in sound_blocks(file):
            for index in range(len(block.starts)):
                try:
                    item = read_item(block.payload(index), schema)
                    labels.add(item.label)
                    if file in counts:
                        dtype = dtype or _dtype(item, schema, shelf.name)
                        shapes[_shape(item, schema)] += 1
                        counts[file] += 1
                except (RecordFault, BadImage) as fault:
                    place = block.first_record + index, block.offset(index)
                    raise damaged(file, str(fault), *place) from fault
    if dtype is None:
        raise DataError(f"{shelf.name} has no records in {files[0].split}")
    heights, widths, channels = map(set, zip(*shapes, strict=True))
    if len(channels) > 1 and schema.storage != "encoded":
        raise DataError(f"{shelf.name} mixes raw images of {sorted(channels)} channels")
    return Census(
        name=shelf.name,
        split=files[0].split,
        files=files,
        counts=tuple(counts.values()),
        compressions=tuple(map(compression_of, files)),
        schema=schema,
        shape=(_only(heights), _only(widths), _only(channels) or 3),
        dtype=dtype,
        classes=_classes(shelf, labels),
    )


def _only(values: set[int]) -> int | None:
    return next(iter(values)) if len(values) == 1 else None


def _dtype(item: Item, schema: Schema, name: str) -> str:
    if schema.image_key is None:
        raise UsageError(f"{name}: no feature looks like an image", advice="Give image_key.")
    pixels = decode_item(item, schema)
    if pixels is None:
        raise UsageError(f"{name}: {ask_for_shape(item, 'shape= and dtype=')}")
    return pixels.dtype.name


def _shape(item: Item, schema: Schema) -> Shape:
    if item.format == "encoded":  # Its header is enough.
        height, width, is_grey = read_header(item.content)
        stated = item.sides[2]
        return height, width, stated if stated in (1, 3, 4) and stated else 1 if is_grey else 3
    pixels = decode_item(item, schema)
    assert pixels is not None
    return pixels.shape[0], pixels.shape[1], pixels.shape[2]


def _classes(shelf: Shelf, labels: set[int | str | None]) -> dict[int, str]:
    names = sorted(label for label in labels if isinstance(label, str))
    numbers = sorted(label for label in labels if isinstance(label, int) and label >= 0)
    if not shelf.classes:
        return dict(enumerate(names)) or {label: str(label) for label in numbers}
    unknown = {*names} - {*shelf.classes.values()} or {*numbers} - {*shelf.classes}
    if unknown:
        raise DataError(
            f"{shelf.name}: the label {min(map(str, unknown))} is outside its class table"
        )
    return shelf.classes
