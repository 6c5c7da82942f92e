"""Gives one image's mask its labels, moves it with its picture, and encodes it as features."""

from collections.abc import Iterator, Mapping
from functools import partial

import numpy as np

from recordsmith.images.convert import oriented
from recordsmith.images.encode import to_mask_png
from recordsmith.images.geometry import Size, Transform, inverse_orientation
from recordsmith.images.masks import Mask, decode_mask_file
from recordsmith.images.pipeline import EncodedImage, MaskFile
from recordsmith.images.resize import resized, transformed
from recordsmith.images.types import Array, BadImage
from recordsmith.packing.writing.batch import AnnotationEncoder, EncodedAnnotation
from recordsmith.schema.lists import Lists
from recordsmith.schema.stored import IGNORED, MASK_FORMAT_KEY, MASK_KEY
from recordsmith.tfrecord.wire import feature

_FORMAT = feature(MASK_FORMAT_KEY, "bytes", [b"png"])


def mask_encoders(
    mask_values: Lists, features: Mapping[str, Lists], max_pixels: int
) -> Iterator[AnnotationEncoder]:
    for values, labels in zip(mask_values.rows(), features[MASK_KEY].rows(), strict=True):
        yield partial(_encoded, dict(zip(values, labels, strict=True)), max_pixels)


def _encoded(
    label_of: Mapping[int, int], max_pixels: int, image: EncodedImage
) -> EncodedAnnotation:
    """Encode an image's mask. Every pixel of an unlabelled image is ignored."""
    if image.mask:
        png = _stored(image.mask, label_of, image.transform, max_pixels)
    else:
        png = to_mask_png(np.full(image.transform.size, IGNORED, np.uint8))
    return EncodedAnnotation(feature(MASK_KEY, "bytes", [png]) + _FORMAT)


def _stored(
    file: MaskFile, label_of: Mapping[int, int], transform: Transform, max_pixels: int
) -> bytes:
    """Return a mask as a PNG of labels. A value without a label is ignored."""
    mask = (
        Mask.from_bytes(file.decoded) if file.decoded else decode_mask_file(file.data, max_pixels)
    )
    labels = np.array([label_of.get(value, IGNORED) for value in mask.values], np.uint8)
    lying = _as_the_file_lies(mask.painted(labels), file.name, transform)
    result = transformed(lying[..., None], transform, "nearest", fill=IGNORED)[..., 0]
    return file.data if mask.is_stored_as(result) else to_mask_png(result)


def _as_the_file_lies(mask: Array, name: str, transform: Transform) -> Array:
    """Turn a mask to lie as its image's file does. It counts as upright if its size fits that."""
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
