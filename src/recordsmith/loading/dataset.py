"""`recordsmith.Dataset`: records as NumPy arrays, without TensorFlow."""

import operator
from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate
from typing import SupportsIndex

from recordsmith import storage
from recordsmith.dataset.discovery import discover_one
from recordsmith.dataset.files import RecordFile
from recordsmith.dataset.reading import damaged, place_in
from recordsmith.dataset.usable import UsableRecord, usable_records
from recordsmith.errors import machine_errors
from recordsmith.images import convert
from recordsmith.images.types import Array, BadImage
from recordsmith.loading.normalize import LoaderOptions, laid_out, normalized, parse_normalize
from recordsmith.loading.random_access import OpenShard
from recordsmith.loading.split_info import ANY_SIZE, read_split_info
from recordsmith.options import Datasets
from recordsmith.options.keywords import with_keywords
from recordsmith.schema.decoding import decode_image
from recordsmith.schema.faults import RecordFault
from recordsmith.schema.labels import ClassTable
from recordsmith.schema.record import UNLABELLED
from recordsmith.tfrecord.scanner import Block


@dataclass(frozen=True, kw_only=True)
class DatasetOptions(LoaderOptions):
    split: str | None = None


class Dataset:
    """One split's images and labels: `len(data)`, `data[17]`, `for image, label in data`.

    Both checksums of every record are checked as it is read. No file stays open, so the object can
    be pickled, and shared by threads and forked processes.
    """

    @with_keywords(DatasetOptions)
    def __init__(self, dataset: Datasets, options: DatasetOptions) -> None:
        with machine_errors():
            info = read_split_info(discover_one(dataset), options.split, options)
            paths = [file.path for file in info.files]
            entries = storage.store_for(paths[0]).each(storage.info, paths)
        self._info, self._image, self._layout = info, info.image, options.layout
        self._normalize = parse_normalize(options.normalize, info.channels)
        self._table = ClassTable(info.classes)
        self._numbers = self._table.numbers(())
        self._shards = [*map(OpenShard, info.files, info.compressions, entries)]
        self._starts = list(accumulate(info.counts, initial=0))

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
            for shard in self._shards:
                for block in shard.blocks():
                    yield from self._decode(shard.file, block)

    def __getitem__(self, index: SupportsIndex) -> tuple[Array, int]:
        number, count = operator.index(index), self._starts[-1]
        if not -count <= number < count:
            raise IndexError(f"record {number} of {count}")
        number %= count
        which = bisect_right(self._starts, number) - 1
        shard = self._shards[which]
        with machine_errors():
            block = shard.record(number - self._starts[which])
        (pair,) = self._decode(shard.file, block)
        return pair

    def _decode(self, file: RecordFile, block: Block) -> Iterator[tuple[Array, int]]:
        for index, record in enumerate(usable_records(file, block, self._info.schema, self._table)):
            try:
                pixels = self._pixels(record)
            except (RecordFault, BadImage) as fault:
                raise damaged(place_in(file, block, index), str(fault)) from fault
            label = self._numbers[record.label] if isinstance(record.label, str) else record.label
            image = laid_out(normalized(pixels, self._normalize), self._layout)
            yield image, UNLABELLED if label is None else label

    def _pixels(self, record: UsableRecord) -> Array:
        pixels = decode_image(record.content, record.form, self._image, ANY_SIZE)
        assert pixels is not None
        if self._image.holds_files and not self._image.promise:
            # Other people's files may differ in channels and depth.
            return convert.to_dtype(_with_channels(pixels, self._info.channels), self._info.dtype)
        return pixels


def _with_channels(pixels: Array, channels: int) -> Array:
    """As TensorFlow's decoders do it: alpha is dropped."""
    if pixels.shape[2] == channels:
        return pixels
    if channels == 1:
        return convert.to_grey(pixels) if pixels.shape[2] >= 3 else pixels[..., :1]
    return convert.expand_channels(pixels, channels)[..., :channels]
