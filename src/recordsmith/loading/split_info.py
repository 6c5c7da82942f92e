"""What a loader must know of a split before its first batch: counts, shape, type and classes."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from recordsmith import storage
from recordsmith.dataset.fetch import compression_of
from recordsmith.dataset.files import DatasetFiles, RecordFile, damaged, sound_blocks
from recordsmith.dataset.inference import find_schema
from recordsmith.dataset.manifest import OpenShape
from recordsmith.errors import DataError, UsageError
from recordsmith.images.decode import read_header
from recordsmith.images.types import BadImage
from recordsmith.options import Shape
from recordsmith.schema.items import Item, RecordFault, ask_for_shape, decode_item, read_item
from recordsmith.schema.schema import ReadOptions, Schema

ANY_SIZE = 2**62
"""The loaders set no limit on a record: limits are for `pack` and `verify` to enforce."""


_MOST_CLASSES = 10_000_000


@dataclass(frozen=True, kw_only=True)
class SplitInfo:
    name: str
    split: str
    files: tuple[RecordFile, ...]
    counts: tuple[int, ...]
    compressions: tuple[str, ...]
    schema: Schema
    shape: OpenShape
    dtype: str
    classes: dict[int, str]

    @property
    def channels(self) -> int:
        assert self.shape[2] is not None
        return self.shape[2]

    @property
    def values(self) -> int | None:
        """How many an image has; None where the shapes differ."""
        height, width, _ = self.shape
        return height and width and height * width * self.channels

    @property
    def depth(self) -> int:
        """Of a one-hot label."""
        return max(self.classes, default=-1) + 1

    def class_list(self) -> list[str]:
        """A label that no class has is called by its number."""
        if self.depth > _MOST_CLASSES:
            raise DataError(f"{self.name}: labels up to {self.depth - 1:,} are too many to list")
        return [self.classes.get(label, str(label)) for label in range(self.depth)]


def read_split_info(dataset: DatasetFiles, split: str | None, options: ReadOptions) -> SplitInfo:
    """From the manifest; other people's records are read once for it."""
    dataset.require_whole()
    files = dataset.files_of(split)
    schema = find_schema(dataset, options)
    manifest = dataset.manifest
    if not (manifest and manifest.settings and schema.is_ours):
        return _by_reading(dataset, files, schema)
    return SplitInfo(
        name=dataset.name,
        split=files[0].split,
        files=_absolute(files),
        counts=tuple(file.listed.records if file.listed else 0 for file in files),
        compressions=(manifest.compression,) * len(files),
        schema=schema,
        shape=(*manifest.shape[:2], manifest.settings.channels),
        dtype=manifest.settings.dtype,
        classes=manifest.classes,
    )


def _absolute(files: Iterable[RecordFile]) -> tuple[RecordFile, ...]:
    """The files are opened much later, perhaps from another folder."""
    return tuple(file._replace(path=storage.absolute(file.path)) for file in files)


@dataclass
class _Seen:
    """What the records read so far have shown."""

    name: str
    schema: Schema
    labels: set[int | str | None] = field(default_factory=set)
    shapes: set[Shape] = field(default_factory=set)
    dtype: str | None = None

    def read(self, file: RecordFile, *, with_images: bool) -> int:
        """Gives the number of records."""
        count = 0
        for block in sound_blocks(file):
            for index in range(len(block.starts)):
                try:
                    item = read_item(block.payload(index), self.schema)
                    self.labels.add(item.label)
                    if with_images:
                        self._add_image(item)
                except (RecordFault, BadImage) as fault:
                    raise damaged(file, str(fault), count, block.offset(index)) from fault
                count += 1
        return count

    def _add_image(self, item: Item) -> None:
        if self.dtype is None:
            self.dtype = _dtype(item, self.schema, self.name)
        self.shapes.add(_shape(item, self.schema))


def _by_reading(dataset: DatasetFiles, files: list[RecordFile], schema: Schema) -> SplitInfo:
    if schema.image_key is None and any(file.size for file in files):
        raise UsageError(
            f"{dataset.name}: no feature looks like an image", advice="Give image_key."
        )
    if schema.unread_label:
        raise DataError(
            f"{dataset.name}: '{schema.unread_label}' is not one class for each image",
            advice="Give another label_key, or start from `recordsmith inspect --code`.",
        )
    counter = _Seen(dataset.name, schema)
    counts = tuple(counter.read(file, with_images=True) for file in files)
    if counter.dtype is None:
        raise DataError(f"{dataset.name} has no records in {files[0].split}")
    if schema.label_key and not dataset.classes:  # All splits must agree on the labels.
        for file in dataset.files:
            if file.split != files[0].split:
                counter.read(file, with_images=False)
    heights, widths, channels = map(set, zip(*counter.shapes, strict=True))
    if len(channels) > 1 and not schema.holds_files:
        raise DataError(f"{dataset.name} mixes raw images of {sorted(channels)} channels")
    return SplitInfo(
        name=dataset.name,
        split=files[0].split,
        files=_absolute(files),
        counts=counts,
        compressions=tuple(map(compression_of, files)),
        schema=schema,
        shape=(_only(heights), _only(widths), _only(channels) or 3),
        dtype=counter.dtype,
        classes=_classes(dataset, counter.labels),
    )


def _only(values: set[int]) -> int | None:
    return next(iter(values)) if len(values) == 1 else None


def _dtype(item: Item, schema: Schema, name: str) -> str:
    pixels = decode_item(item, schema)
    if pixels is None:
        raise UsageError(f"{name}: {ask_for_shape(item, 'shape= and dtype=')}")
    return pixels.dtype.name


def _shape(item: Item, schema: Schema) -> Shape:
    if item.format == "encoded":  # Its header is enough.
        header, stated = read_header(item.content), item.sides[2] or 0
        own = 1 if header.is_grey else 3
        return header.height, header.width, stated if stated in (1, 3, 4) else own
    pixels = decode_item(item, schema)
    assert pixels is not None
    return pixels.shape[0], pixels.shape[1], pixels.shape[2]


def _classes(dataset: DatasetFiles, labels: set[int | str | None]) -> dict[int, str]:
    names = sorted(label for label in labels if isinstance(label, str))
    numbers = sorted(label for label in labels if isinstance(label, int) and label >= 0)
    if not dataset.classes:
        return dict(enumerate(names)) or {label: str(label) for label in numbers}
    unknown = {*names} - {*dataset.classes.values()} or {*numbers} - {*dataset.classes}
    if unknown:
        raise DataError(
            f"{dataset.name}: the label {min(map(str, unknown))} is outside its class table"
        )
    return dataset.classes
