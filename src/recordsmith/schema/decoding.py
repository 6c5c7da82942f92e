"""Decodes a record's image to H×W×C pixels in RGB order."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from recordsmith.errors import DataError, RecordsmithError, UsageError
from recordsmith.images.decode import decode
from recordsmith.images.identify import picture_format
from recordsmith.images.layouts import LAYOUTS, smoothest_layouts
from recordsmith.images.types import Array, BadImage, DecodeOptions
from recordsmith.schema.faults import RecordFault, attempt
from recordsmith.schema.guess_shape import ShapeGuess, fitting, options_for
from recordsmith.schema.images import ImageForm, check_pixel_count
from recordsmith.schema.schema import ImageField
from recordsmith.text import dimensions

_FEWEST_TOGETHER = 8


def decode_image(
    content: bytes, form: ImageForm, field: ImageField, max_pixels: int
) -> Array | None:
    """Return an image's pixels, or None if its shape or type is not known."""
    if field.holds_files:
        return _decode_file(content, form, field, max_pixels)
    return decode_raw(bytes(content), form, field)[0] if form.is_complete else None


def decode_together(
    files: Sequence[bytes], form: ImageForm, field: ImageField, max_pixels: int
) -> Array | None:
    """Decode small, sound PNG files of one form to N×H×W×C; None if each needs `decode_image`."""
    if len(files) < _FEWEST_TOGETHER or picture_format(files[0]) != "PNG":
        return None
    from recordsmith.images import png

    images = png.decode_together(files)
    if images is None:
        return None
    # They share their header, so what holds for the shape of the first holds for all.
    first = attempt(_decode_file, files[0], form, field, max_pixels)
    return None if isinstance(first, RecordFault) else images


def decode_raw(values: bytes, form: ImageForm, field: ImageField) -> Array:
    """Decode raw images of one complete form, which follow each other, to N×H×W×C."""
    images = _arranged(values, form.dtype, form.shape, field.channels_first)
    if field.bgr and images.shape[3] >= 3:
        return images[..., [2, 1, 0, *range(3, images.shape[3])]]
    return images


def _arranged(values: bytes, dtype: Any, shape: Any, channels_first: bool) -> Array:
    height, width, channels = shape
    flat = np.frombuffer(values, dtype)
    if channels_first:
        return flat.reshape(-1, channels, height, width).transpose(0, 2, 3, 1)
    return flat.reshape(-1, height, width, channels)


def _decode_file(content: bytes, form: ImageForm, field: ImageField, max_pixels: int) -> Array:
    if not content:
        raise RecordFault("image", "the image is empty")
    try:
        decoded = decode(content, DecodeOptions(max_pixels))
    except BadImage as error:
        raise RecordFault("image", f"the image does not decode: {error}") from error
    if decoded.flaw:
        raise RecordFault("image", f"{decoded.flaw}, so TensorFlow may refuse it")
    pixels = decoded.pixels
    actual, (height, width, channels) = pixels.shape, form.shape
    # Other writers state the channels that they mean to decode to, whatever the file has.
    has_other_channels = field.promise and channels != actual[2]
    if has_other_channels or height not in (None, actual[0]) or width not in (None, actual[1]):
        message = f"the image decodes to {dimensions(actual)}, not {dimensions(form.shape)}"
        raise RecordFault("image", message)
    if field.promise and pixels.dtype != field.dtype:
        raise RecordFault("image", f"the image is {pixels.dtype}; the manifest says {field.dtype}")
    check_pixel_count(form, actual, field)
    return pixels


def guess_shapes(content: bytes, form: ImageForm, field: ImageField) -> list[ShapeGuess]:
    """Return the shapes that an image of an incomplete form could have, likeliest first."""
    if field.is_opaque:
        return []
    guesses = fitting(form.known_sizes(len(content)))
    return [
        guess._replace(channels_first=field.channels_first or _is_planar(content, guess))
        for guess in guesses
    ]


def guessed_image(content: bytes, guess: ShapeGuess) -> Array:
    return _arranged(content, guess.dtype, guess.shape, guess.channels_first)[0]  # type: ignore[no-any-return]


def _is_planar(content: bytes, guess: ShapeGuess) -> bool:
    (best,) = smoothest_layouts(guessed_image(content, guess)[None], read_as=LAYOUTS[0])
    return bool(LAYOUTS[best].channels_first)


def unknown_shape(
    content: bytes, form: ImageForm, field: ImageField, where: str
) -> RecordsmithError:
    """Return the error for records that do not say how to read their images."""
    if field.storage == "pickle":
        return DataError(
            f"{where}: the images are Python pickles. Loading one can run any code, "
            "so none is loaded",
            advice="If you trust their writer, unpickle them yourself and store array.tobytes().",
        )
    if field.is_opaque:
        return DataError(
            f"{where}: the images are .npy arrays, but not little-endian numbers of two or three "
            "axes in C order",
            advice="Write them again as np.save(file, np.ascontiguousarray(image)) does.",
        )
    guesses = guess_shapes(content, form, field)
    fits = ", or ".join(map(str, guesses)) or "no usual shape"
    flags = options_for(guesses)
    keywords = re.sub(r"--([a-z-]+)", lambda flag: flag[1].replace("-", "_") + "=", flags)
    return UsageError(
        f"{where}: the shape or type is not stored. What fits {len(content):,} bytes: {fits}",
        advice=f"Give {flags}; in Python, {keywords}.",
    )
