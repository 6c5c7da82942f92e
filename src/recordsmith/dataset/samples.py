"""Single records, decoded for people to look at."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from recordsmith.dataset.fetch import Place, fetch
from recordsmith.images.types import Array
from recordsmith.options import MAX_BYTES, MAX_PIXELS
from recordsmith.schema.items import Item, RecordFault, decode_item, read_item, text_of
from recordsmith.schema.schema import Schema
from recordsmith.tfrecord.example import parse


class Sample(NamedTuple):
    place: Place
    item: Item
    pixels: Array | None
    is_guess: bool = False
    """The shape is not stored; this is only the likeliest."""


def items_at(
    places: Iterable[Place], schema: Schema, max_bytes: int
) -> Iterator[tuple[Place, Item]]:
    for place, payload in fetch(places, max_bytes):
        try:
            yield place, read_item(payload, schema)
        except RecordFault:
            example = parse(payload)  # The fault has its own finding, which wants the name.
            yield place, Item(source=text_of(example, schema.source_key) if example else None)


def samples_at(
    places: Iterable[Place],
    schema: Schema,
    max_pixels: int = MAX_PIXELS,
    max_bytes: int = MAX_BYTES,
) -> Iterator[Sample]:
    """One at a time, since a few dozen large photographs would fill the memory."""
    for place, item in items_at(places, schema, max_bytes) if schema.image_key else ():
        try:
            pixels = decode_item(item, schema, max_pixels)
        except RecordFault:
            yield Sample(place, item, None)
            continue
        if pixels is None and (guesses := item.guesses()):
            guessed = np.frombuffer(item.content, guesses[0].dtype).reshape(guesses[0].shape)
            yield Sample(place, item, guessed, is_guess=True)
        else:
            yield Sample(place, item, pixels)
