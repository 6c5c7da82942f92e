"""Reads single records again, for people to look at."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from recordsmith.dataset.reading import Place, blocks_at, place_in
from recordsmith.images.types import Array
from recordsmith.options.shared import DecodingOptions
from recordsmith.schema.boxes import Boxes, unchecked_boxes
from recordsmith.schema.decoding import decode_image, guess_shapes, guessed_image
from recordsmith.schema.faults import RecordFault, attempt
from recordsmith.schema.masks import StoredMask, decode_mask
from recordsmith.schema.records import Record, read_records
from recordsmith.schema.schema import BoxesField, ImageField, Schema
from recordsmith.schema.targets import Target
from recordsmith.tfrecord.columns import parse_block


class Sample(NamedTuple):
    place: Place
    source: str | None
    target: Target
    pixels: Array | None
    is_guess: bool
    """The shape is not stored, so the pixels have only the likeliest one."""
    boxes: Boxes | None = None
    """These boxes are for drawing, so they include bad ones."""
    mask: Array | None = None
    """The mask holds class numbers, and may differ from the picture in size."""
    fault: str | None = None
    """The boxes or the mask have this fault."""


def records_at(
    places: Iterable[Place], schema: Schema, max_bytes: int
) -> Iterator[tuple[Place, Record]]:
    for file, block in blocks_at(places, max_bytes):
        for index, record in enumerate(read_records(block, schema)):
            yield place_in(file, block, index), record


def samples_at(
    places: Iterable[Place], schema: Schema, limits: DecodingOptions
) -> Iterator[Sample]:
    """Yield the samples one at a time, since a few dozen photographs could fill the memory."""
    if schema.image is None:
        return
    for file, block in blocks_at(places, limits.byte_limit):
        for index, record in enumerate(read_records(block, schema)):
            target = None if isinstance(record.target, RecordFault) else record.target
            pixels = _pixels(record, schema.image, limits)
            sample = Sample(place_in(file, block, index), record.source, target, *pixels)
            if isinstance(target, StoredMask):
                sample = _with_mask(sample, target, limits)
            elif isinstance(target, Boxes):
                sample = sample._replace(boxes=target)
            elif isinstance(record.target, RecordFault) and schema.is_annotated:
                sample = sample._replace(fault=str(record.target))
                if isinstance(schema.target, BoxesField):
                    (columns,) = parse_block(block.take([index]))
                    sample = sample._replace(boxes=unchecked_boxes(columns, schema.target))
            yield sample


def _with_mask(sample: Sample, stored: StoredMask, limits: DecodingOptions) -> Sample:
    size = None if sample.pixels is None or sample.is_guess else sample.pixels.shape[:2]
    mask = attempt(decode_mask, stored, limits.max_pixels, size)
    if isinstance(mask, RecordFault):
        sample = sample._replace(fault=str(mask))
        mask = attempt(decode_mask, stored, limits.max_pixels)
    return sample if isinstance(mask, RecordFault) else sample._replace(mask=mask)


def _pixels(
    record: Record, field: ImageField, limits: DecodingOptions
) -> tuple[Array | None, bool]:
    content, form = record.content, record.form
    if isinstance(form, RecordFault):
        return None, False
    pixels = attempt(decode_image, content, form, field, limits.max_pixels)
    if pixels is None and (guesses := guess_shapes(content, form, field)):
        return guessed_image(content, guesses[0]), True
    return None if isinstance(pixels, RecordFault) else pixels, False
