"""A schema as JSON and in words; `inspect` and `verify` say it alike."""

from typing import Any

from recordsmith.dataset import fits
from recordsmith.dataset.schema import Schema


def image_json(
    schema: Schema, length: int | None, sides: tuple[int, int] | None
) -> dict[str, Any] | None:
    """`length` is the usual size in bytes of an image whose shape is not known."""
    if schema.image_key is None:
        return None
    guesses = (
        fits.fitting(length, schema.dtype, sides) if length and not schema.knows_pixels else []
    )
    return {
        "key": schema.image_key,
        "storage": schema.storage,
        "dtype": schema.dtype,
        "shape_known": schema.knows_pixels,
        "bytes": None if schema.knows_pixels else length,
        "could_be": [{"shape": list(fit.shape), "dtype": fit.dtype} for fit in guesses],
    }
