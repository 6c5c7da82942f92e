"""Gives one image's mask its labels, moves it with its picture, and encodes it as features."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from recordsmith.images.convert import oriented
from recordsmith.images.encode import to_mask_png
from recordsmith.images.geometry import Size, Transform, inverse_orientation
from recordsmith.images.masks import Mask, decode_mask
from recordsmith.images.pipeline import EncodedImage, MaskFile
from recordsmith.images.resize import resized, transformed
from recordsmith.images.types import Array, BadImage
from recordsmith.packing.writing.batch import AnnotationEncoder, EncodedAnnotation
from recordsmith.schema.lists import Lists
from recordsmith.schema.stored import IGNORED, MASK_FORMAT_KEY, MASK_KEY
from recordsmith.tfrecord.wire import feature


class _Lookup(NamedTuple):
    """The label of each value in one mask. A value without one is ignored."""

    values: Sequence[int]
    """The values are in rising order."""
    labels: Sequence[int]


def mask_encoders(
    mask_values: Lists, features: Mapping[str, Lists], max_pixels: int
) -> Iterator[AnnotationEncoder]:
    lookups = map(_Lookup, mask_values.rows(), features[MASK_KEY].rows())
    return (partial(_encoded, lookup, max_pixels) for lookup in lookups)


def _encoded(lookup: _Lookup, max_pixels: int, image: EncodedImage) -> EncodedAnnotation:
    """Encode an image's mask. Every pixel of an unlabelled image is ignored."""
    if image.mask:
        png = _stored(image.mask, lookup, image.transform, max_pixels)
    else:
        png = to_mask_png(np.full(image.transform.size, IGNORED, np.uint8))
    features = feature(MASK_KEY, "bytes", [png]) + feature(MASK_FORMAT_KEY, "bytes", [b"png"])
    return EncodedAnnotation(features)


def _stored(file: MaskFile, lookup: _Lookup, transform: Transform, max_pixels: int) -> bytes:
    mask = Mask.from_bytes(file.decoded) if file.decoded else decode_mask(file.data, max_pixels)
    labels = mask.painted(_labels(mask.runs.values, lookup))
    lying = _as_the_file_lies(labels, file.name, transform)
    result = transformed(lying[..., None], transform, "nearest", fill=IGNORED)[..., 0]
    return file.data if mask.is_stored_as(result) else to_mask_png(result)


def _labels(values: Array, lookup: _Lookup) -> Array:
    known, labels = np.array([*lookup.values, 2**32]), np.array([*lookup.labels, IGNORED])
    places = np.searchsorted(known, values)
    return np.where(known[places] == values, labels[places], IGNORED).astype(np.uint8)


def _as_the_file_lies(mask: Array, name: str, transform: Transform) -> Array:
    """Turn a mask to lie as its image's file does.

    It is taken as upright unless its size differs.
    """
    if mask.shape not in (transform.upright, transform.stored):
        sizes = (transform.upright, transform.stored)
        size = next((size for size in sizes if _is_scaled_down(mask, size)), None)
        if size is None:
            height, width = transform.upright
            raise BadImage(
                f"is {width} wide and {height} high, but {name} is {mask.shape[1]} and "
                f"{mask.shape[0]}"
            )
        mask = resized(mask[..., None], size, "nearest")[..., 0]
    if mask.shape == transform.upright:
        return oriented(mask, inverse_orientation(transform.orientation))
    return mask


def _is_scaled_down(mask: Array, size: Size) -> bool:
    """Return whether the mask is smaller, and of these proportions but for a rounded side."""
    height, width = map(int, mask.shape)
    is_smaller = height < size[0] and width < size[1]
    return is_smaller and abs(height * size[1] - width * size[0]) < max(size)
