"""Turns a schema into JSON, so that `inspect` and `verify` describe it alike."""

from recordsmith.schema.faults import RecordFault
from recordsmith.schema.guess_shape import ShapeGuess
from recordsmith.schema.images import ImageForm
from recordsmith.schema.records import Record
from recordsmith.schema.schema import ImageField, Schema
from recordsmith.text import Json


def schema_json(schema: Schema, typical: Record | None) -> Json:
    """Return a schema as JSON. `typical` serves only to guess a shape that is not known."""
    return {
        "payload": schema.payload,
        "image": schema.image and _image_json(schema.image, typical),
        "task": schema.task,
        "label": schema.target and {"key": schema.target.key},
    }


def _image_json(field: ImageField, typical: Record | None) -> Json:
    unknown = None if field.knows_pixels else typical
    return {
        "key": field.key,
        "storage": field.storage,
        "dtype": field.dtype,
        "shape_known": field.knows_pixels,
        "bytes": len(unknown.content) if unknown else None,
        "could_be": [
            guess._asdict() | {"shape": list(guess.shape)}
            for guess in (_guesses(field, unknown) if unknown else ())
        ],
    }


def _guesses(field: ImageField, record: Record) -> list[ShapeGuess]:
    from recordsmith.schema.decoding import guess_shapes  # Only this needs NumPy.

    unstated = ImageForm(field.dtype, (None, None, None))
    form = unstated if isinstance(record.form, RecordFault) else record.form
    return guess_shapes(record.content, form, field)
