"""Implements `recordsmith.Dataset`, which gives records as NumPy arrays without TensorFlow."""

import operator
from bisect import bisect_right
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate
from typing import Any, SupportsIndex

from recordsmith.dataset.discovery import discover_one
from recordsmith.dataset.files import RecordFile
from recordsmith.dataset.reading import FileReader, damaged, place_in
from recordsmith.dataset.usable import UsableRecord, usable_records
from recordsmith.display import Displayed
from recordsmith.errors import UsageError, callers_errors, machine_errors
from recordsmith.images import convert
from recordsmith.images.geometry import Transform
from recordsmith.images.resize import transformed
from recordsmith.images.types import Array, BadImage
from recordsmith.loading.features import check_boxes_stay, read_features
from recordsmith.loading.normalize import laid_out, normalized, parse_normalize
from recordsmith.loading.options import ANY_SIZE, ImageOptions, RecordOptions
from recordsmith.loading.random_access import open_shards
from recordsmith.loading.split_info import SplitInfo, read_split_info
from recordsmith.loading.targets import TargetConverter, balanced_weights
from recordsmith.options import Datasets
from recordsmith.options.keywords import with_keywords
from recordsmith.schema.decoding import decode_image
from recordsmith.schema.faults import RecordFault
from recordsmith.schema.images import ImageForm
from recordsmith.schema.labels import ClassTable
from recordsmith.schema.schema import ImageField, MaskField, NumbersField
from recordsmith.schema.targets import Target
from recordsmith.tfrecord.scanner import Block
from recordsmith.tfrecord.templates import cut_records

_OUTLINES_REMEMBERED = 1 << 14


@dataclass(frozen=True, kw_only=True)
class DatasetOptions(RecordOptions, ImageOptions):
    transform: Callable[[Array], Any] | None = None
    transforms: Callable[[Any, Any], tuple[Any, Any]] | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if not (self.transform is None or callable(self.transform)):
            raise UsageError(f"transform is a function of one image, not {self.transform!r}")
        if not (self.transforms is None or callable(self.transforms)):
            raise UsageError(
                f"transforms is a function of an image and its target, not {self.transforms!r}"
            )
        if self.transform is not None and self.transforms is not None:
            raise UsageError("transform and transforms exclude each other")


