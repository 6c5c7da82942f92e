"""Lets the writing of a shard reuse the images that the search for look-alikes has encoded."""

import json

import xxhash

from recordsmith.images.geometry import Transform
from recordsmith.images.pipeline import EncodedImage
from recordsmith.images.types import BadImage
from recordsmith.packing.writing.batch import ItemBatch
from recordsmith.sources.items import Outcomes


def to_cached(content: bytes, image: EncodedImage | BadImage) -> bytes:
    """Return no bytes for an image that depends on more than its content, and for a bad one."""
    if isinstance(image, BadImage) or image.mask or image.carried:
        return b""
    digest = xxhash.xxh3_128_hexdigest(content)
    facts = digest, image.format, image.shape, image.conversions, image.transform
    return json.dumps(facts, default=int).encode() + b"\n" + image.data


def encoded_images(batch: ItemBatch) -> tuple[list[bytes], Outcomes]:
    """Do as `Items.encoded` does, without decoding if the cache has all the batch's images."""
    if batch.cached and all(results := [*batch.cached.results()]):
        contents = batch.items.contents()
        images = [*filter(None, map(_from_cached, contents, results))]
        if len(images) == len(contents):
            return contents, iter(images)
    return batch.items.encoded(batch.encode_settings.image, batch.encode_settings.max_pixels)


def _from_cached(content: bytes, result: bytes) -> EncodedImage | None:
    """Return None if the file has changed since it was encoded."""
    facts, _, data = result.partition(b"\n")
    digest, format, shape, conversions, moves = json.loads(facts)
    if digest != xxhash.xxh3_128_hexdigest(content):
        return None
    stored, orientation, is_turned, scaled, size = moves
    transform = Transform(tuple(stored), orientation, is_turned, tuple(scaled), tuple(size))
    return EncodedImage(data, format, tuple(shape), tuple(conversions), transform)
