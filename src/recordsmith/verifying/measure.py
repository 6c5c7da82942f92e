"""A block of sound records to facts: parsing, decoding, hashing and summing."""

import math
from collections import defaultdict

import numpy as np
import xxhash

from recordsmith.options import Shape
from recordsmith.schema import record
from recordsmith.schema.guess_shape import ITEM_SIZES
from recordsmith.schema.items import (
    Item,
    RecordFault,
    decode_item,
    image_item,
    label_of,
    own_item,
    text_of,
)
from recordsmith.schema.schema import Schema
from recordsmith.text import dimensions, to_bytes
from recordsmith.tfrecord.example import Example, parse
from recordsmith.tfrecord.framing import HEADER_BYTES, Buffer
from recordsmith.tfrecord.scanner import Block
from recordsmith.verifying.facts import DIGEST, LABEL, NO_LABEL, OFFSET, RECORD, Facts, Problem
from recordsmith.verifying.pixel_stats import constant_images, sum_pixels

_FLUSH_BYTES = 2 << 20

Group = tuple[Shape, str]


def measure_block(schema: Schema, max_pixels: int, block: Block) -> Facts:
    return _Measurement(schema, max_pixels, block).run()


def text_label(name: str) -> int:
    """A stand-in for a label that is text, until all the names are known."""
    return xxhash.xxh3_64_intdigest(to_bytes(name)) >> 1


class _Measurement:
    def __init__(self, schema: Schema, max_pixels: int, block: Block) -> None:
        self._schema, self._max_pixels, self._block = schema, max_pixels, block
        self._facts = Facts()
        count = len(block.starts)
        self._rows = np.zeros((count, 4), np.int64)
        self._rows[:, RECORD] = np.arange(block.first_record, block.first_record + count)
        self._rows[:, OFFSET] = np.array(block.starts) + (block.base - HEADER_BYTES)
        self._labels = [NO_LABEL] * count
        # Images of one shape are measured together, which is what makes small ones quick.
        self._waiting: dict[Group, list[tuple[int, Buffer]]] = defaultdict(list)
        self._waiting_bytes = 0

    def run(self) -> Facts:
        is_own_raw = self._schema.is_ours and self._schema.storage == "raw"
        rest = self._take_own_raw() if is_own_raw else range(len(self._labels))
        for index in rest:
            try:
                self._take(index)
            except RecordFault as fault:
                self._note(index, fault.rule, str(fault))
        self._flush()
        self._rows[:, LABEL] = self._labels
        self._facts.tables.append(self._rows)
        return self._facts

    def _take_own_raw(self) -> list[int]:
        """The quick way for our raw records. Returns the indexes of all others."""
        data, starts, ends = self._block[:3]
        view, labels, rest = memoryview(data), self._labels, []
        shape, needed, waiting = None, 0, []
        dtype = self._schema.dtype or ""
        for index, head in enumerate(record.recognise_all(data, starts, ends)):
            if head is None or head.format != dtype:
                rest.append(index)
                continue
            if head.shape != shape:
                shape, waiting = head.shape, self._waiting[head.shape, dtype]
                needed = math.prod(shape) * ITEM_SIZES[dtype]
            if head.image_bytes == needed > 0:
                labels[index] = head.label
                waiting.append((index, view[ends[index] - needed : ends[index]]))
            else:
                rest.append(index)
        return rest

    def _take(self, index: int) -> None:
        data, start, end = self._block.data, self._block.starts[index], self._block.ends[index]
        head = record.recognise(data, start, end) if self._schema.is_ours else None
        if head:
            self._labels[index] = head.label
            self._take_image(index, own_item(head, data, start, end))
            return
        example = parse(data[start:end])
        self._facts.features.observe(example)
        if self._schema.payload == "other":
            return
        if example is None:
            raise RecordFault("schema", f"is no {self._schema.payload}, as the other records are")
        if example.quirk:
            self._note(index, "schema", f"TensorFlow refuses or misreads it: {example.quirk}")
        signature = frozenset((name, feature.kind) for name, feature in example.features.items())
        self._facts.note_signature(signature, self._place(index))
        try:
            self._take_label(index, example)
        finally:
            if self._schema.image_key:
                self._take_image(index, image_item(example, self._schema))

    def _take_label(self, index: int, example: Example) -> None:
        label = label_of(example, self._schema)
        if label is not None:
            name = label if isinstance(label, str) else text_of(example, self._schema.name_key)
            self._labels[index] = text_label(label) if isinstance(label, str) else label
            if name:
                self._facts.class_names.setdefault(self._labels[index], name)

    def _take_image(self, index: int, item: Item) -> None:
        pixels = decode_item(item, self._schema, self._max_pixels)
        if pixels is None:
            self._facts.lengths[len(item.content)] += 1
            self._digest([index], [item.content], "unknown")
            if item.format and not np.isfinite(np.frombuffer(item.content, item.format)).all():
                raise RecordFault("image", "the image holds NaN or infinity")
            return
        shape: Shape = (pixels.shape[0], pixels.shape[1], pixels.shape[2])
        content = np.ascontiguousarray(pixels).reshape(-1).view(np.uint8).data
        self._waiting[shape, pixels.dtype.name].append((index, content))
        self._waiting_bytes += pixels.nbytes
        if self._waiting_bytes > _FLUSH_BYTES:
            self._flush()

    def _flush(self) -> None:
        for (shape, dtype), waiting in self._waiting.items():
            if waiting:
                self._measure(shape, dtype, *map(list, zip(*waiting, strict=True)))
        self._waiting.clear()
        self._waiting_bytes = 0

    def _measure(
        self, shape: Shape, dtype: str, indexes: list[int], contents: list[Buffer]
    ) -> None:
        self._digest(indexes, contents, f"{shape}{dtype}")
        self._facts.shapes[shape] += len(indexes)
        self._facts.dtypes[dtype] += len(indexes)
        joined = b"".join(contents) if len(contents) > 1 else contents[0]
        images = np.frombuffer(joined, dtype).reshape(-1, *shape)
        for number in constant_images(images):
            colour = ", ".join(f"{value:g}" for value in images[number, 0, 0].tolist()[:8])
            message = f"all {dimensions(shape[:2])} pixels are ({colour})"
            self._note(indexes[number], "constant-image", message)
        if images.dtype.kind == "f":
            is_finite = np.isfinite(images).reshape(len(images), -1).all(axis=1)
            for number in np.flatnonzero(~is_finite).tolist():
                self._note(indexes[number], "image", "the image holds NaN or infinity")
            images = images[is_finite]
        if len(images):
            self._facts.add_sums(sum_pixels(images))

    def _digest(self, indexes: list[int], contents: list[Buffer], kind: str) -> None:
        seeds = [xxhash.xxh3_64_intdigest(kind.encode())] * len(contents)
        digests = list(map(xxhash.xxh3_64_intdigest, contents, seeds))
        # The lowest bit is set, so that none equals NO_DIGEST.
        self._rows[indexes, DIGEST] = np.array(digests, np.uint64).view(np.int64) | 1

    def _place(self, index: int) -> tuple[int, int]:
        return self._block.first_record + index, self._block.offset(index)

    def _note(self, index: int, rule: str, message: str) -> None:
        self._facts.note(Problem(rule, message, *self._place(index)))
