"""`recordsmith.Dataset`: records as NumPy arrays, without TensorFlow."""

import operator
from array import array
from bisect import bisect_right
from collections.abc import Iterator
from functools import cached_property
from itertools import accumulate
from typing import Literal, SupportsIndex

from recordsmith import storage
from recordsmith.dataset.discovery import discover_one
from recordsmith.dataset.files import RecordFile, damaged, sound_blocks
from recordsmith.errors import DataError, UsageError, machine_errors
from recordsmith.images import convert
from recordsmith.images.types import Array, BadImage
from recordsmith.loading.normalize import (
    LAYOUTS,
    Normalize,
    laid_out,
    normalized,
    parse_normalize,
)
from recordsmith.loading.split_info import ANY_SIZE, read_split_info
from recordsmith.options import Datasets, Shape, check_choice
from recordsmith.schema.items import RecordFault, decode_item, read_item
from recordsmith.schema.record import UNLABELLED
from recordsmith.schema.schema import ReadOptions
from recordsmith.tfrecord import framing


class Dataset:
    """One split's images and labels: `len(data)`, `data[17]`, `for image, label in data`.

    Both checksums of every record are checked as it is read. No file stays open, so the object can
    be pickled, and shared by threads and forked processes.
    """

    def __init__(
        self,
        dataset: Datasets,
        *,
        split: str | None = None,
        layout: Literal["HWC", "CHW"] = "HWC",
        normalize: Normalize = None,
        image_key: str | None = None,
        label_key: str | None = None,
        shape: Shape | str | None = None,
        dtype: str | None = None,
    ) -> None:
        check_choice("layout", layout, LAYOUTS)
        options = ReadOptions(image_key=image_key, label_key=label_key, shape=shape, dtype=dtype)
        with machine_errors():
            info = read_split_info(discover_one(dataset), split, options)
        self._info, self._layout = info, layout
        self._normalize = parse_normalize(normalize, info.channels)
        self._labels = {name: label for label, name in info.classes.items()}
        self._starts = list(accumulate(info.counts, initial=0))
        self._bounds: dict[int, array[int]] = {}

    @cached_property
    def classes(self) -> list[str]:
        """The name of each label, so its length is the depth of a one-hot label."""
        return self._info.class_list()

    def __len__(self) -> int:
        return self._starts[-1]

    def __repr__(self) -> str:
        return f"<recordsmith.Dataset {self._info.split!r}: {len(self):,} records>"

    def __iter__(self) -> Iterator[tuple[Array, int]]:
        with machine_errors():
            for file in self._info.files:
                for block in sound_blocks(file, ANY_SIZE):
                    for index in range(len(block.starts)):
                        place = block.first_record + index, block.offset(index)
                        yield self._decode(block.payload(index), file, *place)

    def __getitem__(self, index: SupportsIndex) -> tuple[Array, int]:
        number = operator.index(index)
        if not -len(self) <= number < len(self):
            raise IndexError(f"record {number} of {len(self)}")
        number %= len(self)
        shard = bisect_right(self._starts, number) - 1
        file, record = self._info.files[shard], number - self._starts[shard]
        with machine_errors():
            start, end = self._bounds_of(shard)[record : record + 2]
            framed = storage.read(file.path, start, end - start)
        if not framing.is_sound(framed):
            raise damaged(file, "the record fails its checksum", record, start)
        return self._decode(
            framed[framing.HEADER_BYTES : -framing.FOOTER_BYTES], file, record, start
        )

    def _bounds_of(self, shard: int) -> "array[int]":
        """Found at a shard's first use. Two threads may both find them, to no harm."""
        if shard not in self._bounds:
            file, compression = self._info.files[shard], self._info.compressions[shard]
            if compression != "none":
                raise UsageError(
                    f"{file.path} is one compressed {compression} stream, which allows no seeking",
                    advice="Iterate over the dataset, or pack it without compression.",
                )
            self._bounds[shard] = _find_bounds(file, self._info.counts[shard])
        return self._bounds[shard]

    def _decode(
        self, payload: bytes, file: RecordFile, record: int, offset: int
    ) -> tuple[Array, int]:
        try:
            item = read_item(payload, self._info.schema)
            pixels = decode_item(item, self._info.schema, ANY_SIZE)
            assert pixels is not None
            if (
                self._info.schema.holds_files
            ):  # Other people's files may differ in channels and depth.
                pixels = _with_channels(pixels, self._info.channels)
                pixels = convert.to_dtype(pixels, self._info.dtype)
        except (RecordFault, BadImage) as fault:
            raise damaged(file, str(fault), record, offset) from fault
        image = laid_out(normalized(pixels, self._normalize), self._layout)
        label = self._labels[item.label] if isinstance(item.label, str) else item.label
        return image, UNLABELLED if label is None else label


def _with_channels(pixels: Array, channels: int) -> Array:
    """As TensorFlow's decoders do it: alpha is dropped."""
    if pixels.shape[2] == channels:
        return pixels
    if channels == 1:
        return convert.to_grey(pixels) if pixels.shape[2] >= 3 else pixels[..., :1]
    return convert.expand_channels(pixels, channels)[..., :channels]


def _find_bounds(file: RecordFile, count: int) -> "array[int]":
    """Each record's offset, and the file's end; by hopping from one header to the next."""
    bounds = array("q", [0])
    with storage.open_file(file.path) as stream:
        while bounds[-1] < file.size:
            stream.seek(bounds[-1])
            length = framing.declared_length(stream.read(framing.HEADER_BYTES))
            if length is None or bounds[-1] + length + framing.OVERHEAD > file.size:
                raise damaged(file, "the record's header is damaged", len(bounds) - 1, bounds[-1])
            bounds.append(bounds[-1] + length + framing.OVERHEAD)
    if len(bounds) - 1 != count:
        raise DataError(f"{file.path} has {len(bounds) - 1:,} records, and should have {count:,}")
    return bounds
