"""Shortens a record's values, boxes and mask enough to show them."""

import math
from collections.abc import Mapping
from typing import Any

from recordsmith.dataset.reading import Place
from recordsmith.images.identify import picture_format
from recordsmith.schema.boxes import Boxes
from recordsmith.schema.faults import RecordFault
from recordsmith.schema.labels import ClassTable
from recordsmith.schema.masks import StoredMask, decode_mask
from recordsmith.schema.stored import IGNORED
from recordsmith.schema.targets import Target
from recordsmith.text import Json, redacted, shortened
from recordsmith.tfrecord.columns import Row, parse_block
from recordsmith.tfrecord.scanner import Block

VALUES_SHOWN = 8


def sample_json(place: Place, block: Block) -> Json:
    """Return the JSON that `inspect` shows for a block of one record."""
    (columns,) = parse_block(block)
    size = block.ends[0] - block.starts[0]
    sample = {"file": redacted(place.file.path), "record": place.record, "bytes": size}
    if columns.payload == "other":
        return sample | {"features": None, "content": _shown_bytes(block.payload(0))}
    shown = {key: _shown(columns.rows(key, kind)[0]) for key, kind in sorted(columns.kinds.items())}
    steps = {name: len(steps) for name, steps in sorted(columns.feature_lists.items())}
    return sample | {"features": shown} | ({"steps": steps} if steps else {})


def _shown(row: Row) -> Any:
    """Return a lone value as itself, and only the beginning of a long list."""
    values = [_shown_value(value) for value in row[:VALUES_SHOWN]]
    if len(row) > VALUES_SHOWN:
        return [*values, f"… {len(row):,} values"]
    return values[0] if len(values) == 1 else values


def _shown_value(value: bytes | int | float) -> Any:
    if isinstance(value, bytes):
        return _shown_bytes(value)
    if isinstance(value, float):
        return float(f"{value:.7g}") if math.isfinite(value) else str(value)
    return value


def _shown_bytes(value: bytes) -> str:
    if format := picture_format(value):
        return f"<{len(value):,} bytes, {format}>"
    text = value[:1024].decode(errors="replace")
    odd = sum(not (c.isprintable() or c.isspace()) or c == "\ufffd" for c in text)
    is_text = len(value) <= 1024 and 4 * odd <= len(text)
    return shortened(text, 200) if is_text else f"<{len(value):,} bytes>"


def annotation_json(
    target: Target | RecordFault, classes: Mapping[int, str], max_pixels: int
) -> Json:
    """Return the JSON of a record's boxes or mask, or raise the fault that makes it unreadable."""
    match target:
        case RecordFault():
            raise target
        case Boxes():
            return {"boxes": _boxes(target, classes)}
        case StoredMask():
            return {"mask": _mask(target, classes, max_pixels)}
        case _:
            return {}


def _boxes(boxes: Boxes, classes: Mapping[int, str]) -> list[Json]:
    numbers, rows = ClassTable(classes).numbers(()), []
    for place, (stored, corners) in enumerate(zip(boxes.classes, boxes.corners, strict=True)):
        stated = boxes.names[place] if boxes.names else None
        rows.append(
            {
                "label": numbers.get(stored) if isinstance(stored, str) else stored,
                "name": stored if isinstance(stored, str) else classes.get(stored, stated),
                "box": [float(f"{side:.7g}") for side in corners],
            }
        )
    return rows


def _mask(mask: StoredMask, classes: Mapping[int, str], max_pixels: int) -> Json:
    from recordsmith.images.runs import Runs  # Only this needs NumPy.

    values = decode_mask(mask, max_pixels)
    pixels = Runs.of(values).pixels()
    ignored = 0 if IGNORED in classes else pixels.pop(IGNORED, 0)
    rows = [{"label": n, "name": classes.get(n), "pixels": count} for n, count in pixels.items()]
    return {"shape": list(values.shape), "classes": rows, "ignored": ignored}
