"""A schema as JSON, so that `inspect` and `verify` say it alike."""

from typing import Any

from recordsmith.schema import guess_shape
from recordsmith.schema.schema import Schema


def image_json(schema: Schema, extent: guess_shape.KnownSizes | None) -> dict[str, Any] | None:
    """`extent` is that of a typical image."""
    if schema.image_key is None:
        return None
    unknown = None if schema.knows_pixels else extent
    guesses = guess_shape.fitting(unknown) if unknown else []
    return {
        "key": schema.image_key,
        "storage": schema.storage,
        "dtype": schema.dtype,
        "shape_known": schema.knows_pixels,
        "bytes": unknown.size if unknown else None,
        "could_be": [{"shape": list(fit.shape), "dtype": fit.dtype} for fit in guesses],
    }