class Dataset(Displayed):
    """A sequence of images and their targets: `len(data)`, `data[17]`, `for image, label in data`.

    With `features`, each item has a third part, a dict of these. docs/training.md describes every
    option.

    Both checksums of every record are checked as it is read. No file stays open, so the object can
    be pickled, and shared by threads and forked processes.
    """

    @with_keywords(DatasetOptions)
    def __init__(self, dataset: Datasets, options: DatasetOptions) -> None:
        with machine_errors():
            found = discover_one(dataset)
            info = read_split_info(
                found, options.splits, options, options.feature_names, options.missing
            )
            self._shards = open_shards(info)
        check_boxes_stay(info.schema, info.features, crops=options.crops)
        self._info, self._image, self._options = info, info.image, options
        self._size = options.sides
        self._normalize = parse_normalize(options.normalize, info.channels)
        self._table = ClassTable(info.classes)
        self._targets = TargetConverter(info, self._size, options.fit)
        self._all_files = [file.absolute() for file in found.files]
        self._keys = info.schema.describing_keys
        self._known: dict[object, tuple[Target, ImageForm]] = {}
        self._starts = list(accumulate(info.counts, initial=0))

    @cached_property
    def classes(self) -> list[str]:
        """Return the name of each label, or in a regression the name of each number."""
        field = self._info.schema.target
        if isinstance(field, NumbersField):
            return [*field.names]
        if self._info.classes or not isinstance(field, MaskField):
            return self._info.class_list()
        # Only the masks can tell, and all splits must agree.
        blocks = ((f, b) for f in self._all_files for b in FileReader(f, ANY_SIZE).sound_blocks())
        return [*map(str, range(max(self._class_counts(blocks), default=-1) + 1))]

    @cached_property
    def class_weights(self) -> dict[int, float]:
        """Return weights for Keras' `fit` that balance the classes. This reads the records once."""
        if isinstance(self._info.schema.target, NumbersField):
            raise UsageError(f"class_weights needs classes, and {self._info.name} holds numbers")
        blocks = ((shard.file, block) for shard in self._shards for block in shard.blocks())
        return balanced_weights(self._class_counts(blocks), len(self.classes))

    def __len__(self) -> int:
        return self._starts[-1]

    def __repr__(self) -> str:
        splits = ", ".join(map(repr, self._info.splits))
        return f"<recordsmith.Dataset {splits}: {len(self):,} records>"

    def __iter__(self) -> Iterator[tuple[Any, ...]]:
        with machine_errors():
            for shard in self._shards:
                for block in shard.blocks():
                    yield from self._items(shard.file, block)

    def __getitem__(self, index: SupportsIndex) -> tuple[Any, ...]:
        number, count = operator.index(index), self._starts[-1]
        if not -count <= number < count:
            raise IndexError(f"record {number} of {count}")
        number %= count
        which = bisect_right(self._starts, number) - 1
        shard = self._shards[which]
        with machine_errors():
            block = shard.record(number - self._starts[which])
        # Boxes and masks are large, and never repeat.
        is_annotated = self._info.schema.is_annotated
        key, content = (None, b"") if is_annotated else _outline(block, self._keys, self._image)
        if (known := self._known.get(key)) is None:
            (record,) = self._records(shard.file, block)
            content, known = record.content, (record.target, record.form)
            if key and len(self._known) < _OUTLINES_REMEMBERED:
                self._known[key] = known
        pair = self._decode(content, *known, (shard.file, block, 0))
        if self._options.features is None:
            return pair
        return *pair, *read_features(shard.file, block, self._info.features)

    def __getstate__(self) -> dict[str, object]:
        return vars(self) | {"_known": {}}  # Outlines mean nothing in another process.

    def _items(self, file: RecordFile, block: Block) -> Iterator[tuple[Any, ...]]:
        pairs = (
            self._decode(record.content, record.target, record.form, (file, block, index))
            for index, record in enumerate(self._records(file, block))
        )
        if self._options.features is None:
            return pairs
        features = read_features(file, block, self._info.features)
        return ((*pair, own) for pair, own in zip(pairs, features, strict=True))

    def _records(self, file: RecordFile, block: Block) -> list[UsableRecord]:
        return usable_records(file, block, self._info.schema, self._table)

    def _class_counts(self, blocks: Iterable[tuple[RecordFile, Block]]) -> Counter[int]:
        counts = Counter[int]()
        with machine_errors():
            for file, block in blocks:
                for index, record in enumerate(self._records(file, block)):
                    try:
                        counts.update(self._targets.counts(record.target))
                    except RecordFault as fault:
                        raise damaged(place_in(file, block, index), str(fault)) from fault
        return counts

    def _decode(
        self, content: bytes, target: Target, form: ImageForm, where: tuple[RecordFile, Block, int]
    ) -> tuple[Any, Any]:
        field, info = self._image, self._info
        try:
            pixels = decode_image(content, form, field, ANY_SIZE)
            assert pixels is not None
            if field.holds_files and not field.promise:
                # Other people's files may differ in channels and depth.
                pixels = convert.to_dtype(_with_channels(pixels, info.channels), info.dtype)
            value = self._targets.value(target, pixels.shape[:2])
        except (RecordFault, BadImage) as fault:
            raise damaged(place_in(*where), str(fault)) from fault
        return self._transformed(self._prepared(pixels), value)

    def _prepared(self, pixels: Array) -> Array:
        options = self._options
        if self._size:
            transform = Transform.fitting(pixels.shape[:2], self._size, options.fit)
            pixels = transformed(pixels, transform, options.filter)
        return laid_out(normalized(pixels, self._normalize), options.layout)

    def _transformed(self, image: Array, target: Any) -> tuple[Any, Any]:
        transform, transforms = self._options.transform, self._options.transforms
        if transform is not None:
            with callers_errors():
                return transform(image), target
        if transforms is None:
            return image, target
        with callers_errors():
            pair = transforms(image, target)
        if not (isinstance(pair, tuple | list) and len(pair) == 2):
            raise UsageError(f"transforms must return (image, target), not a {type(pair).__name__}")
        return pair[0], pair[1]


def stored_as(dataset: Dataset) -> tuple[SplitInfo, bool]:
    """Return what the records hold, and whether the dataset gives their pixels in that type."""
    options = dataset._options
    return dataset._info, not (options.normalize or options.transform or options.transforms)


def _with_channels(pixels: Array, channels: int) -> Array:
    """Convert pixels to this many channels, dropping alpha as TensorFlow's decoders do."""
    if pixels.shape[2] == channels:
        return pixels
    if channels == 1:
        return convert.to_grey(pixels) if pixels.shape[2] >= 3 else pixels[..., :1]
    return convert.expand_channels(pixels, channels)[..., :channels]


def _outline(block: Block, keys: Sequence[str], field: ImageField) -> tuple[object, bytes]:
    """Return a key for all that decides how a block's one record is read, and its image.

    `keys` are the schema's `describing_keys`. Records with equal outlines have the same label, form
    and faults. The outline is None where the record is not that simple.
    """
    ((signature, (_, (values,))),) = cut_records(block).items()
    is_plain = field.storage in ("raw", "encoded")
    if not (signature and is_plain and signature.kinds.get(field.key) == "bytes"):
        return None, b""
    cells = signature.constants | dict(zip(signature.varying, values, strict=True))
    content = cells[field.key]
    size = 0 if field.holds_files else len(content)
    key = signature, size, *map(cells.get, keys)
    return key, bytes(content) if field.holds_files else content
