"""A schema as JSON, so that `inspect` and `verify` say it alike."""

from typing import Any

from recordsmith.dataset import fits
from recordsmith.dataset.schema import Schema


def image_json(schema: Schema, extent: fits.Extent | None) -> dict[str, Any] | None:
    """`extent` is that of a typical image."""
    if schema.image_key is None:
        return None
    unknown = None if schema.knows_pixels else extent
    guesses = fits.fitting(unknown) if unknown else []
    return {
        "key": schema.image_key,
        "storage": schema.storage,
        "dtype": schema.dtype,
        "shape_known": schema.knows_pixels,
        "bytes": unknown.size if unknown else None,
        "could_be": [{"shape": list(fit.shape), "dtype": fit.dtype} for fit in guesses],
    }
