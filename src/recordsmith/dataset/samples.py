"""Single records, read again for people to look at."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from recordsmith.dataset.reading import Place, blocks_at, place_in
from recordsmith.images.types import Array
from recordsmith.options.shared import DecodingOptions
from recordsmith.schema.decoding import decode_image, guess_shapes, guessed_image
from recordsmith.schema.faults import RecordFault, attempt
from recordsmith.schema.labels import Label
from recordsmith.schema.records import Record, read_records
from recordsmith.schema.schema import ImageField, Schema
from recordsmith.schema.targets import Target, label_of


class Sample(NamedTuple):
    place: Place
    source: str | None
    target: Target
    pixels: Array | None
    is_guess: bool
    """The shape is not stored; this is only the likeliest."""

    @property
    def label(self) -> Label:
        return label_of(self.target)


def records_at(
    places: Iterable[Place], schema: Schema, max_bytes: int
) -> Iterator[tuple[Place, Record]]:
    for file, block in blocks_at(places, max_bytes):
        for index, record in enumerate(read_records(block, schema)):
            yield place_in(file, block, index), record


def samples_at(
    places: Iterable[Place], schema: Schema, limits: DecodingOptions
) -> Iterator[Sample]:
    """One at a time, since a few dozen large photographs would fill the memory."""
    if schema.image:
        for place, record in records_at(places, schema, limits.byte_limit):
            target = None if isinstance(record.target, RecordFault) else record.target
            yield Sample(place, record.source, target, *_pixels(record, schema.image, limits))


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
